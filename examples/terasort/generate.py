#!/usr/bin/env python3
"""Prints the rows from FIRST up to END, for each input line `FIRST END`."""

import sys
from base64 import b64encode
from hashlib import sha256

for line in sys.stdin:
    first, end = map(int, line.split())
    for row in range(first, end):
        key = b64encode(sha256(b"%d" % row).digest())[:10]
        sys.stdout.buffer.write(b"%s\t%088d\n" % (key, row))
