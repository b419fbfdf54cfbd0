# shellcheck shell=bash disable=SC2154
# Pulumi's Terraform bridge, Terraform's AWS provider, and moto, which imitates AWS. None is started: a test runs them
# in namespaces of its own, with the programs that these variables name.

get_aws() {
    local bridge=terraform-bridge-$terraform_bridge_version aws=terraform-aws-$terraform_aws_version moto=moto-$moto_version
    is_cached "$bridge" || need_go
    cached "$bridge" "building Pulumi's Terraform bridge (about 5 minutes, once)" build_terraform_bridge
    cached "$aws" "getting Terraform's AWS provider (about 1 minute and 1.3 GB, once)" install_terraform_aws
    cached "$moto" "installing moto (about 1 minute, once)" install_moto
    export TERRAFORM_BRIDGE=$cache/$bridge/bin/pulumi-resource-terraform-provider
    export TERRAFORM_PROVIDER_AWS=$cache/$aws/terraform-provider-aws MOTO_SERVER=$cache/$moto/bin/moto_server
    provide aws
}

build_terraform_bridge() {
    local module=github.com/pulumi/pulumi-terraform-bridge/v3 own_go_mod
    start_wrapper_module "$module" "v$terraform_bridge_version"
    # The bridge compiles only with its own fork of Terraform's SDK.
    own_go_mod=$(go mod download -json "$module" | sed -n 's/.*"GoMod": "\(.*\)",/\1/p')
    grep '^replace github.com/hashicorp/terraform-plugin-sdk/v2 ' "$own_go_mod" >>go.mod
    quietly "${go_build[@]}" -o bin/pulumi-resource-terraform-provider \
        -ldflags "-s -w -X $module/dynamic/version.version=v1.0.0" "$module/dynamic"
}

# The bridge names the package after the file, and the installed file has its version in its name.
install_terraform_aws() {
    create_conda_environment "terraform-provider-aws=$terraform_aws_version"
    ln -s "$(find "$PWD/env" -type f -name 'terraform-provider-aws*' -perm -u+x | head -n 1)" terraform-provider-aws
}

install_moto() {
    quietly python3 -m venv .
    quietly bin/pip install --no-compile "moto[server]==$moto_version"
}
