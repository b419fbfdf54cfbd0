# shellcheck shell=sh
# Stands in for k3s's installer: starts the real etcd and kube-apiserver, and writes a kubeconfig where k3s does.
# Like that, it ends before the cluster can be used.
set -e
mkdir -p /etc/rancher/k3s
cd /etc/rancher/k3s
umask 077
gateway=$(ip route show default | cut -d' ' -f3)
address=$(hostname -I | cut -d' ' -f1)
for program in etcd kube-apiserver; do
    curl -sf -o $program "http://$gateway:8000/$program"
    chmod +x $program
done
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=node -addext "subjectAltName=IP:$address" \
    -keyout server.key -out server.crt
token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" >tokens.csv
systemd-run --same-dir ./etcd --data-dir /dev/shm/etcd --listen-client-urls http://127.0.0.1:2379 \
    --advertise-client-urls http://127.0.0.1:2379
systemd-run --same-dir --property Restart=always ./kube-apiserver --etcd-servers http://127.0.0.1:2379 \
    --advertise-address "$address" --tls-cert-file server.crt --tls-private-key-file server.key \
    --token-auth-file tokens.csv --authorization-mode RBAC --service-cluster-ip-range 198.51.100.0/24 \
    --service-account-issuer https://127.0.0.1 --service-account-key-file server.crt \
    --service-account-signing-key-file server.key
cat >k3s.yaml <<END
current-context: default
contexts: [{name: default, context: {cluster: default, user: default}}]
clusters: [{name: default, cluster: {server: "https://127.0.0.1:6443", certificate-authority-data: $(base64 -w0 server.crt)}}]
users: [{name: default, user: {token: "$token"}}]
END
