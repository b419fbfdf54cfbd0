# shellcheck shell=bash disable=SC2154
# Helm and cert-manager. Neither is started: a test that wants cert-manager applies $CERT_MANAGER_CRDS and runs
# cert-manager-controller.

get_helm() {
    have helm || from_conda_forge "helm-$helm_version" "getting Helm (about 10 seconds, once)" "kubernetes-helm=$helm_version"
}

get_cert_manager() {
    local source=$scripts/testbed.d/cert-manager/main.go name
    name=cert-manager-$cert_manager_version-$(checksum "$source")
    is_cached "$name" || need_go
    cached "$name" "building cert-manager (about 2 minutes, once)" build_cert_manager "$source"
    PATH=$PATH:$cache/$name/bin
    export CERT_MANAGER_CRDS=$cache/$name/crds
    provide cert-manager
}

build_cert_manager() {
    local module=github.com/cert-manager/cert-manager
    build_own_go_program cert-manager-controller "$1" "$module" "v$cert_manager_version"
    install -D -m 644 -t crds "$(go list -m -f '{{.Dir}}' "$module")"/deploy/crds/*.yaml
}
