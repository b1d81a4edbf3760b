#!/usr/bin/env bash
# Counts words with two Python programs, as Hadoop Streaming would. Usage: python.sh INPUT...
set -euo pipefail
here=$(dirname "$0")

mr-run "$@" --file "$here/mapper.py" --file "$here/reducer.py" \
    -m ./mapper.py -c ./reducer.py -r ./reducer.py
