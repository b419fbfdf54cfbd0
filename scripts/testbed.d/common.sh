# shellcheck shell=bash
# Paths and small helpers that every part of the testbed uses.

cache=${READY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/pulumi-ready}

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
    say "$*"
    exit 125
}

have() { command -v "$1" >/dev/null 2>&1; }

# Its container runtime comes from Debian's packages.
can_run_node() { ((EUID == 0)) && have apt-get; }

checksum() { cksum <"$1" | cut -d' ' -f1; }

minutes() { printf '%d:%02d' $(($1 / 60)) $(($1 % 60)); }

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local log status=0
    log=$(mktemp)
    "$@" >"$log" 2>&1 </dev/null || status=$?
    ((status == 0)) || tail -n 40 "$log" >&2
    rm -f "$log"
    ((status == 0)) || die "this failed: $*"
}

is_cached() { [[ -e $cache/$1/.complete ]]; }

# cached NAME DESCRIPTION BUILDER [ARGUMENT...]: has BUILDER fill the directory $cache/NAME, once.
# NAME holds the pinned version, so a new pin is a new directory.
cached() {
    local directory=$cache/$1 description=$2
    shift 2
    [[ -e $directory/.complete ]] && return
    mkdir -p "$cache"
    (
        ! have flock || flock 9
        [[ -e $directory/.complete ]] && exit
        say "$description"
        rm -rf "$directory"
        mkdir -p "$directory"
        cd "$directory" || exit
        "$@"
        touch "$directory/.complete"
    ) 9>"$directory.lock"
}

# from_conda_forge NAME DESCRIPTION PACKAGE...: puts the packages' programs on PATH.
from_conda_forge() {
    local name=$1 description=$2
    shift 2
    cached "$name" "$description" create_conda_environment "$@"
    PATH=$PATH:$cache/$name/env/bin
}

# conda_client PACKAGE...: prints the name of a program that can install them.
conda_client() {
    local client
    for client in micromamba mamba conda; do
        if have "$client"; then echo "$client" && return; fi
    done
    die "$* come from conda-forge: install micromamba, mamba or conda, or put those programs on PATH"
}

create_conda_environment() {
    local client
    client=$(conda_client "$@") || exit
    MAMBA_ROOT_PREFIX=$cache/mamba quietly "$client" create --yes --prefix "$PWD/env" \
        --override-channels --channel conda-forge "$@"
}
