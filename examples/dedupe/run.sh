#!/usr/bin/env bash
# Drops the documents whose text came earlier, apart from case and punctuation.
# Usage: run.sh CORPUS  Each line is JSON with a unique id and a text.
set -euo pipefail
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Step 1 sorts only fingerprints and ids. The sort is stable, so each group starts with the original.
mr-run "$1" --format jsonl --file "$here/fingerprint.py" --file "$here/copies.awk" \
    -m ./fingerprint.py -r 'awk -f copies.awk' -o "$work/copies"

# Step 2 keeps the documents that are not on that list.
mr-run --format jsonl --left "$1" --right "$work/copies" -k id -r ':join anti'
