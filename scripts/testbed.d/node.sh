# shellcheck shell=bash disable=SC2154
# A cluster with one real node, and a registry on loopback. The node's daemons run in node/boot.

# Debian decides the versions.
runtime_directory=container-runtime

missing_for_node() {
    have nft || echo nftables
    have ip || echo iproute2
    missing_for_busybox_image
}

get_node() {
    cached "$runtime_directory" "getting containerd and a registry (about 20 seconds, once)" \
        unpack_debian_packages containerd runc containernetworking-plugins docker-registry
    have coredns || from_conda_forge "coredns-$coredns_version" "getting CoreDNS (about 10 seconds, once)" "coredns=$coredns_version"
    get_busybox_image
}

start_node() {
    local directory=$scratch/node
    mkdir -p "$directory/bin"
    # The node's name is in no DNS.
    start_control_plane '*' --kubelet-preferred-address-types InternalIP
    serve kube-scheduler kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
    start_registry "$directory"
    set_up_node_network "$directory"
    make_cgroups "ready-node-${scratch##*.}"
    serve node "$scripts/testbed.d/node/boot" "$directory" "$cache/$runtime_directory" "${own_cgroups[@]}"
    await node kubectl wait --for condition=Ready node/node-1 --timeout 1s
    # This name resolves only once CoreDNS has read the Services.
    await node getent hosts kubernetes.default.svc.cluster.local
}

start_registry() {
    export READY_TESTBED_REGISTRY=127.0.0.1:5000
    echo "{version: 0.1, storage: {filesystem: {rootdirectory: $1/images}}, http: {addr: '$READY_TESTBED_REGISTRY'}}" >"$1/registry.yaml"
    serve registry "$cache/$runtime_directory/usr/bin/docker-registry" serve "$1/registry.yaml"
    await registry curl --fail "http://$READY_TESTBED_REGISTRY/v2/"
    export READY_TESTBED_LAYER=$cache/$busybox_directory/layer.tar
    ln -s "$scripts/testbed.d/node/push_image.py" "$1/bin/push-image"
    PATH=$PATH:$1/bin
    quietly push-image pause:1 busybox:1 busybox:2
}

# Pods have addresses in 198.51.100.0/24, and Services in 203.0.113.0/24. There is no default route.
set_up_node_network() {
    ip address add 198.51.100.1/32 dev lo
    # Without a route, a packet for a Service would not get as far as kube-proxy's rules.
    ip route add 203.0.113.0/24 dev lo src 198.51.100.1
    echo 1 >/proc/sys/net/ipv4/ip_forward
    echo 'nameserver 198.51.100.1' >"$1/resolv.conf"
    mount --bind "$1/resolv.conf" /etc/resolv.conf
    # systemd's module would ask the machine's resolver instead.
    sed 's/^hosts:.*/hosts: files dns/' /etc/nsswitch.conf >"$1/nsswitch.conf"
    mount --bind "$1/nsswitch.conf" /etc/nsswitch.conf
    # No proxy can be reached from here, and the pods' addresses must not be sent to one.
    export NO_PROXY='*' no_proxy='*'
}
