# Prints the value of every record but the first of its group.
BEGIN { FS = "\t" }
$1 "" == fingerprint { print $2 }
{ fingerprint = $1 "" }
