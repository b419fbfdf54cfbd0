"""From the request that writes a status until whoever waits for it goes on."""

import concurrent.futures
import statistics
import subprocess
import time

from cluster import Cluster, named_widget, widget
from plugin import started_plugin
from stack import ROUNDS, finish, stack_of
from table import against_peer

SAMPLES = 10
# For a watch to be opened, and the machine to fall quiet.
SETTLE_SECONDS = 0.6


def until_dependent(contender: str) -> list[float]:
    """Each object of a chain is made when the one before it is released."""
    chain = [widget(contender, f"w{n}", follows_last=True) for n in range(SAMPLES + 1)]
    cluster, additions, seconds = Cluster(), Cluster().additions(), []
    with stack_of(chain) as stack:
        up, name = stack.start_up(), next(additions)
        for _ in range(SAMPLES):
            time.sleep(SETTLE_SECONDS)
            started = time.time()
            cluster.release(name)
            name = next(additions)
            seconds.append(time.time() - started)
        cluster.release(name)
        finish(up)
    cluster.clear()
    return seconds


def until_released(cluster: Cluster, name: str, ended: concurrent.futures.Future[float]) -> float:
    time.sleep(SETTLE_SECONDS)
    started = time.time()
    cluster.release(name)
    return ended.result() - started


def kubectl_wait(name: str) -> float:
    subprocess.run(["kubectl", "wait", "--for=condition=Ready", f"widget/{name}"], check=True, capture_output=True)
    return time.time()


def measure() -> None:
    peer: list[float] = []
    ours: list[float] = []
    for _ in range(ROUNDS):
        peer += until_dependent("peer")
        ours += until_dependent("ours")
    against_peer("status written → dependent created", "ms", milliseconds(ours), milliseconds(peer), 1.1)

    cluster, kubectl, ours = Cluster(), [], []
    with started_plugin() as plugin, concurrent.futures.ThreadPoolExecutor() as pool:
        for n in range(ROUNDS * SAMPLES):
            token, name, inputs = named_widget(f"w{n}")
            ours.append(until_released(cluster, name, plugin.create(token, name, inputs)))
            cluster.add(f"k{n}")
            kubectl.append(until_released(cluster, f"k{n}", pool.submit(kubectl_wait, f"k{n}")))
    cluster.clear()
    work = "status written → Create returns (peer: `kubectl wait`)"
    against_peer(work, "ms", milliseconds(ours), milliseconds(kubectl), 1)


def milliseconds(seconds: list[float]) -> float:
    return statistics.median(seconds) * 1000
