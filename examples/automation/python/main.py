"""Deploys a release that waits for approval: shows the wait, catches its timeout, approves, and resumes."""

import subprocess

import pulumi_ready as ready
from pulumi import automation


def program() -> None:
    ready.kubernetes.CustomResource(
        "release",
        api_version="v1",
        kind="ConfigMap",
        metadata={"name": "release"},
        ready_conditions=[{"json_path": ".data.approved", "equals": True}],
        ready_timeout="3s",
    )


def show_progress(event: automation.EngineEvent) -> None:
    if event.diagnostic_event and event.diagnostic_event.ephemeral:
        print("progress:", event.diagnostic_event.message.strip())


def main() -> None:
    stack = automation.create_or_select_stack(project_name="approval", stack_name="dev", program=program)
    try:
        stack.up(on_event=show_progress, color="never")
    except automation.CommandError:
        resources = (stack.export_stack().deployment or {}).get("resources", [])
        unmet = [reason for resource in resources for reason in resource.get("initErrors", [])]
        if not unmet:
            raise
        print("not ready:", "\n".join(unmet))
        approval = '{"data": {"approved": "true"}}'
        subprocess.run(["kubectl", "patch", "configmap", "release", "--patch", approval], check=True)
        print("resumed:", stack.up(on_event=show_progress, color="never").summary.result)
    print("destroyed:", stack.destroy().summary.result)


if __name__ == "__main__":
    main()
