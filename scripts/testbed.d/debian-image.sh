# shellcheck shell=bash disable=SC2154
# The container image `debian-cloud`: Debian with real systemd and cloud-init, and dnsmasq switched off.

debian_directory=debian-cloud-$(checksum "${BASH_SOURCE[0]}")

missing_for_debian_image() { is_cached "$debian_directory" || have mmdebstrap || echo mmdebstrap; }

get_debian_image() {
    cached "$debian_directory" "making the debian-cloud image (about 1 minute, once)" build_debian_image
    provide debian-image
}

# bootstrap_debian PACKAGE...: makes the directory rootfs, with systemd and cloud-init beside those packages.
bootstrap_debian() {
    umask 022
    local mirror
    mirror=$(debian_mirror)
    quietly mmdebstrap --variant=minbase --dpkgopt='path-exclude=/usr/share/doc/*' \
        --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
        --include="systemd systemd-sysv dbus cloud-init curl iproute2 isc-dhcp-client $*" \
        bookworm rootfs ${mirror:+"$mirror"}
}

build_debian_image() {
    bootstrap_debian dnsmasq
    find rootfs/dev -mindepth 1 -delete
    rm -f rootfs/etc/systemd/system/*.wants/{dnsmasq,networking}.service rootfs/etc/resolv.conf
    : >rootfs/etc/machine-id

    cat >rootfs/etc/cloud/cloud.cfg.d/90-testbed.cfg <<'END'
datasource_list: [NoCloud]
network: {config: disabled}
locale: C.UTF-8
END
    # systemd-networkd would wait for udev, which a container lacks.
    cat >rootfs/etc/systemd/system/dhcp.service <<'END'
[Unit]
DefaultDependencies=no
[Service]
ExecStart=/sbin/dhclient -d eth0
END
    ln -s ../dhcp.service rootfs/etc/systemd/system/multi-user.target.wants/

    local seed=/var/lib/cloud/seed/nocloud-net
    mkdir -p templates "rootfs$seed"
    printf 'instance-id: {{ instance.name }}\nlocal-hostname: {{ instance.name }}\n' >templates/meta-data.tpl
    echo '{{ config_get("cloud-init.user-data", "#cloud-config")|safe }}' >templates/user-data.tpl
    cat >metadata.yaml <<END
architecture: $(uname -m)
creation_date: $(date +%s)
templates:
  $seed/meta-data: {when: [create, copy], template: meta-data.tpl}
  $seed/user-data: {when: [create, copy], template: user-data.tpl}
END
    tar --numeric-owner -cf image.tar metadata.yaml templates rootfs
    rm -r --one-file-system metadata.yaml templates rootfs
}
