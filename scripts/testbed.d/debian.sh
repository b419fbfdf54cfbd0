# shellcheck shell=bash
# Debian's packages.

# install_system_packages PACKAGE...: a name may end in /backports, for one that Debian 12 has only there.
# It asks first if there is someone to ask.
install_system_packages() {
    (($# > 0)) || return 0
    local names=("${@%/backports}") answer
    have apt-get || die "install these packages with your system's package manager: ${names[*]}"
    if [[ -t 0 && -z ${CI:-} ]]; then
        read -r -p "testbed: install the system packages ${names[*]}? [y/N] " answer || true
        [[ $answer == [yY]* ]] || die "nothing was installed"
    fi
    say "installing the system packages ${names[*]} (about 1 minute, once)"
    local apt=(apt-get -o DPkg::Lock::Timeout=120)
    if [[ $* == */backports* && $(. /etc/os-release && echo "${VERSION_CODENAME:-}") == bookworm ]]; then
        enable_backports
        names=("${@/%\/backports//bookworm-backports}")
    fi
    quietly "${apt[@]}" update
    DEBIAN_FRONTEND=noninteractive quietly "${apt[@]}" install --yes --no-install-recommends "${names[@]}"
}

# unpack_debian_packages PACKAGE...: into the current directory. Installing them would start services and add users.
unpack_debian_packages() {
    have apt-get || die "these come from Debian's packages, so apt-get is needed: $*"
    mkdir -p download/lists/partial
    local package apt=(apt-get -o "Dir::State::Lists=$PWD/download/lists" -o "Dir::Cache=$PWD/download")
    quietly "${apt[@]}" update
    (cd download && quietly "${apt[@]}" download "$@")
    for package in download/*.deb; do dpkg --extract "$package" .; done
    rm -r download
}

apt_sources() {
    # shellcheck disable=SC2016 # apt expands these
    ! have apt-get || apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)'
}

# The mirror that the machine already uses, if it runs Debian.
debian_mirror() { apt_sources | awk '$1 ~ /^(bookworm|trixie)$/ && !seen++ { print $2 }'; }

enable_backports() {
    local mirror
    [[ $(apt_sources) == *bookworm-backports* ]] && return
    mirror=$(debian_mirror)
    [[ -n $mirror ]] || die "add bookworm-backports to apt's sources"
    say "adding bookworm-backports to apt's sources"
    echo "deb $mirror bookworm-backports main" >/etc/apt/sources.list.d/bookworm-backports.list
}
