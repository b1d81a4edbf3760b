# Gives a page the rank 0.15 + 0.85 * its shares, and counts the pages whose rank still moves.
function finish(    rank) {
    rank = 0.15 + 0.85 * shares
    moved += (rank - old) ^ 2 > 0.001 ^ 2
    printf "%s\t%.6f%s\n", page, rank, links
}

BEGIN { FS = "\t" }
NR == 1 || $1 "" != page { if (NR > 1) finish(); page = $1 ""; links = ""; shares = old = 0 }
$2 == "link" { links = links "\t" $3 }
$2 == "share" { shares += $3 }
$2 == "old" { old = $3 }
END {
    if (NR) finish()
    if (moved) print "reporter:counter:PageRank,Pages that moved," moved > "/dev/stderr"
}
