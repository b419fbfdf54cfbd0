# shellcheck shell=bash disable=SC2154
# libvirtd with QEMU under software emulation and a pool `default`. Its directories are the usual ones, with scratch
# directories mounted over them in the testbed's own mount namespace.

missing_for_libvirt() {
    have libvirtd || echo libvirt-daemon libvirt-daemon-driver-qemu
    have virsh || echo libvirt-clients
    have qemu-system-x86_64 || echo qemu-system-x86 ipxe-qemu
    have qemu-img || echo qemu-utils
    have iptables || echo iptables
    have dnsmasq || echo dnsmasq-base
    have ip || echo iproute2
    ! is_lean || return 0
    have qemu-system-aarch64 || echo qemu-system-arm
    [[ -e /usr/share/OVMF && -e /usr/share/AAVMF ]] || echo ovmf qemu-efi-aarch64
    have swtpm_setup || echo swtpm swtpm-tools
    ! is_full || missing_for_disk_image
}

get_libvirt() {
    ! is_bare || return 0
    # Not Debian's, whose package would start a server on this machine.
    have sshd || from_conda_forge "openssh-$openssh_version" "getting OpenSSH (about 10 seconds, once)" "openssh=$openssh_version"
    provide sshd
    ! is_lean || return 0
    provide firmware-and-tpm
    ! is_full || get_disk_image
}

start_libvirt() {
    local directory own=$scratch/libvirt
    for directory in /run/libvirt /etc/libvirt /var/{lib,log,cache}/libvirt /var/lib/swtpm-localca /var/log/swtpm; do
        mkdir -p "$directory" "$own$directory"
        mount --bind "$own$directory" "$directory"
    done
    mkdir -p /var/log/libvirt/qemu /var/lib/libvirt/images
    # One or the other is the empty directory that sshd wants.
    is_bare || mkdir -p /var/empty /run/sshd
    # The daemons refuse to start without these accounts, although neither uses its own here.
    printf '%s:x:65534:65534::/:/usr/sbin/nologin\n' libvirt-qemu sshd | cat /etc/passwd - >"$own/passwd"
    # For the tests of a login by password, and of a user who is not root.
    is_bare || echo "visitor:$(openssl passwd -6 'open sesame'):65533:65534::/tmp:/bin/sh" >>"$own/passwd"
    printf '%s:x:65534:\n' libvirt-qemu kvm | cat /etc/group - >"$own/group"
    mount --bind "$own/passwd" /etc/passwd
    mount --bind "$own/group" /etc/group

    printf 'auth_unix_rw = "none"\nauth_unix_ro = "none"\nunix_sock_rw_perms = "0700"\n' >/etc/libvirt/libvirtd.conf
    cat >/etc/libvirt/qemu.conf <<'END'
user = "root"
group = "root"
swtpm_user = "root"
swtpm_group = "root"
security_driver = "none"
stdio_handler = "file"
cgroup_controllers = []
namespaces = []
remember_owner = 0
END
    export LIBVIRT_DEFAULT_URI=qemu:///system
    serve_with_children libvirtd libvirtd --pid-file /run/libvirt/libvirtd.pid
    await libvirtd virsh version
    quietly virsh pool-define-as default dir --target /var/lib/libvirt/images
    quietly virsh pool-start default
    quietly virsh pool-autostart default
}
