"""Incus and libvirt, against the servers' own tools."""

import concurrent.futures
import contextlib
import os
import statistics
import subprocess
import time
from collections.abc import Iterator

from plugin import started_plugin
from stack import ROUNDS, Json, stack_of
from table import against_limit, against_peer

INSTANCE = "ready:incus:Instance"
SAMPLES = 10
IDLE_WAITS = 100
IDLE_SECONDS = 20
ADD_ADDRESS = "echo 0 >/proc/sys/net/ipv6/conf/eth0/accept_dad; ip address add 2001:db8::1/64 dev eth0"
SIGNAL_READY = """curl -s --unix-socket /dev/incus/sock -X PATCH -d '{"state":"Ready"}' http://incus/1.0"""


def run(*command: str) -> str:
    return subprocess.run(command, check=True, stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout


def remove_instances() -> None:
    run("incus", "stop", "--all", "--force")
    run("incus", "delete", *run("incus", "list", "--format=csv", "--columns=n").split())


def instance(name: str, *conditions: Json) -> Json:
    return {"name": name, "image": "busybox", "readyConditions": list(conditions)}


@contextlib.contextmanager
def running(*command: str) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def ready_seen_by_monitor(monitor: subprocess.Popen[str]) -> float:
    next(line for line in monitor.stdout or [] if "instance-ready" in line)
    return time.time()


def add_address(name: str, after_seconds: float) -> float:
    """Gives the time just before. The shell is started ahead, so that `incus exec` is not measured."""
    with running("incus", "exec", name, "--", "sh") as shell:
        time.sleep(after_seconds)
        asked = time.time()
        shell.communicate(ADD_ADDRESS)
    return asked


def measure_signals() -> None:
    after_monitor, after_address = [], []
    with (
        started_plugin() as plugin,
        concurrent.futures.ThreadPoolExecutor() as pool,
        running("incus", "monitor", "--type=lifecycle", "--format=json") as monitor,
    ):
        for n in range(SAMPLES):
            create = plugin.create(INSTANCE, f"r{n}", instance(f"r{n}", {"type": "Ready"}))
            plugin.until_waiting(2 * n + 1)
            time.sleep(1)
            seen = pool.submit(ready_seen_by_monitor, monitor)
            run("incus", "exec", f"r{n}", "--", "sh", "-c", SIGNAL_READY)
            after_monitor.append(create.result() - seen.result())

            create = plugin.create(INSTANCE, f"a{n}", instance(f"a{n}", {"type": "IPv6"}))
            plugin.until_waiting(2 * n + 2)
            # Each at another point between two of the provider's reads.
            added = add_address(f"a{n}", 1 + 0.25 * n / SAMPLES)
            after_address.append(create.result(timeout=30) - added)
    remove_instances()
    work = "Incus: `incus monitor` sees Ready → Create returns"
    against_limit(work, "ms", statistics.median(after_monitor) * 1000, 40)
    against_limit(f"Incus: address added → Create returns, worst of {SAMPLES}", "ms", max(after_address) * 1000, 250)


def launch_in_parallel(count: int) -> float:
    started = time.perf_counter()
    with concurrent.futures.ThreadPoolExecutor(count) as pool:
        list(pool.map(lambda n: run("incus", "launch", "busybox", f"i{n}"), range(count)))
    return time.perf_counter() - started


def up(token: str, count: int) -> float:
    with stack_of([(f"i{n}", token, {"image": "busybox"}, False) for n in range(count)]) as stack:
        return stack.up().seconds


def measure_launches(count: int) -> None:
    floors, peers, own = [], [], []
    for _ in range(ROUNDS):
        floors.append(up("floor:index:Nothing", count))
        peers.append(launch_in_parallel(count))
        remove_instances()
        own.append(up(INSTANCE, count))
        remove_instances()
    floor, peer, ours = map(statistics.median, (floors, peers, own))
    against_peer(
        f"Incus: {count} instances, above the floor (peer: `incus launch`)", "s", ours - floor, peer, 1.2, floor
    )


def measure_idle(server: str, token: str, inputs: Json) -> None:
    with started_plugin() as plugin:
        own_sockets = plugin.unix_sockets()
        for n in range(IDLE_WAITS):
            plugin.create(token, f"idle{n}", inputs | {"name": f"idle{n}"})
            plugin.until_waiting(n - 1)
        plugin.until_waiting(IDLE_WAITS)
        time.sleep(2)
        before = plugin.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        share = (plugin.cpu_seconds() - before) / IDLE_SECONDS
        against_limit(f"{server}: {IDLE_WAITS} idle waits, connections", "", plugin.unix_sockets() - own_sockets, 1)
        against_limit(f"{server}: {IDLE_WAITS} idle waits, share of a core", "%", share * 100, 1)


def measure_incus() -> None:
    measure_signals()
    measure_launches(20)
    measure_idle("Incus", INSTANCE, instance("", {"type": "Ready"}))
    remove_instances()


def measure_libvirt() -> None:
    after_lease = []
    with started_plugin() as plugin:
        network = {"name": "bench", "bridge": "bench", "mode": "isolated", "addresses": ["203.0.113.0/24"]}
        plugin.create("ready:libvirt:Network", "bench", network).result()
        for n in range(SAMPLES):
            # It has no disk, and takes its lease through the boot ROM.
            domain = {"name": f"d{n}", "type": "qemu", "memoryMib": 64, "boot": ["network"]}
            domain |= {"nics": [{"network": "bench"}], "readyConditions": [{"type": "IPv4"}]}
            returned = plugin.create("ready:libvirt:Domain", f"d{n}", domain).result()
            after_lease.append(returned - os.stat("/var/lib/libvirt/dnsmasq/bench.status").st_mtime)
            run("virsh", "destroy", f"d{n}")
    against_limit(f"libvirt: lease written → Create returns, worst of {SAMPLES}", "ms", max(after_lease) * 1000, 250)
    measure_idle("libvirt", "ready:libvirt:Network", {"mode": "isolated", "readyConditions": [{"status": "Inactive"}]})
