#!/usr/bin/env bash
# Generates records of 100 bytes, sorts them and validates the result. Usage: run.sh ROWS FOLDER
set -euo pipefail
here=$(dirname "$0")
rows=$1 folder=$2

# Each line names a range of rows, and is a map task of its own.
for task in {0..3}; do echo $((rows * task / 4)) $((rows * (task + 1) / 4)); done |
    mr-run --lines-per-split 1 --file "$here/generate.py" -m ./generate.py -R 0 -o "$folder/random"

mr-run "$folder/random" -R 4 --total-order -o "$folder/sorted"

"$here/validate.sh" "$folder/random" "$folder/sorted"
