#!/usr/bin/env bash
# Takes the example in the current directory through its life against moto, and leaves logs there. It must be the first
# process of a PID namespace, so that all the others end with it, in a network namespace with only loopback.
set -euo pipefail

[[ $$ == 1 && -z $(ip -oneline link show up) ]] || { echo "it must run in namespaces of its own" >&2 && exit 1; }
ip link set lo up

unset "${!AWS_@}" HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy
export AWS_ENDPOINT_URL=http://127.0.0.1:5000 AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test
export AWS_EC2_METADATA_DISABLED=true AWS_EC2_METADATA_SERVICE_ENDPOINT=$AWS_ENDPOINT_URL
export AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null
MOTO_ACM_VALIDATION_WAIT=30 "$MOTO_SERVER" --host 127.0.0.1 --port 5000 >moto.log 2>&1 &

ready=$(command -v pulumi-resource-ready)
ready_directory=$PULUMI_HOME/plugins/$(basename "${ready%/*}") bridge_directory=$PULUMI_HOME/plugins/resource-terraform-provider-v1.0.0
mkdir -p "$ready_directory" "$bridge_directory"
ln -s "$ready" "$ready_directory"
ln -s "$TERRAFORM_BRIDGE" "$bridge_directory"
# The tests' stand-in for Vault is outside of the namespace, so this stack has a passphrase.
export PULUMI_STACK=moto
pulumi stack init moto
pulumi package add terraform-provider@1.0.0 "$TERRAFORM_PROVIDER_AWS" -- --include aws_acm_certificate,aws_ssm_parameter
pulumi config set-all --plaintext aws:region=us-east-1 --plaintext aws:skipMetadataApiCheck=true \
    --plaintext aws:skipCredentialsValidation=true --plaintext aws:skipRequestingAccountId=true
until grep -q 'Running on' moto.log; do kill -0 $! && sleep 0.2; done

# run LOG ARGUMENT...
run() { pulumi "${@:2}" --non-interactive --color=never --yes --skip-preview 2>&1 | tee "$1.log"; }

# fails_with LOG SED_SCRIPT: `up` must fail once the program is edited so.
fails_with() {
    sed "$2" original.yaml >Pulumi.yaml
    if run "$1" up; then return 1; fi
}

run up up --parallel 1
run settled up --refresh --expect-no-changes
cp Pulumi.yaml original.yaml
# Without `via`, only the dependency on the certificate leads to the provider.
fails_with missing 's/via: .*/readyTimeout: 15s/; s/getAcmCertificate/getSsmParameter/g; s/domain: /name: /'
fails_with misspelt 's/:getAcmCertificate/:getCertificate/'
fails_with mistyped 's/statuses: .*/mostRecent: [1]/'
run destroy destroy
