#!/usr/bin/env bash
# Fuzzes the parsers: run.sh [SECONDS [TARGET...]]. Each target gets that long, by default 60 s.
# The corpus grows in target/fuzz/TARGET, and an input that fails is left beside it.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-60}
targets=("${@:2}")
((${#targets[@]})) || targets=(codec ifile index run sequence splits typed xml)
work=$PWD/target/fuzz
samples=$PWD/tests/data/hadoop-files

cargo build --quiet --locked --bin mr-spill
cp Cargo.lock fuzz/
RUSTC_WRAPPER=$PWD/fuzz/instrument.sh CARGO_INCREMENTAL=0 \
    cargo build --quiet --manifest-path fuzz/Cargo.toml --target-dir target
PATH=$PWD/target/debug:$PATH

# A run as the target takes it: its data, index and sidecar, the last two without their checksums.
run_of() {
    local spill
    spill=$(printf 'a\t1\t2\nb\t2.5\t3\na\t7\t4\n' | mr-spill -d "$work/spills" "$@")
    cat "$spill"; printf '<>'; head -c -8 "$spill.index"; printf '<>'; head -c -4 "$spill.meta"
    rm -r "$work/spills"
}

# Writes starting inputs into the working folder.
seed() {
    local file number=0
    each() { for file; do head -c 4000 "$file" >"seed$number"; number=$((number + 1)); done; }
    case $1 in
    codec | ifile) each "$samples"/*/file.out "$samples"/../compressed/* ;;
    index) each "$samples"/*/file.out.index ;;
    sequence) each "$samples"/*/data.seq ;;
    splits) each "$samples"/*/job.split* ;;
    typed) printf '\12\0\0\0\1\7\0\0\0\1k\11\3\0\0\0\1\6\100\0\0\0\0\0\0\0\377' >seed ;;
    xml) { head -n 5 "$samples/job-old-api/job.xml"; echo '</configuration>'; } >seed ;;
    run)
        run_of -R 2 >plain
        run_of -k 2:nr,1 --sort-by 3 --spill-codec zstd >keyed
        run_of -c ':sum 2 :mean 3 :distinct 3 :max 2' >state
        ;;
    esac
}

for target in "${targets[@]}"; do
    mkdir -p "$work/$target"
    (cd "$work/$target" && seed "$target")
    printf '%s: ' "$target"
    if ! FUZZ_TARGET=$target FUZZ_FOLDER=$work mrkit-fuzz -max_total_time="$seconds" -max_len=4096 \
        -timeout=20 -artifact_prefix="$work/$target-" "$work/$target" 2>"$work/log"; then
        tail -n 40 "$work/log"
        exit 1
    fi
    tail -n 1 "$work/log"
done
