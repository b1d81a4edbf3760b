# shellcheck shell=sh disable=SC2154
# Installs a bundle in a host's cache. The driver sends this to sh on stdin, with $mark, $machine
# and $hash set, and answers each "want" with that file's bytes.
say() { printf '\n%s %s\n' "$mark" "$*"; }
give_up() { say "$@"; exit 1; }
has_size() { [ -f "$1" ] && [ "$(wc -c <"$1")" -eq "$2" ]; }

fetch() {
    file=$folder/$1
    if ! has_size "$file" "$2"; then
        # Several hosts may share the folder.
        draft=$(mktemp "$file.XXXXXX") || give_up unwritable "$folder"
        say want "$1"
        if ! { head -c "$2" >"$draft" && has_size "$draft" "$2" && chmod 700 "$draft" && mv -f "$draft" "$file"; }; then
            rm -f "$draft"
            give_up unwritable "$folder"
        fi
    fi
    [ -x "$file" ] || give_up noexec "$folder"
}

say login
[ "$(uname -sm)" = "$machine" ] || give_up machine "$(uname -sm)"
folder=${MRKIT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/mrkit}/bin/$hash
case $folder in /*) ;; *) folder=$PWD/$folder ;; esac
(umask 077 && mkdir -p "$folder" && touch "$folder") || give_up unwritable "$folder"
