# shellcheck shell=bash disable=SC2034,SC2154
# The versions of everything that the scripts download or build. Packages are pinned in their own ecosystem's file:
# Cargo.lock, examples/package.json, examples/go.mod, scripts/node-tools.json and scripts/python-tools.txt.

pinned_in_cargo_toml() { sed -n "s/^$1 = \"\(.*\)\"/\1/p" "$scripts/../Cargo.toml"; }
pinned_for_examples() { sed -n "s|^ *\"$1\": \"\([^\"]*\)\".*|\1|p" "$scripts/../examples/package.json"; }

ready_version=$(pinned_in_cargo_toml version)
released_commit=bc9e349
rust_version=$(pinned_in_cargo_toml rust-version)
go_version=1.26
# Pulumi's Node SDK needs this one or a later one.
node_version=22
dotnet_version=8

pulumi_version=3.277.0
pulumi_yaml_version=1.36.0
pulumi_python_version=3.272.0
pulumi_dotnet_version=3.107.1
# The last release that has the Node, Python and Go hosts inside the SDK's Go module.
pulumi_hosts_version=3.62.0
pulumi_kubernetes_commit=v4.0.0-20260115033456-f47bc2d6f199
# The plugin that is built from that commit reports the version of the SDK that the examples use.
pulumi_kubernetes_version=$(pinned_for_examples @pulumi/kubernetes)

kubernetes_version=1.34.3
etcd_version=3.4.16
coredns_version=1.8.4
helm_version=4.2.0
cert_manager_version=1.21.3
postgres_version=17
openssh_version=10.5p1
terraform_bridge_version=3.120.0
terraform_aws_version=6.46.0
moto_version=5.2.7

shellcheck_version=0.11.0
actionlint_version=1.7.12
cargo_fuzz_version=0.13.2
gnu_time_version=1.10
