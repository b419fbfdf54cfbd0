# shellcheck shell=bash
# What the scripts beside the testbed share: its cache and its ways to get a tool. It moves to the checkout's root.

scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
. "$scripts/testbed.d/common.sh"
. "$scripts/testbed.d/go.sh"
. "$scripts/testbed.d/provider.sh"
. "$scripts/testbed.d/pulumi.sh"
cd "$scripts/.." || exit

make_scratch() {
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
}

get_dotnet_host() {
    local version=3.107.1
    from_go "pulumi-dotnet-$version" "building Pulumi's C# host (about 1 minute, once)" \
        "pulumi-dotnet/pulumi-language-dotnet/v3@v$version" ""
}

# Pulumi's Node SDK needs 22.
need_node() {
    have node && (($(node -p 'parseInt(process.versions.node)') >= 22)) && return
    from_conda_forge nodejs-22 "getting Node 22 (about 20 seconds, once)" nodejs=22
    PATH=$cache/nodejs-22/env/bin:$PATH
}

# Sets `node_modules` to a folder with what the Node SDK, the examples and eslint need.
need_node_modules() {
    need_node
    local name
    name=node-modules-$(checksum scripts/node-tools.json)
    cached "$name" "installing Node packages (about 30 seconds, once)" install_node_modules
    # shellcheck disable=SC2034
    node_modules=$cache/$name/node_modules
}

install_node_modules() {
    cp "$scripts/node-tools.json" package.json
    quietly npm install --no-audit --no-fund --ignore-scripts
}

# Sets `python_tools` to the bin folder of an environment that has Pulumi's SDK, the linters and the builder.
need_python_tools() {
    local name
    name=python-tools-$(checksum scripts/python-tools.txt)
    cached "$name" "installing Python tools (about 30 seconds, once)" install_python_tools
    # shellcheck disable=SC2034
    python_tools=$cache/$name/bin
}

install_python_tools() {
    quietly python3 -m venv .
    quietly bin/pip install --requirement "$scripts/python-tools.txt"
}
