# shellcheck shell=bash disable=SC2154
# A container image made of this machine's busybox and curl. It takes an address by DHCP, and at each
# boot runs the shell script in its config key `user.boot`. The same files are the layer of the node's images.

busybox_directory=busybox-$(checksum "${BASH_SOURCE[0]}")

missing_for_busybox_image() {
    have busybox || echo busybox-static
    have curl || echo curl
}

get_busybox_image() {
    cached "$busybox_directory" "making the busybox image (a few seconds, once)" build_busybox_image
}

copy_with_libraries() {
    local library
    install -D "$(command -v "$1")" "rootfs/bin/$1"
    for library in $(ldd "rootfs/bin/$1" 2>/dev/null | grep -o '/[^ ]*' || true); do
        install -D "$library" "rootfs$library"
    done
}

build_busybox_image() {
    umask 022
    mkdir -p rootfs/{bin,sbin,dev,etc,proc,root,run,sys,tmp,var/log,www}
    chmod 1777 rootfs/tmp
    copy_with_libraries busybox
    copy_with_libraries curl
    local applet
    for applet in $(busybox --list); do
        [[ -e rootfs/bin/$applet ]] || ln -s busybox "rootfs/bin/$applet"
    done
    ln -s ../bin/busybox rootfs/sbin/init

    echo 'root:x:0:0:root:/root:/bin/sh' >rootfs/etc/passwd
    echo 'root:x:0:' >rootfs/etc/group
    echo ok >rootfs/www/index.html
    cat >rootfs/etc/inittab <<'END'
::sysinit:/bin/ip link set eth0 up
::respawn:/bin/udhcpc -f -i eth0 -T 1 -A 1 -s /etc/udhcpc.script
::once:/etc/boot
END
    install /dev/stdin rootfs/etc/udhcpc.script <<'END'
#!/bin/sh
case $1 in
    bound | renew) ip address replace "$ip/$mask" dev "$interface" ;;
    deconfig) ip -4 address flush dev "$interface" ;;
esac
END
    install /dev/stdin rootfs/etc/boot <<'END'
#!/bin/sh
script=$(curl --silent --fail --unix-socket /dev/incus/sock http://incus/1.0/config/user.boot) || exit 0
exec /bin/sh -c "$script" >/var/log/boot.log 2>&1
END
    printf 'architecture: %s\ncreation_date: %s\n' "$(uname -m)" "$(date +%s)" >metadata.yaml
    tar --numeric-owner -cf image.tar metadata.yaml rootfs
    tar --numeric-owner -cf layer.tar -C rootfs .
    rm -r metadata.yaml rootfs
}
