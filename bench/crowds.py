"""What long waits cost the provider as their number, their objects and their events grow."""

import time

from cluster import API_VERSION, Cluster, named_widget
from plugin import started_plugin
from stack import Json, Usage
from table import against_limit

WAIT = "ready:kubernetes:Wait"
# For ten times the work.
MOST_GROWTH = 12


def wait_for(selection: Json) -> tuple[str, str, Json]:
    inputs = {"apiVersion": API_VERSION, "kind": "Widget", "readyConditions": [{"type": "Ready"}]}
    return WAIT, "wait", inputs | selection


def wait_at_once(count: int, seconds: int) -> tuple[Usage, int]:
    """Also gives the most connections that were open while all were waiting."""
    with started_plugin() as plugin:
        released_at, cluster, connections = time.monotonic() + seconds, Cluster(), list[int]()
        creates = [plugin.create(*named_widget(f"w{n}")) for n in range(count)]
        plugin.until_waiting(count)
        while not connections or time.monotonic() < released_at:
            connections.append(plugin.connections_to(cluster.connection.port))
            time.sleep(0.5)
        for n in range(count):
            cluster.release(f"w{n}")
        for create in creates:
            create.result()
        usage = Usage(seconds, plugin.cpu_seconds(), plugin.peak_mib())
    Cluster().clear()
    return usage, max(connections)


def select(count: int) -> Usage:
    """The objects turn ready one by one. The time is that from the last one's request until Create returns."""
    cluster = Cluster()
    for n in range(count):
        cluster.add(f"w{n}")
    with started_plugin() as plugin:
        create = plugin.create(*wait_for({"labelSelector": "measured"}))
        plugin.until_waiting(1)
        for n in range(count):
            last_written = time.time()
            cluster.release(f"w{n}")
        usage = Usage(create.result() - last_written, plugin.cpu_seconds(), plugin.peak_mib())
    cluster.clear()
    return usage


def follow(changes: int, spec: Json = None, pause: float = 0) -> tuple[Usage, float]:
    """One object changes at most once in each `pause`, and is then ready. Also gives how long the changes took."""
    cluster = Cluster()
    cluster.add("w", spec)
    with started_plugin() as plugin:
        create = plugin.create(*wait_for({"name": "w"}))
        plugin.until_waiting(1)
        started, cpu_before = time.time(), plugin.cpu_seconds()
        for n in range(changes):
            time.sleep(max(0, started + n * pause - time.time()))
            cluster.write_status("w", {"step": n})
        last_written = time.time()
        cluster.release("w")
        usage = Usage(create.result() - last_written, plugin.cpu_seconds() - cpu_before, plugin.peak_mib())
    cluster.clear()
    return usage, last_written - started


def measure_waits() -> None:
    few, many = (wait_at_once(count, 20)[0] for count in (200, 2000))
    against_limit("growth of CPU, 200 to 2,000 waits", "×", many.cpu_seconds / few.cpu_seconds, MOST_GROWTH)
    against_limit("growth of memory, 200 to 2,000 waits", "×", many.peak_mib / few.peak_mib, MOST_GROWTH)
    usage, connections = wait_at_once(500, 60)
    against_limit("500 waits of a minute, connections", "", connections, 10)
    against_limit("500 waits of a minute, provider's CPU", "s", usage.cpu_seconds, None)
    against_limit("500 waits of a minute, provider's peak memory", "MiB", usage.peak_mib, None)


def measure_events() -> None:
    few, many = select(300), select(3000)
    against_limit("a selector over 3,000 objects, provider's CPU", "s", many.cpu_seconds, None)
    against_limit("the same, last status written → Create returns", "ms", many.seconds * 1000, None)
    against_limit("growth of CPU, 300 to 3,000 selected objects", "×", many.cpu_seconds / few.cpu_seconds, MOST_GROWTH)
    few, many = follow(300)[0], follow(3000)[0]
    against_limit("growth of CPU, 300 to 3,000 events", "×", many.cpu_seconds / few.cpu_seconds, MOST_GROWTH)
    changes = 250
    large, seconds = follow(changes, {"text": "x" * 1_000_000}, pause=1 / 50)
    work = f"a 1 MB object that changes {changes / seconds:.0f} times a second"
    against_limit(f"{work}, share of a core", "%", 100 * large.cpu_seconds / seconds, None)
    against_limit("the same, provider's peak memory", "MiB", large.peak_mib, 50)
    against_limit("the same, status written → Create returns", "ms", large.seconds * 1000, None)
