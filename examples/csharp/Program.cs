using System.Collections.Generic;
using Pulumi;
using Ready = PulumiReady.Ready;

return await Deployment.RunAsync(() =>
{
    var account = new Ready.Kubernetes.CustomResource("deployer", new() { ApiVersion = "v1", Kind = "ServiceAccount" });
    var secret = new Ready.Kubernetes.CustomResource("deployer-token", new()
    {
        ApiVersion = "v1",
        Kind = "Secret",
        Metadata = new Ready.Kubernetes.Inputs.ObjectMetaArgs
        {
            Annotations = { { "kubernetes.io/service-account.name", account.Metadata.Apply(metadata => metadata.Name) } },
        },
        OtherFields = { { "type", "kubernetes.io/service-account-token" } },
        // Kubernetes fills it in a moment later.
        ReadyConditions = { new Ready.Inputs.ConditionArgs { JsonPath = ".data.token" } },
    });
    return new Dictionary<string, object?> { ["token"] = secret.SecretData.Apply(data => data!["token"]) };
});
