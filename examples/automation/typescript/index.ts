// Deploys a release that waits for approval: shows the wait, catches its timeout, approves, and resumes.
import { execFileSync } from "node:child_process";
import { CommandError, EngineEvent, LocalWorkspace } from "@pulumi/pulumi/automation";
import * as ready from "pulumi-ready";

async function program(): Promise<void> {
    new ready.kubernetes.CustomResource("release", {
        apiVersion: "v1",
        kind: "ConfigMap",
        metadata: { name: "release" },
        readyConditions: [{ jsonPath: ".data.approved", equals: true }],
        readyTimeout: "3s",
    });
}

function showProgress({ diagnosticEvent }: EngineEvent): void {
    if (diagnosticEvent?.ephemeral) {
        console.log("progress:", diagnosticEvent.message.trim());
    }
}

async function main(): Promise<void> {
    const stack = await LocalWorkspace.createOrSelectStack({ projectName: "approval", stackName: "dev", program });
    const up = () => stack.up({ onEvent: showProgress, color: "never" });
    try {
        await up();
    } catch (error) {
        const resources: { initErrors?: string[] }[] = (await stack.exportStack()).deployment.resources ?? [];
        const unmet = resources.flatMap(resource => resource.initErrors ?? []);
        if (!(error instanceof CommandError) || unmet.length === 0) {
            throw error;
        }
        console.log("not ready:", unmet.join("\n"));
        execFileSync("kubectl", ["patch", "configmap", "release", "--patch", '{"data": {"approved": "true"}}']);
        console.log("resumed:", (await up()).summary.result);
    }
    console.log("destroyed:", (await stack.destroy()).summary.result);
}

void main();
