# shellcheck shell=sh
# Leads a command's process group, and kills the command when stdin closes. The argument is a
# variable in the command's environment, which finds those that left the group, as `timeout` does.
trap '' HUP INT TERM
read -r _
# shellcheck disable=SC2013
for process in $(grep -lsxzF "$1" /proc/[0-9]*/environ); do
    process=${process%/environ}
    kill -s KILL "${process#/proc/}"
done
kill -s KILL 0
