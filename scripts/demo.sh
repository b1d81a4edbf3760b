#!/usr/bin/env bash
# Counts the words of the given files: with one command, and again stage by stage.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/text"
cp "$@" "$work/text"
cd "$work"

show() {
    printf '\n$ %s\n' "$1"
    eval "$1"
}

show 'mr-run text/ -m :words -r :sum -o counts && ls counts'
show "mr-run counts -m ':grep ^[a-z]' -k none --sort-by 2:nr -r ':top 5'"
show 'mr-split text/ | mr-map -m :words | mr-spill -d w -c :sum | mr-merge -o w/file.out |
    mr-fetch -p 0 -d r0 | mr-reduce -r :sum | cmp - counts/part-00000 && echo the same bytes'
