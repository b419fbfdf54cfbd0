# shellcheck shell=bash
# System packages, which the testbed installs only with consent.

# install_system_packages PACKAGE...: a name may end in /backports, for one that Debian 12 has only there.
install_system_packages() {
    (($# > 0)) || return 0
    local names=("${@%/backports}") answer
    have apt-get || die "install these packages with your system's package manager: ${names[*]}"
    if [[ -z ${CI:-} ]]; then
        [[ -t 0 ]] || die "these system packages are missing: ${names[*]}. Run this from a terminal, or set CI=true to let it install them"
        read -r -p "testbed: install the system packages ${names[*]}? [y/N] " answer
        [[ $answer == [yY]* ]] || die "nothing was installed"
    fi
    say "installing ${names[*]} (about 1 minute, once)"
    local apt=(apt-get -o DPkg::Lock::Timeout=120)
    if [[ $* == */backports* && $(. /etc/os-release && echo "${VERSION_CODENAME:-}") == bookworm ]]; then
        enable_backports
        names=("${@/%\/backports//bookworm-backports}")
    fi
    quietly "${apt[@]}" update
    DEBIAN_FRONTEND=noninteractive quietly "${apt[@]}" install --yes --no-install-recommends "${names[@]}"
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
