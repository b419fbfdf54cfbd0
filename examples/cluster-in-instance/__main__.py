"""Starts etcd and kube-apiserver, taken from this machine's PATH, in an instance, and uses them at once."""

import pathlib
import shutil

import pulumi
import pulumi_ready as ready


def program(name: str) -> ready.incus.StepArgsDict:
    source = pulumi.FileAsset(shutil.which(name) or name)
    return {"name": name, "file": {"path": f"/usr/local/bin/{name}", "source": source, "mode": "0755"}}


def script(name: str) -> str:
    return pathlib.Path(name).read_text()


node = ready.incus.Instance(
    "node",
    image=pulumi.Config().get("image") or "images:debian/12/cloud",
    stop_timeout="5s",
    steps=[
        program("etcd"),
        program("kube-apiserver"),
        {"name": "boot", "wait_for": [{"type": "CloudInit"}, {"type": "IPv4"}]},
        {"name": "start", "run": {"script": script("start.sh")}, "rerun_after": ["etcd", "kube-apiserver"]},
        {"name": "listening", "wait_for": [{"tcp_port": 6443}]},
        {"name": "kubeconfig", "run": {"script": script("kubeconfig.sh"), "secret_output": True}},
    ],
    ready_conditions=[{"type": "Ready"}],
)

kubeconfig = node.step_results.apply(lambda steps: steps["kubeconfig"].stdout)
cluster = ready.Provider("cluster", kubeconfig=kubeconfig)

namespace = ready.kubernetes.CustomResource(
    "apps",
    api_version="v1",
    kind="Namespace",
    metadata={"name": "apps"},
    ready_conditions=[{"healthy": True}],
    opts=pulumi.ResourceOptions(provider=cluster, deleted_with=node),
)

pulumi.export("kubeconfig", kubeconfig)
