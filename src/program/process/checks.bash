# shellcheck shell=bash
# Runs before a user's command, and ends it when any member of any pipeline fails.
# The arguments are the exit codes that mean success.
#
# The ERR trap sees the last member of a pipeline, unless `if`, `while`, `&&`, `||` or `!` tests it.
# The other members are checked before the next command, or on exit. `pipefail` would be shorter,
# but it sends `if seq 1000000 | grep -q 1` down the wrong branch and hides failures behind `&&`.

unset MRKIT_CHECKS
__mr_ok=" $* "
__mr_shell=
set --

# A subshell's exit status is often dropped, so failures are reported on a copy of stderr.
exec {__mr_report}>&2

# Takes a status, the member that gave it, and the number of members.
__mr_require() {
    [[ $__mr_ok == *" $1 "* ]] && return
    # SIGPIPE is no failure where the output goes to another of the user's programs.
    [[ $1 == 141 && ($2 != "$3" || ! /dev/fd/1 -ef /proc/$$/fd/1) ]] && return
    trap - DEBUG ERR
    printf '\0mrkit-failed %s %s %s\n' "$@" >&"$__mr_report"
    exit "$1"
}

# Takes the statuses of a pipeline.
__mr_check_upstream() {
    local member
    for ((member = 1; member < $#; member++)); do
        __mr_require "${!member}" "$member" $#
    done
}

__mr_on_error() {
    __mr_check_upstream "$@"
    # `((n++))` gives 1 when n was 0.
    [[ $# == 1 && $1 == 1 && $BASH_COMMAND == '(('* ]] || __mr_require "${!#}" $# $#
}

__mr_between_commands() {
    # A subshell does not inherit the EXIT trap.
    if [[ $__mr_shell != "$BASHPID" ]]; then
        __mr_shell=$BASHPID
        trap '__mr_between_commands "${PIPESTATUS[@]}" 2>&-' EXIT
    fi
    # Under the user's own pipefail, ERR sees every member, and `a | b || true` forgives them all.
    [[ -o pipefail ]] || __mr_check_upstream "$@"
}

set -o errtrace -o functrace
trap '__mr_on_error "${PIPESTATUS[@]}"' ERR
# The trap slows loops down, so only commands with a pipe get it. `case` leaves PIPESTATUS alone.
if [[ ${BASH_EXECUTION_STRING//||/} == *'|'* ]]; then
    trap 'case ${PIPESTATUS[1]-}$__mr_shell in $BASHPID) ;;
        *) __mr_between_commands "${PIPESTATUS[@]}" 2>&- ;; esac' DEBUG RETURN
fi
