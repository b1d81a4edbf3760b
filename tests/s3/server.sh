#!/bin/bash
# server.sh COMMAND...
#
# Runs a command beside MinIO. They share namespaces whose only network is loopback, and the server
# ends when the command does. It needs no root.
#
# The command gets the endpoint and fresh keys in the AWS variables, and "store" on its PATH. The
# bucket "data" exists. "make test-s3" fetches the programs.
set -euo pipefail

if (($$ != 1)); then
    folder=$(mktemp -d)
    trap 'rm -rf "$folder"' EXIT
    unshare --map-root-user --net --pid --mount-proc --kill-child "$0" "$folder" "$@"
    exit
fi

folder=$1 address=127.0.0.1:9000
shift
here=$(dirname "$(realpath "$0")")
PATH=$here:$here/../../target/tools/minio/bin:$PATH
unset "${!AWS_@}"
AWS_SECRET_ACCESS_KEY=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
export AWS_ACCESS_KEY_ID=tester AWS_SECRET_ACCESS_KEY AWS_ENDPOINT_URL=http://$address
export AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null
export MC_HOST_s3=http://$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY@$address
export MC_CONFIG_DIR=$folder/client MC_UPDATE=off
export MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY
export MINIO_UPDATE=off MINIO_CALLHOME_ENABLE=off MINIO_BROWSER=off

ip link set lo up
minio server --address $address --certs-dir "$folder/certs" "$folder/data" &>"$folder/log" &
until mc mb s3/data &>/dev/null; do
    [[ -e /proc/$! && $SECONDS -lt 60 ]] || { cat "$folder/log" >&2 && exit 1; }
    sleep 0.1
done
"$@"
