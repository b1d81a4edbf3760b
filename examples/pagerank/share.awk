# Shares a page's rank among its links, and passes the links and the old rank on.
BEGIN { FS = OFS = "\t"; OFMT = "%.9f" }
{
    print $1, "old", $2
    for (i = 3; i <= NF; i++) {
        print $1, "link", $i
        print $i, "share", $2 / (NF - 2)
    }
}
