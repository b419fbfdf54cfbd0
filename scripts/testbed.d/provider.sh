# shellcheck shell=bash disable=SC2154
# The provider itself.

provider=${CARGO_TARGET_DIR:-$scripts/../target}/release/pulumi-resource-ready

build_provider() {
    have cargo || die "cargo is missing: the provider needs Rust 1.95 or later"
    # Only if there turns out to be something to build.
    (sleep 3 && say "building the provider (about 7 minutes the first time)") >/dev/null &
    local notice=$!
    quietly cargo build --release --locked --manifest-path "$scripts/../Cargo.toml" \
        --target-dir "${provider%/release/*}"
    kill "$notice" 2>/dev/null || true
}

# A copy, so that a rebuild does not change a run that is under way.
install_provider() {
    local version folder
    version=$("$provider" --version)
    folder=$PULUMI_HOME/plugins/resource-ready-v${version##* }
    install -D "$provider" "$folder/pulumi-resource-ready"
    PATH=$folder:$PATH
}
