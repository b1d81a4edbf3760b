# Prints a record as it was, after splitting it into fields.
BEGIN { FS = "\t" }
{ print $1 "\t" $2 }
