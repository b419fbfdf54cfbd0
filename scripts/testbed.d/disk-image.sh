# shellcheck shell=bash disable=SC2154
# A bootable Debian disk with real cloud-init and sshd, made without loop devices: a FAT partition for the boot loader
# and the kernel, and an ext4 one for the rest.

disk_directory=debian-disk-$(checksum "${BASH_SOURCE[0]}")-$(checksum "$scripts/testbed.d/debian-image.sh")

missing_for_disk_image() {
    ! is_cached "$disk_directory" || return 0
    have mmdebstrap || echo mmdebstrap
    have syslinux || echo syslinux syslinux-common
    have mcopy || echo mtools
    have sfdisk || echo fdisk
    have mke2fs || echo e2fsprogs
}

get_disk_image() {
    cached "$disk_directory" "making the Debian disk image (about 2 minutes, once)" build_disk_image
    export READY_TESTBED_DISK_IMAGE=$cache/$disk_directory/disk.qcow2
    provide debian-disk
}

build_disk_image() {
    bootstrap_debian udev linux-image-cloud-amd64 ifupdown e2fsprogs openssh-server sudo
    # cloud-init makes new ones. An RSA key would take long under emulation.
    rm rootfs/etc/ssh/ssh_host_*
    # It runs only when the machine is idle, and the boot is not over until it has.
    rm rootfs/etc/systemd/system/*.wants/e2scrub_reap.service
    printf 'datasource_list: [NoCloud]\nlocale: C.UTF-8\nssh_genkeytypes: [ed25519]\n' >rootfs/etc/cloud/cloud.cfg.d/90-testbed.cfg
    echo 'LABEL=root / ext4 defaults 0 0' >rootfs/etc/fstab
    printf 'DEFAULT linux\nLABEL linux\nLINUX vmlinuz\nINITRD initrd\nAPPEND root=LABEL=root rw console=ttyS0 quiet\n' >syslinux.cfg

    local mib=$((1024 * 1024))
    truncate --size 1100M disk.raw
    printf 'start=1MiB, size=63MiB, type=e, bootable\nstart=64MiB, type=83\n' | sfdisk --quiet disk.raw
    dd if=/usr/lib/syslinux/mbr/mbr.bin of=disk.raw conv=notrunc status=none
    quietly mformat -i "disk.raw@@$mib" -T $((63 * 2048)) -h 64 -s 32 -H 2048 ::
    quietly syslinux --offset "$mib" --install disk.raw
    quietly mcopy -i "disk.raw@@$mib" syslinux.cfg ::
    quietly mcopy -i "disk.raw@@$mib" rootfs/boot/vmlinuz-* ::vmlinuz
    quietly mcopy -i "disk.raw@@$mib" rootfs/boot/initrd.img-* ::initrd
    quietly mke2fs -F -t ext4 -L root -d rootfs -E "offset=$((64 * mib))" disk.raw 1024M
    quietly qemu-img convert -O qcow2 disk.raw disk.qcow2
    rm -r --one-file-system disk.raw rootfs syslinux.cfg
}
