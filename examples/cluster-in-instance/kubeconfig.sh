# shellcheck shell=sh
# Prints an administrator's kubeconfig.
cd /etc/kubernetes || exit
until [ -s apiserver.key ]; do sleep 0.1; done
cat <<END
current-context: node
contexts: [{name: node, context: {cluster: node, user: admin}}]
clusters: [{name: node, cluster: {server: "https://$(cat address):6443", certificate-authority-data: $(base64 -w0 apiserver.crt)}}]
users: [{name: admin, user: {token: "$(cut -d, -f1 tokens.csv)"}}]
END
