# shellcheck shell=bash disable=SC2154
# A control plane on loopback: etcd, kube-apiserver and kube-controller-manager.

kubernetes_directory=kubernetes-$kubernetes_version-etcd-$etcd_version

has_kubernetes() {
    local program programs=(etcd kube-apiserver kube-controller-manager kubectl)
    ! wants node || programs+=(kubelet kube-scheduler kube-proxy)
    for program in "${programs[@]}"; do have "$program" || return; done
}

check_for_kubernetes() {
    have openssl || die "openssl is missing"
    is_bare || have curl || die "curl is missing"
    has_kubernetes || is_cached "$kubernetes_directory" || conda_client Kubernetes and etcd >/dev/null
}

get_kubernetes() {
    ! has_kubernetes || return 0
    from_conda_forge "$kubernetes_directory" "getting Kubernetes and etcd (about 1 minute, once)" \
        "kubernetes-server=$kubernetes_version" "kubernetes-client=$kubernetes_version" "etcd=$etcd_version"
}

free_ports() {
    python3 -c '
import socket, sys
sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(int(sys.argv[1]))]
print(*(s.getsockname()[1] for s in sockets))' "$1"
}

# It has no node, so the pod collector would delete the pods that tests bind to one.
start_kubernetes() { start_control_plane '*,-pod-garbage-collector-controller'; }

# start_control_plane CONTROLLERS [API_SERVER_FLAG...]
start_control_plane() {
    local directory=$scratch/kubernetes etcd_port peer_port port token
    read -r etcd_port peer_port port < <(free_ports 3)
    mkdir -m 700 "$directory"
    token=$(openssl rand -hex 16)
    echo "$token,admin,admin,system:masters" >"$directory/tokens.csv"
    quietly openssl genrsa -out "$directory/service-accounts.key" 2048
    # Tests sign client certificates with it.
    export READY_TESTBED_CLIENT_CA=$directory/client-ca
    quietly openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=clients \
        -keyout "$READY_TESTBED_CLIENT_CA.key" -out "$READY_TESTBED_CLIENT_CA.crt"

    local client=http://127.0.0.1:$etcd_port peer=http://127.0.0.1:$peer_port
    serve etcd etcd --name testbed --data-dir "$directory/etcd" --initial-cluster "testbed=$peer" \
        --listen-client-urls "$client" --advertise-client-urls "$client" \
        --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer"
    # It takes a port and any flags. A test starts a second server with it, to restart that or to have another cluster.
    export READY_TESTBED_APISERVER=$directory/start-apiserver
    install /dev/stdin "$READY_TESTBED_APISERVER" <<END
#!/bin/sh
exec kube-apiserver --etcd-servers $client --cert-dir $directory \
    --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "\$@" ${*:2} \
    --endpoint-reconciler-type none --service-cluster-ip-range 203.0.113.0/24 \
    --token-auth-file $directory/tokens.csv --client-ca-file $READY_TESTBED_CLIENT_CA.crt --authorization-mode RBAC \
    --service-account-issuer https://127.0.0.1 --service-account-key-file $directory/service-accounts.key \
    --service-account-signing-key-file $directory/service-accounts.key
END
    serve kube-apiserver "$READY_TESTBED_APISERVER" "$port"
    await kube-apiserver grep -q END "$directory/apiserver.key"
    write_kubeconfig "https://127.0.0.1:$port" "$directory/apiserver.crt" "$token"
    await kube-apiserver kubectl get --raw /readyz
    await kube-apiserver kubectl get namespace default kube-system

    serve kube-controller-manager kube-controller-manager --kubeconfig "$KUBECONFIG" --controllers "$1" \
        --leader-elect=false --secure-port 0 --flex-volume-plugin-dir "$directory/volume-plugins" \
        --service-account-private-key-file "$directory/service-accounts.key"
    await kube-controller-manager kubectl get serviceaccount default
}

write_kubeconfig() {
    install -m 600 /dev/stdin "$KUBECONFIG" <<END
apiVersion: v1
kind: Config
current-context: testbed
contexts:
  - name: testbed
    context: {cluster: testbed, user: admin, namespace: default}
clusters:
  - name: testbed
    cluster:
      server: $1
      certificate-authority-data: $(base64 -w0 "$2")
users:
  - name: admin
    user: {token: "$3"}
END
}
