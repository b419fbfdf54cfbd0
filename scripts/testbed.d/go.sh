# shellcheck shell=bash disable=SC2154
# Programs built from Go modules. `go install` refuses a module with replace directives, so each is built
# through a wrapper module in the current directory.

# With the same settings everywhere, Go compiles a package only once. Its compiler spends much time collecting garbage.
go_environment=(env CGO_ENABLED=0 GOGC=400)
go_flags=(-tags 'osusergo,grpcnotrace' -gcflags=all=-dwarf=false)
go_build=("${go_environment[@]}" go build "${go_flags[@]}")
go_vet=("${go_environment[@]}" go vet "${go_flags[@]}")

need_go() {
    have go && printf '%s\n' "go$go_version" "$(go env GOVERSION)" | sort --check=quiet --version-sort && return
    from_conda_forge "go-$go_version" "getting Go (about 1 minute, once)" "go-nocgo=$go_version"
    PATH=$cache/go-$go_version/env/bin:$PATH
}

# from_go NAME DESCRIPTION MODULE@VERSION PACKAGE...: puts the programs of one of Pulumi's modules on PATH.
from_go() {
    local name=$1 description=$2
    shift 2
    is_cached "$name" || need_go
    cached "$name" "$description" build_pulumi_programs "$@"
    PATH=$PATH:$cache/$name/bin
}

start_wrapper_module() {
    printf 'module wrapper\n\ngo %s\n\nrequire %s %s\n' "$go_version" "$1" "$2" >go.mod
    export GOWORK=off GOFLAGS=-mod=mod
}

build_pulumi_programs() {
    local module=github.com/pulumi/${1%@*} version=${1#*@} packages=() package
    shift
    start_wrapper_module "$module" "$version"
    for package; do packages+=("$module${package:+/$package}"); done
    printf 'tool %s\n' "${packages[@]}" >>go.mod
    quietly go mod tidy
    quietly "${go_build[@]}" -o bin/ \
        -ldflags "-s -w -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=$version" "${packages[@]}"
}

# build_own_go_program NAME SOURCE MODULE VERSION. It is vetted here because only here does it have a module.
build_own_go_program() {
    start_wrapper_module "$3" "$4"
    cp "$2" main.go
    quietly go mod tidy
    quietly "${go_build[@]}" -o "bin/$1" -ldflags "-s -w" .
    quietly "${go_vet[@]}" .
}
