#!/usr/bin/env bash
# Installs mrkit in each documented way, and counts words with the result: outside the checkout, and
# on an SSH host. `tests/install.sh WAY...` tries only those ways. It needs root, for the host.
#
# Builds are unoptimised, and reuse those of the other tests, unless PROFILE=release.
set -euo pipefail
cd "$(dirname "$0")/.."

repository=$PWD
export PROFILE=${PROFILE:-dev} CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
bed=$(mktemp -d)
trap '"$repository/tests/ssh/bed.sh" down "$bed"; rm -rf "$bed"' EXIT
tests/ssh/bed.sh up "$bed" 1
work=$bed/driver
tools=$(basename -s .rs src/bin/*.rs)

count_words() (
    cd "$work"
    export PATH=$1/bin:/usr/bin:/bin:/usr/sbin XDG_STATE_HOME=$work/state
    for tool in $tools; do "$1/bin/$tool" --version; done
    cp "$repository/LICENSE" text
    tr -s '[:space:]' '\n' <text | grep . | LC_ALL=C sort | uniq -c | awk '{ print $2 "\t" $1 }' >counts
    mr-run text -m :words -r :sum | cmp - counts
    echo host1 >hosts
    local on_host=("$repository/tests/ssh/bed.sh" on "$bed" driver
        mr-run text --hosts hosts --ssh "ssh -F $bed/ssh_config")
    "${on_host[@]}" -m :words -r :sum | cmp - counts
    [[ $("${on_host[@]}" -m hostname) == host1 ]]
)

check_manual() {
    for tool in $tools; do
        test -s "$1/share/man/man1/$tool.1"
        zsh -n "$1/share/zsh/site-functions/_$tool"
        fish -n "$1/share/fish/vendor_completions.d/$tool.fish"
        bash -ec 'source "$0"; complete -p "$1"' "$1/share/bash-completion/completions/$tool.bash" "$tool"
    done
}

# Cargo would take one copy's build of mrkit for another's. The libraries' builds are shared.
forget_build() { cargo clean --quiet --profile "$PROFILE" --package mrkit; }

cargo_install() {
    forget_build
    cargo install --locked --profile "$PROFILE" --root "$work/cargo" "$@"
    forget_build
    count_words "$work/cargo"
    rm -r "$work/cargo"
}

by_make() {
    local where=(DESTDIR="$work/it's staged" PREFIX=/opt/mrkit)
    make --silent install "${where[@]}"
    count_words "$work/it's staged/opt/mrkit"
    check_manual "$work/it's staged/opt/mrkit"
    make --silent uninstall "${where[@]}"
    [[ -z $(find "$work/it's staged" -type f) ]]
}

by_git() {
    cargo_install --git "file://$repository" --rev "$(git rev-parse HEAD)" mrkit
}

by_crate() {
    cargo package --locked --no-verify --allow-dirty
    tar -xzf "$CARGO_TARGET_DIR"/package/mrkit-*.crate -C "$work"
    cargo_install --path "$work"/mrkit-*/
}

by_dist() {
    # A static build shares nothing with the others, so optimising its libraries would cost minutes.
    RUSTFLAGS=$([[ $PROFILE != dev ]] || echo -C opt-level=0) make --silent dist
    mkdir "$work/dist"
    tar -xzf "$CARGO_TARGET_DIR"/dist/*.tar.gz -C "$work/dist" --strip-components 1
    # A root that holds nothing else shows that no library is needed.
    chroot "$work/dist" /bin/mr-run --version
    count_words "$work/dist"
    check_manual "$work/dist"
}

(($#)) || set -- make git crate dist
for way; do
    echo "== $way"
    "by_$way"
done
