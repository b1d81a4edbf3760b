#!/usr/bin/env python3
"""Prints a line for each file that is named on stdin and has any rows.

Its fields are: rows, their checksum, rows out of order, the first key and the last.
"""

import os
import sys
from zlib import crc32

for path in sys.stdin.buffer:
    rows = checksum = misplaced = 0
    first = last = b""
    with open(os.fsdecode(path.removesuffix(b"\n")), "rb") as part:
        for row in part:
            key = row[:10]
            rows += 1
            checksum += crc32(row)
            misplaced += key < last
            first, last = first or key, key
    if rows:
        sys.stdout.buffer.write(b"%d\t%d\t%d\t%s\t%s\n" % (rows, checksum, misplaced, first, last))
