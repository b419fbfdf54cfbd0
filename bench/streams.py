"""The provider's memory while it streams, and how soon Ctrl-C ends a wait."""

import signal
import statistics
import tempfile
import time

from cluster import Cluster, widget
from machines import INSTANCE, instance, remove_instances
from plugin import started_plugin
from stack import Json, stack_of
from table import against_limit

GIB = 1 << 30
# How Pulumi's protocol marks an asset.
ASSET = {"4dabf18193072939515e22adb298388d": "c44067f5952c0a294b673a41bacd8c17"}


def measure_step(work: str, step: Json) -> None:
    with started_plugin() as plugin:
        plugin.create(INSTANCE, "box", instance("box") | {"steps": [{"name": "measured"} | step]}).result()
        against_limit(f"provider's peak memory, {work}", "MiB", plugin.peak_mib(), 50)
    remove_instances()


def measure() -> None:
    with tempfile.NamedTemporaryFile() as large:
        large.truncate(GIB)
        measure_step("pushing a 1 GiB file", {"file": {"path": "/large", "source": ASSET | {"path": large.name}}})
    measure_step("reading 1 GiB of output", {"run": {"script": f"yes a line of output | head -c {GIB}"}})

    seconds = []
    with stack_of([widget("ours", "w")]) as stack:
        for _ in range(5):
            up = stack.start_up()
            next(line for line in up.stdout or [] if "waiting for" in line)
            started = time.monotonic()
            up.send_signal(signal.SIGINT)
            up.communicate()
            seconds.append(time.monotonic() - started)
    Cluster().clear()
    against_limit("Ctrl-C in a wait → `pulumi` has exited", "s", statistics.median(seconds), 2)
