#!/bin/bash
# A word count on several hosts, stage by stage: what mr-run --hosts does, without its retries.
#
#   cluster-by-hand.sh OUTPUT HOST:PATH...
#
# Each host maps its own files, so it needs mr-spill and mr-merge on its PATH.
set -euo pipefail

output=$1 partitions=4
shift
read -ra ssh <<<"${MRKIT_SSH:-ssh}"
work=$(mktemp -d)
remote=/var/tmp/by-hand.${work##*.}
hosts=()

clean_up() {
    for host in "${hosts[@]}"; do "${ssh[@]}" -n -- "$host" "rm -rf $remote"; done
    rm -rf "$work"
}
trap clean_up EXIT

# Runs a function for each of the other arguments, all at once, and fails if any call does.
for_each() {
    local function=$1 item calls=()
    shift
    for item; do
        "$function" "$item" &
        calls+=($!)
    done
    for item in "${calls[@]}"; do wait "$item"; done
}

# The fourth column of a split names its host, on which its path needs no prefix.
map() {
    awk -F '\t' -v host="$1" '$4 == host { print substr($0, length(host) + 2) }' "$work/splits" |
        "${ssh[@]}" -- "$1" "mkdir -m 700 $remote &&
            mr-spill --splits - -m :words -c :sum -R $partitions -d $remote |
            mr-merge -o $remote/file.out >/dev/null"
}

reduce() {
    mr-fetch -p "$1" -d "$work" "${hosts[@]/%/:$remote/file.out}" |
        mr-reduce -r :sum -o "$output/part-0000$1"
}

mkdir "$output"
mr-split "$@" >"$work/splits"
mapfile -t hosts < <(cut -f 4 "$work/splits" | sort -u)
for_each map "${hosts[@]}"
for_each reduce $(seq 0 $((partitions - 1)))
touch "$output/_SUCCESS"
