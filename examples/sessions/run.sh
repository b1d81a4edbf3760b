#!/usr/bin/env bash
# Divides each user's visits into sessions, which end after 30 idle minutes.
# Usage: run.sh LOG...  Each line is JSON with user.id, and time in seconds.
set -euo pipefail
here=$(dirname "$0")

# The secondary sort hands the reducer each user's visits in order, so it holds none of them.
mr-run "$@" --format jsonl --file "$here/sessions.awk" \
    -m ':cut user.id,time' -k user.id --sort-by time:n -r 'awk -f sessions.awk'
