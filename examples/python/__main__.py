import pulumi
import pulumi_ready as ready

account = ready.kubernetes.CustomResource("deployer", api_version="v1", kind="ServiceAccount")
secret = ready.kubernetes.CustomResource(
    "deployer-token",
    api_version="v1",
    kind="Secret",
    metadata={"annotations": {"kubernetes.io/service-account.name": account.metadata.name}},
    other_fields={"type": "kubernetes.io/service-account-token"},
    ready_conditions=[{"json_path": ".data.token"}],  # Kubernetes fills it in a moment later
)
pulumi.export("token", secret.secret_data["token"])
