#!/usr/bin/env python3
"""Prints `fingerprint TAB {"id": ...}` for each document."""

import json
import re
import sys
from hashlib import sha256

for line in sys.stdin.buffer:
    document = json.loads(line)
    words = re.findall(r"\w+", document["text"].casefold())
    fingerprint = sha256(" ".join(words).encode()).hexdigest()
    print(fingerprint, json.dumps({"id": document["id"]}), sep="\t")
