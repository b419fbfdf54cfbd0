"""`pulumi up` of Kubernetes objects that are ready as soon as they appear."""

import functools
import json
import statistics
import time

from cluster import API_VERSION, Cluster, named_widget, widget, widgets
from plugin import started_plugin
from stack import ROUNDS, Usage, finish, stack_of
from table import against_limit, against_peer, of_floor

CONTENDERS = ["floor", "peer", "ours"]
# Shows what the engine takes to store outputs like ours, whatever the provider does.
LADEN_FLOOR = "floor with our outputs"
# A wait asks for Warning events as time goes by, so few and many must last equally long to be compared.
WAIT_SECONDS = 40


@functools.cache
def our_outputs() -> str:
    with stack_of([widget("ours", "w", "Ready")]) as stack:
        stack.up()
        state = json.loads(finish(stack.start("stack", "export")))
    Cluster().clear()
    return json.dumps(state["deployment"]["resources"][-1]["outputs"])


def run(contender: str, count: int, checkpoints: bool = True) -> tuple[Usage, int]:
    """Also gives the number of requests."""
    with stack_of([widget(contender, f"w{n}", "Ready") for n in range(count)]) as stack:
        if contender == LADEN_FLOOR:
            stack.environment["FLOOR_OUTPUTS"] = our_outputs()
        stack.environment["PULUMI_SKIP_CHECKPOINTS"] = str(not checkpoints).lower()
        cluster = Cluster()
        before = cluster.requests()
        usage = stack.up()
    cluster = Cluster()
    requests = cluster.requests() - before
    cluster.clear()
    return usage, requests


def median(usages: list[Usage]) -> Usage:
    return Usage(*(statistics.median(vars(usage)[field] for usage in usages) for field in vars(usages[0])))


def compare(work: str, count: int, time_target: float, memory_target: float) -> None:
    contenders = CONTENDERS + [LADEN_FLOOR] * (count > 1)
    rounds = [[run(contender, count) for contender in contenders] for _ in range(ROUNDS)]
    floor, peer, ours, *laden = (median([usage for usage, _ in runs]) for runs in zip(*rounds, strict=True))
    against_peer(f"`up`, {work}", "s", ours.seconds, peer.seconds, time_target, floor.seconds)
    for usage in laden:
        of_floor("the same, with a floor that returns our outputs", "s", usage.seconds)
    against_peer(f"provider's peak memory, {work}", "MiB", ours.peak_mib, peer.peak_mib, memory_target, floor.peak_mib)
    if count > 1:
        against_peer(f"provider's CPU, {work}", "s", ours.cpu_seconds, peer.cpu_seconds, 0.5, floor.cpu_seconds)
        _, peers, own, _ = (statistics.median(requests for _, requests in runs) for runs in zip(*rounds, strict=True))
        against_limit(f"API requests, {work}", "", own, 3 * count, peers)


def compare_without_checkpoints() -> None:
    """The engine's file store writes the whole state twice for each resource."""
    rounds = [[run(contender, 200, checkpoints=False)[0] for contender in CONTENDERS] for _ in range(ROUNDS)]
    floor, peer, ours = (median(list(usages)).seconds for usages in zip(*rounds, strict=True))
    against_peer("`up`, 200 at once, with `PULUMI_SKIP_CHECKPOINTS`", "s", ours, peer, 0.75, floor)


def measure_mapped_code() -> None:
    with started_plugin() as plugin:
        plugin.create(*named_widget("w", "Ready")).result()
        against_limit("of that, mapped from the binary and libc", "MiB", plugin.memory_mib("RssFile"), None)
    Cluster().clear()


def measure() -> None:
    # So that no first run pays for reading the binaries.
    for contender in CONTENDERS:
        run(contender, 1)
    compare("one object", 1, 0.7, 0.1)
    measure_mapped_code()
    compare("200 at once", 200, 0.75, 0.2)
    compare_without_checkpoints()
    cluster, spec = Cluster(), {f"key{n}": "some text of an object" for n in range(20)}
    for n in range(5000):
        unrelated = {"apiVersion": API_VERSION, "kind": "Widget", "metadata": {"name": f"other{n}"}, "spec": spec}
        cluster.ask("POST", widgets(), unrelated)
    compare("one among 5,000 of its kind", 1, 0.45, 0.05)
    Cluster().ask("DELETE", widgets())


def wait_at_once(count: int) -> Usage:
    with started_plugin() as plugin:
        released_at = time.monotonic() + WAIT_SECONDS
        creates = [plugin.create(*named_widget(f"w{n}", "Released")) for n in range(count)]
        plugin.until_waiting(count)
        time.sleep(max(0, released_at - time.monotonic()))
        cluster = Cluster()
        for n in range(count):
            cluster.release(f"w{n}")
        for create in creates:
            create.result()
        usage = Usage(0, plugin.cpu_seconds(), plugin.peak_mib())
    Cluster().clear()
    return usage


def measure_growth() -> None:
    # With checkpoints, 2,000 would take the engine many minutes.
    through_cli = [run("ours", count, checkpoints=False)[0] for count in (200, 2000)]
    for work, (few, many) in [("objects", through_cli), ("waits at once", [wait_at_once(200), wait_at_once(2000)])]:
        against_limit(f"growth of CPU, 200 to 2,000 {work}", "×", many.cpu_seconds / few.cpu_seconds, 10)
        against_limit(f"growth of memory, 200 to 2,000 {work}", "×", many.peak_mib / few.peak_mib, 10)
