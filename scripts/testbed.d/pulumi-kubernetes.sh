# shellcheck shell=bash disable=SC2154
# pulumi-kubernetes, whose resources WaitFor waits for, and which is the benchmark's peer.

pulumi_kubernetes_source=$scripts/testbed.d/pulumi-kubernetes/main.go
pulumi_kubernetes=pulumi-kubernetes-$pulumi_kubernetes_version-$pulumi_kubernetes_commit-$(checksum "$pulumi_kubernetes_source")

get_pulumi_kubernetes() {
    is_cached "$pulumi_kubernetes" || need_go
    cached "$pulumi_kubernetes" "building pulumi-kubernetes (about 6 minutes, once)" build_pulumi_kubernetes
}

build_pulumi_kubernetes() {
    local module=github.com/pulumi/pulumi-kubernetes/provider/v4
    start_wrapper_module "$module" "$pulumi_kubernetes_commit"
    cp "$pulumi_kubernetes_source" main.go
    quietly go mod tidy
    cp "$(go list -m -f '{{.Dir}}' "$module")/cmd/pulumi-resource-kubernetes/schema.json" .
    quietly "${go_build[@]}" -o bin/pulumi-resource-kubernetes -ldflags "-s -w -X main.version=$pulumi_kubernetes_version" .
    quietly "${go_vet[@]}" .
}

install_pulumi_kubernetes() {
    local directory=$PULUMI_HOME/plugins/resource-kubernetes-v$pulumi_kubernetes_version
    mkdir -p "$directory"
    ln -s "$cache/$pulumi_kubernetes/bin/pulumi-resource-kubernetes" "$directory"
}
