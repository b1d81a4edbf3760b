#!/bin/bash
# Test hosts on one machine. Each has its own network, process, mount and host-name namespaces,
# a private home and scratch disk, and a real sshd. Their bridge has no route to anywhere else.
#
#   bed.sh up DIR N          start host1..hostN; they end with "down", or after an hour
#   bed.sh on DIR HOST CMD   run a command on a host; "driver" is this machine, on the hosts' network
#   bed.sh kill|cut|heal DIR HOST
#   bed.sh isolate DIR HOST  isolated hosts reach the driver, but not each other
#   bed.sh down DIR
#
# Every host sees DIR/shared. Only the driver sees DIR/driver. On a host, DIR/own is private, and
# is DIR/hosts/HOST from outside; it holds its home and its /var/tmp. Log in with
# "ssh -F DIR/ssh_config HOST" from the driver. It needs root, as sshd does.
set -euo pipefail

verb=$1 bed=$(realpath -m "$2")
shift 2
self=$(realpath "$0")
lifetime=3600

pid_of() { cat "$bed/pids/$1"; }
network() { nsenter --net --target "$(pid_of driver)" "$@"; }

await() {
    for _ in $(seq 1000); do
        "$@" && return
        sleep 0.01
    done
    echo "bed.sh: gave up waiting for: $*" >&2
    return 1
}

# Starts process 1 of a machine, which notes the number that it has out here.
boot() {
    local name=$1
    shift
    setsid unshare --net --mount --uts --ipc "$@" "$self" init "$bed" "$name" \
        </dev/null >"$bed/logs/$name" 2>&1 &
    await test -s "$bed/pids/$name"
}

init() {
    local name=$1 pid
    read -r pid _ </proc/self/stat
    hostname "$name"
    ip link set lo up
    mount --bind "$bed/etc_hosts" /etc/hosts
    if [[ $name != driver ]]; then
        mount -t proc proc /proc
        mount --bind "$bed/hosts/$name" "$bed/own"
        mount -t tmpfs tmpfs "$bed/hosts"
        mount -t tmpfs tmpfs "$bed/driver"
        mount -t tmpfs tmpfs /run
        mkdir /run/sshd
        mount --bind "$bed/etc_passwd" /etc/passwd
        mount --bind "$bed/own/tmp" /var/tmp
        /usr/sbin/sshd -f "$bed/sshd_config" -E "$bed/logs/$name.sshd"
    fi
    echo "$pid" >"$bed/pids/$name"
    sleep "$lifetime" &
    wait $!
}

configure() {
    ssh-keygen -q -t ed25519 -N '' -f "$bed/host_key"
    ssh-keygen -q -t ed25519 -N '' -f "$bed/user_key"
    echo "* $(cat "$bed/host_key.pub")" >"$bed/known_hosts"
    awk -F: -v OFS=: -v home="$bed/own/home" '$3 == 0 { $6 = home } 1' /etc/passwd >"$bed/etc_passwd"
    printf '%s\n' '127.0.0.1 localhost' '10.77.0.254 driver' >"$bed/etc_hosts"
    for number in $(seq 9); do echo "10.77.0.$number host$number"; done >>"$bed/etc_hosts"
    cat >"$bed/sshd_config" <<EOF
HostKey "$bed/host_key"
AuthorizedKeysFile "$bed/user_key.pub"
PasswordAuthentication no
StrictModes no
UsePAM no
PidFile none
EOF
    cat >"$bed/ssh_config" <<EOF
IdentityFile "$bed/user_key"
IdentitiesOnly yes
UserKnownHostsFile "$bed/known_hosts"
BatchMode yes
KexAlgorithms curve25519-sha256
EOF
}

start_host() {
    local name=host$1 pid
    mkdir -p "$bed/hosts/$name"/{home,tmp}
    boot "$name" --pid --fork
    pid=$(pid_of "$name")
    network ip link add "$name" type veth peer name eth0 netns "$pid"
    network ip link set "$name" master bridge up
    nsenter --net --target "$pid" sh -c "ip address add 10.77.0.$1/24 dev eth0 && ip link set eth0 up"
}

up() {
    mkdir -p "$bed"/{pids,logs,hosts,own,shared,driver}
    configure
    boot driver
    network ip link add name bridge type bridge
    network ip address add 10.77.0.254/24 dev bridge
    network ip link set dev bridge address 02:00:00:00:00:fe up
    for number in $(seq "$1"); do start_host "$number"; done
}

on() {
    local name=$1 pid_namespace=(--pid)
    shift
    [[ $name != driver ]] || pid_namespace=()
    exec nsenter --target "$(pid_of "$name")" --net --mount --uts --ipc "${pid_namespace[@]}" \
        --wdns="$PWD" -- "$@"
}

# A host's processes all end with its process 1. The driver's are a process group.
stop() {
    local pid
    pid=$(pid_of "$1")
    rm "$bed/pids/$1"
    if grep -qszF "$bed" "/proc/$pid/cmdline"; then
        if [[ $1 == driver ]]; then kill -KILL -- "-$pid"; else kill -KILL "$pid"; fi
    fi
}

case $verb in
up | on | init) "$verb" "$@" ;;
kill) stop "$1" ;;
cut) network ip link set "$1" nomaster ;;
heal) network ip link set "$1" master bridge ;;
isolate) network ip link set "$1" type bridge_slave isolated on ;;
down) for file in "$bed"/pids/*; do [[ ! -e $file ]] || stop "${file##*/}"; done ;;
*) echo "bed.sh: unknown verb $verb" >&2 && exit 2 ;;
esac
