import * as ready from "pulumi-ready";

const account = new ready.kubernetes.CustomResource("deployer", { apiVersion: "v1", kind: "ServiceAccount" });
const secret = new ready.kubernetes.CustomResource("deployer-token", {
    apiVersion: "v1", kind: "Secret",
    metadata: { annotations: { "kubernetes.io/service-account.name": account.metadata.name } },
    otherFields: { type: "kubernetes.io/service-account-token" },
    readyConditions: [{ jsonPath: ".data.token" }], // Kubernetes fills it in a moment later
});
export const token = secret.secretData.apply(data => data?.token);
