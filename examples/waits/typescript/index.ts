import * as pulumi from "@pulumi/pulumi";
import * as ready from "pulumi-ready";

const config = new pulumi.Config();
const path = config.require("kubeconfigPath");

const node = new ready.Host("node", {
    connection: {
        host: config.require("host"),
        port: config.requireNumber("port"),
        privateKey: config.requireSecret("privateKey"),
    },
    readyConditions: [{ command: ["test", "-s", path] }],
    read: { kubeconfig: path },
});

export const cluster = new ready.kubernetes.WaitForCluster("cluster", {
    kubeconfig: node.files.kubeconfig,
    can: [{ verb: "create", resource: "namespaces" }],
}).status;

export const database = new ready.Until("database", {
    function: "cloud:index/getThing:getThing",
    args: { name: "database" },
    readyConditions: [{ status: "available" }],
    reveal: ["address"],
}).revealed;

export const agent = new ready.Command("agent", {
    command: ["cat", "agent.json"],
    readyConditions: [{ jsonPath: ".status.json.Status", equals: "connected" }],
}).status;
