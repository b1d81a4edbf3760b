#!/usr/bin/env bash
# Checks that one folder holds the rows of another, in order. Usage: validate.sh RANDOM SORTED
set -euo pipefail
here=$(dirname "$0")

summarise() { mr-run "$1" --format paths --file "$here/summarise.py" -m ./summarise.py -R 0; }
total() { mr-run -k none -r "$2" <<<"$1"; }
fail() { echo "validate.sh: $1" >&2 && exit 1; }

before=$(summarise "$1")
after=$(summarise "$2")

[[ $(total "$before" ':sum 1 :sum 2') == "$(total "$after" ':sum 1 :sum 2')" ]] ||
    fail 'rows were lost or changed'
[[ $(total "$after" ':sum 3') == 0 ]] || fail 'a part is out of order'
cut -f 4,5 <<<"$after" | tr '\t' '\n' | LC_ALL=C sort --check=quiet || fail 'the parts overlap'
echo "$(total "$after" ':sum 1') rows are in order"
