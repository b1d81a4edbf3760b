#!/usr/bin/env bash
# Counts words with one command for each step of Hadoop's flow. Usage: stages.sh INPUT...
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# One map task for each split, four at a time. Each leaves one file of two partitions.
mr-split "$@" | split --lines 1 --suffix-length 6 - "$work/split-"
# shellcheck disable=SC2016  # The inner shell expands $0.
printf '%s\0' "$work"/split-* | xargs --null --max-args 1 --max-procs 4 bash -o pipefail -c '
    mr-spill --splits "$0" -m :words -c :sum -R 2 -d "$0.spills" | mr-merge -o "$0.out"
' >"$work/map-outputs"

# One reduce task for each partition.
for partition in 0 1; do
    mr-fetch -p $partition -d "$work/reduce-$partition" <"$work/map-outputs" | mr-reduce -r :sum
done
