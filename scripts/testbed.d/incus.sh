# shellcheck shell=bash disable=SC2154
# An Incus daemon with a pool, a bridge and the image `busybox`, in a network namespace of its own.

find_incusd() {
    PATH=$PATH:/usr/libexec/incus:/usr/lib/incus:/opt/incus/bin command -v incusd
}

missing_for_incus() {
    find_incusd >/dev/null || echo incus-base/backports
    have incus || echo incus-client/backports
    have dnsmasq || echo dnsmasq-base
    have nft || echo nftables
    have ip || echo iproute2
    missing_for_busybox_image
    is_lean || missing_for_debian_image
}

get_incus() {
    get_busybox_image
    is_lean || get_debian_image
}

start_incus() {
    mkdir -m 711 "$INCUS_DIR"
    READY_TESTBED_INCUSD=$(find_incusd)
    export READY_TESTBED_INCUSD
    # For the clusters that tests make.
    export READY_TESTBED_BUSYBOX=$cache/$busybox_directory/image.tar
    export READY_TESTBED_DEBIAN=$cache/$debian_directory/image.tar
    serve_with_children incusd "$READY_TESTBED_INCUSD"
    await incusd incus admin waitready --timeout 1
    quietly incus config set images.auto_update_interval=0
    quietly incus storage create default dir
    quietly incus network create incusbr0 ipv4.address=192.0.2.1/24 ipv4.nat=false ipv6.address=none
    quietly incus profile device add default root disk path=/ pool=default
    quietly incus profile device add default eth0 nic network=incusbr0 name=eth0
    quietly incus image import "$READY_TESTBED_BUSYBOX" --alias busybox
    is_lean || quietly incus image import "$READY_TESTBED_DEBIAN" --alias debian-cloud
}

# A container that is only killed leaves its cgroups behind on the host.
stop_instances() {
    local project
    for project in $(timeout 10 incus list --all-projects --columns e --format csv 2>/dev/null | sort -u); do
        timeout 60 incus stop --all --force --project "$project" >/dev/null 2>&1 </dev/null || true
    done
}
