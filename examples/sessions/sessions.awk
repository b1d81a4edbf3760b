# Prints "user TAB start TAB seconds TAB visits" for each session.
function finish() { if (visits) print user, start, latest - start, visits }

BEGIN { FS = OFS = "\t" }
NR == 1 || $1 "" != user || $2 - latest > 1800 { finish(); user = $1 ""; start = $2; visits = 0 }
{ latest = $2; visits++ }
END { finish() }
