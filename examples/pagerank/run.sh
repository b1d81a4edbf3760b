#!/usr/bin/env bash
# Ranks pages by their links, with one job for each round. Usage: run.sh LINKS...
# Each line is "from TAB to".
set -euo pipefail
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
programs=(--file "$here/links.awk" --file "$here/share.awk" --file "$here/gather.awk")

# A round's records are "page TAB rank", and then the pages that it links to.
mr-run "$@" "${programs[@]}" -m 'awk -f links.awk' -r 'awk -f gather.awk' -o "$work/0"

for round in {1..100}; do
    mr-run "$work/$((round - 1))" "${programs[@]}" -m 'awk -f share.awk' -r 'awk -f gather.awk' \
        -o "$work/$round" --counters "$work/counters"
    rm -r "${work:?}/$((round - 1))"
    grep -q '^PageRank' "$work/counters" || break
done

mr-run "$work/$round" -m ':cut 1,2' -k 2:nr
