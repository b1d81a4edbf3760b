# Prints "word TAB file" for each different word of a split.
BEGIN {
    FS = "[^[:alnum:]]+"
    file = ENVIRON["mapreduce_map_input_file"]
    sub(".*/", "", file)
}
{
    for (i = 1; i <= NF; i++) {
        word = tolower($i)
        if (word != "" && !seen[word]++) print word "\t" file
    }
}
