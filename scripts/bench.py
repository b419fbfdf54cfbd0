"""Measures the provider's memory while it streams, and how soon Ctrl-C ends a wait. Run it with `make bench`."""

import contextlib
import json
import os
import pathlib
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator

GIB = 1 << 30
UP = ["pulumi", "up", "--yes", "--skip-preview"]


@contextlib.contextmanager
def stack(resource_type: str, properties: dict[str, object]) -> Iterator[pathlib.Path]:
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        resources = {"it": {"type": resource_type, "properties": properties}}
        (folder / "Pulumi.yaml").write_text(json.dumps({"name": "bench", "runtime": "yaml", "resources": resources}))
        subprocess.run(["pulumi", "stack", "init", "bench"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        yield folder
        destroy = ["pulumi", "destroy", "--yes", "--skip-preview", "--remove"]
        subprocess.run(destroy, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def providers_peak_kib(cli: int) -> int:
    """The highest resident size that any provider of this CLI has had so far."""
    peak = 0
    for path in pathlib.Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError, KeyError):
            status = dict(line.split(":", 1) for line in path.read_text().splitlines())
            if int(status["PPid"]) == cli and "pulumi-resource" in status["Name"]:
                peak = max(peak, int(status["VmHWM"].split()[0]))
    return peak


def measure_step(title: str, step: dict[str, object]) -> None:
    # The last step keeps the provider alive until its peak has been read.
    steps = [{"name": "measured", **step}, {"name": "linger", "run": {"command": ["sleep", "1"]}}]
    with stack("ready:incus:Instance", {"image": "busybox", "stopTimeout": "0", "steps": steps}) as folder:
        with (folder / "large").open("wb") as large:
            large.truncate(GIB)
        peak = 0
        with subprocess.Popen(UP, cwd=folder, stdout=subprocess.DEVNULL) as cli:
            while cli.poll() is None:
                peak = max(peak, providers_peak_kib(cli.pid))
                time.sleep(0.2)
        if cli.returncode != 0:
            raise SystemExit(f"{title}: pulumi up failed")
        print(f"provider's peak memory, {title}: {peak / 1024:.0f} MiB")


def measure_ctrl_c() -> None:
    never_ready: dict[str, object] = {"apiVersion": "v1", "kind": "ConfigMap", "readyConditions": [{"type": "Ready"}]}
    seconds = []
    with stack("ready:kubernetes:CustomResource", never_ready) as folder:
        for _ in range(5):
            with subprocess.Popen(UP, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as cli:
                next(line for line in cli.stdout or [] if "waiting for" in line)
                started = time.monotonic()
                cli.send_signal(signal.SIGINT)
                cli.communicate()
                seconds.append(time.monotonic() - started)
    print(f"from Ctrl-C until pulumi has exited, median of 5: {statistics.median(seconds):.2f} s")


print(f"on {os.cpu_count()} cores")
measure_step("pushing a 1 GiB file", {"file": {"path": "/large", "source": {"fn::fileAsset": "large"}}})
measure_step("reading 1 GiB of output", {"run": {"script": f"yes a line of output | head -c {GIB}"}})
measure_ctrl_c()
