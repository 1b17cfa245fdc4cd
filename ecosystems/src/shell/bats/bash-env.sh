# shellcheck shell=bash
# Every bash script of the run reads this first, so it leaves no variable behind.
if [[ $0 == */bats-exec-test ]]; then
    exec "${BASH_SOURCE[0]%/*}/rtrace-wraps-bats" "$0" "$@"
fi
if [[ -s ${BASH_SOURCE[0]%/*}/displaced-bash-env ]]; then
    # bash expands the name, and passes over a file that is missing.
    eval "_rtrace_theirs=\"$(<"${BASH_SOURCE[0]%/*}/displaced-bash-env")\""
    # shellcheck disable=SC1090,SC2154 # It is the user's, and is named just above.
    if [[ -e $_rtrace_theirs ]]; then . "$_rtrace_theirs"; fi
    unset _rtrace_theirs
fi
