# Tells each page of its links, and makes sure that a page with none has a record too.
BEGIN { FS = OFS = "\t" }
NF { print $1, "link", $2; print $2, "share", 0 }
