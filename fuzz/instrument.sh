#!/bin/sh
# Wraps rustc, and adds libFuzzer's coverage counters to mrkit's code alone.
case ${CARGO_PKG_NAME-} in
mrkit*)
    exec "$@" -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
        -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
        -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares
    ;;
*) exec "$@" ;;
esac
