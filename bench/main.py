"""Measures the provider beside its peer and the floor, and prints a table. `scripts/bench [PART...]` runs it."""

import os
import resource
import sys

import latency
import machines
import objects
import streams

PARTS = {
    "objects": objects.measure,
    "latency": latency.measure,
    "growth": objects.measure_growth,
    "incus": machines.measure_incus,
    "libvirt": machines.measure_libvirt,
    "streams": streams.measure,
}

chosen = sys.argv[1:] or list(PARTS)
if not set(chosen) <= set(PARTS):
    raise SystemExit(f"the parts are {', '.join(PARTS)}")
# The usual soft limit, for all that is started from here.
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
print(f"On {os.cpu_count()} cores.\n\n| Work | Floor | Peer | Ours | Ratio | Target | |\n|---|---|---|---|---|---|---|")
for part in chosen:
    PARTS[part]()
