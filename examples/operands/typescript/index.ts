import * as pulumi from "@pulumi/pulumi";
import * as ready from "pulumi-ready";

const password = pulumi.secret("correct horse");
const source = new ready.kubernetes.CustomResource("source", { apiVersion: "v1", kind: "ConfigMap" });
new ready.kubernetes.CustomResource("checked", {
    apiVersion: "v1",
    kind: "ConfigMap",
    otherFields: { data: { paused: "false", errors: "0", password, source: source.metadata.uid } },
    readyConditions: [
        { jsonPath: ".data.paused", equals: false },
        { anyOf: [{ type: "Ready" }, { anyOf: [{ jsonPath: ".data.errors", equals: 0 }] }] },
        { jsonPath: ".data.password", equals: password },
        { jsonPath: ".data.source", equals: source.metadata.uid },
    ],
});
