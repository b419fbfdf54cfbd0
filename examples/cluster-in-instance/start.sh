# shellcheck shell=sh
# Runs the control plane as two services. The second signals Ready to Incus once it serves.
mkdir -p /etc/kubernetes
cd /etc/kubernetes || exit
umask 077
[ -e tokens.csv ] || echo "$(openssl rand -hex 16),admin,admin,system:masters" >tokens.csv
[ -e accounts.key ] || openssl genrsa -out accounts.key 2048
hostname -I | cut -d' ' -f1 >address

cat >signal-ready <<'END'
token=$(cut -d, -f1 /etc/kubernetes/tokens.csv)
until curl -sf --cacert /etc/kubernetes/apiserver.crt -H "Authorization: Bearer $token" https://localhost:6443/readyz; do
    sleep 0.5
done
curl -s --fail --retry 5 --retry-all-errors --unix-socket /dev/incus/sock -X PATCH -d '{"state": "Ready"}' http://incus/1.0
END
cat >/etc/systemd/system/etcd.service <<'END'
[Service]
ExecStart=/usr/local/bin/etcd --data-dir /var/lib/etcd --listen-client-urls http://127.0.0.1:2379 \
    --advertise-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380 \
    --initial-advertise-peer-urls http://127.0.0.1:2380 --initial-cluster default=http://127.0.0.1:2380
END
cat >/etc/systemd/system/kube-apiserver.service <<END
[Unit]
Requires=etcd.service
After=etcd.service
[Service]
WorkingDirectory=/etc/kubernetes
ExecStart=/usr/local/bin/kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir . \\
    --advertise-address $(cat address) --token-auth-file tokens.csv --authorization-mode RBAC \\
    --service-cluster-ip-range 203.0.113.0/24 --service-account-issuer https://127.0.0.1 \\
    --service-account-key-file accounts.key --service-account-signing-key-file accounts.key
ExecStartPost=/bin/sh signal-ready
[Install]
WantedBy=multi-user.target
END
systemctl daemon-reload
systemctl enable kube-apiserver
systemctl restart --no-block etcd kube-apiserver
