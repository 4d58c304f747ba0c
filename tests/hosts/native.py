"""What the PostgreSQL and Redis benchmarks share: the client in load/, a shim's idle cost, `main`.

PARTS in the environment chooses some of a benchmark's parts.
"""

import os
import statistics
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from driver import BUILD
from pacing_comparison import chosen_by, measure_capacity

QUOTA_CORES = 0.5
# An application's pool. The server sees only this many of the requests that a stall holds up.
POOL = 8
# The on-off rule works in chunks of this size, and waits this many seconds after a high reading.
CHUNK = 1000
WAIT = 0.1
IDLE_POOL = 50
IDLE_PAIRS = 40
IDLE_SECONDS = 0.2


@contextmanager
def on_core(place):
    """What starts in this block keeps to one core."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cores[place % len(cores)]})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@contextmanager
def load_client(host, address, kind="read", pool=POOL, bound=0):
    """Starts a program of load/, and gives a stage's `load`."""
    command = [BUILD / f"bin/{host}_load", *map(str, (address, kind, pool, bound))]

    def load(seconds, rate):
        print(seconds, rate, file=client.stdin, flush=True)
        counts = [int(word) for word in client.stdout.readline().split()]
        assert counts, "the client failed"
        return counts

    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as client:
        # New connections are slow: their caches are empty and their pages unmapped.
        load(1, 0)
        yield load


def idle_cost(host, servers, address_of):
    """`servers` are two contexts: a stock server, and one with the shim. Each gets the first core.

    One-row reads make the most requests, and so the most work for the shim.
    """
    with ExitStack() as stack:
        with on_core(0):
            addresses = [address_of(stack.enter_context(server)) for server in servers]
        with on_core(1):
            clients = [load_client(host, address, "row", IDLE_POOL) for address in addresses]
            loads = [stack.enter_context(client) for client in clients]
        pairs = [
            [measure_capacity(load, IDLE_SECONDS) for load in loads] for _ in range(IDLE_PAIRS)
        ]
    low, middle, high = statistics.quantiles((shim / stock for stock, shim in pairs), n=4)
    print(
        f"\nWith no job, the shim keeps {middle:.3f} (quartiles {low:.2f} to {high:.2f}) of a stock"
        f" server's {statistics.median(stock for stock, _ in pairs):,.0f} requests/s."
    )
    return True


def main(installation, **parts):
    """Each part takes what the context `installation` gives, and says whether it passed."""
    chosen = chosen_by("PARTS", parts)
    with installation as installed:
        passes = [part(installed) for name, part in parts.items() if name in chosen]
    sys.exit(0 if all(passes) else 1)
