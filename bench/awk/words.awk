# The mapper of a word count for Hadoop's `aggregate` reducer.
{ for (i = 1; i <= NF; i++) print "LongValueSum:" $i "\t1" }
