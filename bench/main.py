"""Measures the provider beside its peer and the floor, and prints a table. `scripts/bench [PART...]` runs it."""

import os
import resource
import sys

import crowds
import endpoints
import groups
import latency
import machines
import objects
import polls
import rollouts
import streams

PARTS = {
    "one": objects.measure_one,
    "many": objects.measure_many,
    "variants": objects.measure_variants,
    "latency": latency.measure,
    "endpoints": endpoints.measure,
    "polls": polls.measure,
    "waits": crowds.measure_waits,
    "events": crowds.measure_events,
    "groups": groups.measure,
    "rollouts": rollouts.measure,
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
