# Joins each word's postings into one line. Adding "" compares as text, so 7 is not 007.
BEGIN { FS = "\t" }
NR == 1 || $1 "" != word { word = $1 ""; printf "%s%s", (NR > 1 ? "\n" : ""), word }
{ printf "\t%s", $2 }
END { if (NR) print "" }
