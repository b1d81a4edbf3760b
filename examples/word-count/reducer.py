#!/usr/bin/env python3
"""Adds up the counts of each word. Its output is valid input, so it is the combiner too."""

import sys
from itertools import groupby
from operator import itemgetter

pairs = (line.split(b"\t") for line in sys.stdin.buffer)
for word, group in groupby(pairs, key=itemgetter(0)):
    sys.stdout.buffer.write(b"%s\t%d\n" % (word, sum(int(count) for _, count in group)))
