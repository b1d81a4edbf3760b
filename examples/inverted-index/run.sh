#!/usr/bin/env bash
# Lists, for each word, the files that hold it. Usage: run.sh INPUT...
set -euo pipefail
here=$(dirname "$0")

mr-run "$@" --file "$here/postings.awk" --file "$here/lists.awk" \
    -m 'awk -f postings.awk' -k 1 --sort-by 2 -r 'uniq | awk -f lists.awk'
