"""Time to decommission a node under alternating load: `adaptive` against fixed limits."""

import statistics
import tempfile
import time
from pathlib import Path

from hadoop import VERSIONS, Cluster, paced

BLOCKS = 2500
STOCK = 10000
FIXED = (100, 200, 400, STOCK)
FLOOR = 50
PHASE = 5
SHARES = (0.7, 0.1)
# The latency bound, and adaptive's `busy`, are this many times their level with no decommission.
TOLERANCE = 2
RUN_AT_MOST = 35
START_NOTHING_AFTER = 190


def capacity_of(cluster):
    """The first pass warms both JVMs."""
    for seconds in (4, 3):
        cluster.ask("load 0")
        time.sleep(seconds)
        calls, _ = cluster.rest()
    return calls / seconds


def alternate(cluster, capacity, is_done):
    """Gives the seconds until `is_done(seconds)`, and the client's p99 meanwhile."""
    started = time.monotonic()
    while not is_done(seconds := time.monotonic() - started):
        cluster.ask(f"load {capacity * SHARES[int(seconds / PHASE) % 2]}")
        time.sleep(0.25)
    return seconds, cluster.rest()[1]


def baseline(cluster, capacity):
    """With no decommission: the client's p99, and the mean queue time of the heavy phase."""
    queue_times = []

    def is_done(seconds):
        if 2 < seconds < PHASE:
            queue_times.append(cluster.status()["monitors"]["decommission"]["signal"])
        return seconds > 2 * PHASE

    return alternate(cluster, capacity, is_done)[1], statistics.median(queue_times)


def fixed(limit):
    return paced(f"enabled = true; min_limit = {limit}; max_limit = {limit};")


def decommission(cluster, capacity, file):
    cluster.recommission()
    # A swap keeps the limit, so adaptive would start from the last rival's.
    cluster.reload(fixed(FLOOR))
    cluster.reload(file)
    cluster.exclude(cluster.leaver)
    return alternate(cluster, capacity, lambda seconds: seconds > RUN_AT_MOST or cluster.has_left())


def best_fixed(results, bound):
    within = [name for name in results if name != "adaptive" and keeps(results[name], bound)]
    return min(within, key=lambda name: seconds_of(results[name]), default=None)


def keeps(runs, bound):
    return statistics.median(p99 for _, p99 in runs) <= bound


def seconds_of(runs):
    return statistics.median(seconds for seconds, _ in runs)


def report(results, bound):
    print("| limit | seconds to finish, each run | p99 in ms, each run | keeps the bound |")
    print("|---|---|---|---|")
    for name, runs in results.items():
        times = ", ".join(
            f"{s:.1f}" if s <= RUN_AT_MOST else f"over {RUN_AT_MOST}" for s, _ in runs
        )
        p99s = ", ".join(f"{p99:.1f}" for _, p99 in runs)
        print(f"| {name} | {times} | {p99s} | {'yes' if keeps(runs, bound) else 'no'} |")
    best = best_fixed(results, bound)
    if not best or not keeps(results["adaptive"], bound):
        print(f"\nNo ratio: {'adaptive' if best else 'every fixed limit'} passed the bound.")
    elif max(seconds_of(results[name]) for name in (best, "adaptive")) > RUN_AT_MOST:
        print("\nNo ratio: a run did not finish.")
    else:
        ratio = seconds_of(results[best]) / seconds_of(results["adaptive"])
        print(f"\nadaptive is {ratio:.2f} times as fast as the best within the bound, {best}.")


def compare(cluster):
    started = time.monotonic()
    cluster.write(paced("enabled = true; observe = true;"))
    cluster.start(BLOCKS)
    capacity = capacity_of(cluster)
    p99, queue_time = baseline(cluster, capacity)
    bound, busy = TOLERANCE * p99, TOLERANCE * queue_time
    print(
        f"Hadoop {VERSIONS[-1]}, {BLOCKS} blocks. Listings at 70% and 10% of {capacity:.0f}"
        f" a second, in {PHASE} s phases.\nWith no decommission the p99 is {p99:.1f} ms, so the"
        f" bound is {bound:.1f} ms; busy is {busy:.2f} ms.\n"
    )
    adaptive = paced(f"enabled = true; min_limit = {FLOOR}; busy = {busy:f};", "adaptive")
    files = {"adaptive": adaptive} | {f"fixed {limit}": fixed(limit) for limit in FIXED}
    results = {}

    def run(name):
        if time.monotonic() - started < START_NOTHING_AFTER:
            results.setdefault(name, []).append(decommission(cluster, capacity, files[name]))

    for name in files:
        run(name)
    for _ in range(2):
        run("adaptive")
        run(best_fixed(results, bound) or f"fixed {FIXED[0]}")
    report(results, bound)


def main():
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(Path(folder), VERSIONS[-1], STOCK)
        try:
            compare(cluster)
        finally:
            cluster.stop()


if __name__ == "__main__":
    main()
