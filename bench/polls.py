"""From the moment that something becomes ready until the dependent of a wait that polls for it starts its own work."""

import http.server
import json
import pathlib
import random
import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

from cluster import Cluster
from stack import Json, finish, stack_of
from table import against_limit

SAMPLES = 12
INTERVAL_SECONDS = 1
CLOUD = pathlib.Path(__file__).parents[1] / "tests/e2e/harness/cloud.py"


class Dependents(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(204)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass


def chain(token: str, inputs: Callable[[str], Json], port: int) -> Json:
    """Each wait stands between two Endpoints, whose requests show when it has begun and when it has ended."""
    mark = {"type": "ready:index:Endpoint", "properties": {"url": f"http://127.0.0.1:{port}/"}}
    resources: Json = {"mark-0": mark}
    for n in range(SAMPLES):
        properties = inputs(f"thing-{n}") | {"interval": f"{INTERVAL_SECONDS}s"}
        resources[f"wait-{n}"] = {"type": token, "properties": properties, "options": {"dependsOn": [f"${{mark-{n}}}"]}}
        resources[f"mark-{n + 1}"] = mark | {"options": {"dependsOn": [f"${{wait-{n}}}"]}}
    return resources


def measure_one(token: str, inputs: Callable[[str], Json], make_ready: Callable[[str], object]) -> None:
    milliseconds, moments = [], random.Random(1)
    with stack_of([]) as stack, http.server.HTTPServer(("127.0.0.1", 0), Dependents) as server:
        plugin = stack.directory / "pulumi-resource-cloud"
        plugin.write_text(f"#!/bin/sh\nexec {sys.executable} {CLOUD}\n")
        plugin.chmod(0o755)
        program = {"name": "bench", "runtime": "yaml", "plugins": {"providers": [{"name": "cloud", "path": "."}]}}
        program["resources"] = chain(token, inputs, server.server_port)
        (stack.directory / "Pulumi.yaml").write_text(json.dumps(program))
        up, server.timeout = stack.start_up(), 60
        server.handle_request()
        for n in range(SAMPLES):
            time.sleep(1.5 + moments.uniform(0, INTERVAL_SECONDS))
            make_ready(f"thing-{n}")
            started = time.time()
            server.handle_request()
            milliseconds.append(1000 * (time.time() - started))
        finish(up)
    work, limit = f"{token.split(':')[-1]}: ready → its dependent starts", 1000 * INTERVAL_SECONDS
    against_limit(work, "ms", statistics.median(milliseconds), limit)
    against_limit(f"the same, worst of {SAMPLES}", "ms", max(milliseconds), limit)


def start_sshd(folder: pathlib.Path) -> tuple[subprocess.Popen[bytes], Json]:
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = [f"ListenAddress=127.0.0.1:{port}", f"AuthorizedKeysFile={folder}/key.pub", "StrictModes=no"]
    options = [f"-o{setting}" for setting in [*settings, "PidFile=none", f"SetEnv=HOME={folder}"]]
    sshd = subprocess.Popen([shutil.which("sshd") or "sshd", "-D", "-f/dev/null", f"-h{folder}/key", *options])
    return sshd, {"host": "127.0.0.1", "port": port, "privateKey": (folder / "key").read_text()}


def measure() -> None:
    with stack_of([]) as scratch:
        folder = scratch.directory
        (folder / "ready.json").write_text("{}")
        sshd, connection = start_sshd(folder)

        def test(name: str) -> Json:
            return {"command": ["test", "-e", f"{folder}/{name}"]}

        def on_host(name: str) -> Json:
            return {"connection": connection, "readyConditions": [test(name)]}

        def call(name: str) -> Json:
            return {"function": "cloud:index/getThing:getThing", "args": {"name": f"{folder}/{name}"}}

        try:
            for token, inputs in [("Command", test), ("Host", on_host), ("Until", call)]:
                measure_one(f"ready:index:{token}", inputs, lambda name: (folder / name).symlink_to("ready.json"))
                for link in folder.glob("thing-*"):
                    link.unlink()
        finally:
            sshd.terminate()
    cluster = Cluster()
    measure_one(
        "ready:kubernetes:WaitForCluster",
        lambda name: {"accepts": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": name}}]},
        lambda name: cluster.ask("POST", "/api/v1/namespaces", {"metadata": {"name": name}}),
    )
