"""A partition move beside an alternating producer load. `./run bench kafka` runs it."""

import itertools
import os
import statistics
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cluster import Cluster, until

MB = 1_000_000
PARTITION_MB = 1500
CAPACITY_RECORDS = 10_000
SHARES = (0.1, 0.7)
PHASE_SECONDS = 3
PHASES = 4
REPEATS = int(os.environ.get("KAFKA_REPEATS", 2))
FIXED_MB = (8, 24, 72)
CEILING = 1000 * MB
# The bound is this many times the p99 at the higher load with no move, measured before the runs.
# `busy` is as many times the brokers' signal then.
BOUND_FACTOR = 2
SETTINGS = {"replication.quota.window.num": 2, "log.segment.delete.delay.ms": 0}


@dataclass
class Run:
    seconds_to_finish: float
    p99: float


def conf(floor, ceiling, busy=50):
    keys = f"enabled = true; busy = {busy:.3f}; min_limit = {floor}; max_limit = {ceiling};"
    return f'plugin = "adaptive"; monitors = {{ reassignment = {{ {keys} }}; }};'


def p99(latencies):
    return statistics.quantiles(latencies, n=100)[-1]


class Bench:
    def __init__(self, cluster):
        self.cluster = cluster
        cluster.create("moved", [[1]], record_bytes=MB // 2, records=2 * PARTITION_MB)
        # The brokers must compress these, so that they set the capacity and the client does not.
        cluster.create("load", [[1], [2]], record_bytes=20_000, records=3000, compression="gzip")
        os.sync()
        started = time.monotonic()
        self.load("fill", records=CAPACITY_RECORDS)
        self.capacity = CAPACITY_RECORDS / (time.monotonic() - started)

    def load(self, op, **fields):
        return self.cluster.call(op, topic="load", **fields)

    def calibrate(self):
        """The p99 and the brokers' usual signal at the higher load, with no move."""
        self.load("latencies")
        self.load("produce", rate=int(self.capacity * max(SHARES)))
        signals, tails = [], []
        for _ in range(3):
            for _ in range(2 * PHASE_SECONDS):
                time.sleep(0.5)
                signals += [b.metric("monitor_signal.reassignment") for b in self.cluster.brokers]
            tails.append(p99(self.load("latencies")))
        self.load("produce", rate=0)
        self.load("latencies")
        known = [signal for signal in signals if signal != "NaN"]
        return statistics.median(tails), statistics.median(known)

    def copied(self):
        logs = (self.cluster.brokers[1].folder / "data/moved-0").glob("*.log")
        return sum(log.stat().st_size for log in logs)

    def control(self, operation):
        for broker in self.cluster.brokers:
            broker.invoke(operation, "benchmark")

    def run(self, text):
        """The move starts paused, so that no row gains from the time before the throttle is set."""
        self.cluster.load(text)
        self.control("pause")
        self.cluster.call("move", topic="moved", to=[1, 2])
        until(lambda: all(broker.rates() for broker in self.cluster.brokers))
        self.control("resume")
        before, started = self.copied(), time.monotonic()
        phases = []
        for share in itertools.islice(itertools.cycle(SHARES), PHASES):
            self.load("produce", rate=int(self.capacity * share))
            deadline = time.monotonic() + PHASE_SECONDS
            while time.monotonic() < deadline:
                time.sleep(0.05)
                if self.copied() < PARTITION_MB * MB:
                    rate = (self.copied() - before) / (time.monotonic() - started)
            phases.append(self.load("latencies"))
        self.load("produce", rate=0)
        self.load("latencies")
        # Kafka refuses to cancel a move that has finished. That one is moved back.
        with suppress(AssertionError):
            self.cluster.call("move", topic="moved")
        self.cluster.call("move", topic="moved", to=[1])
        until(lambda: not (self.cluster.brokers[1].folder / "data/moved-0").exists())
        worst = max(p99(list(itertools.chain(*phases[first::2]))) for first in range(2))
        return Run(PARTITION_MB * MB / max(rate, 1), worst)


def spread(values):
    return f"{statistics.median(values):.0f} ({min(values):.0f} to {max(values):.0f})"


def report(runs, bound):
    def median(name, field):
        return statistics.median(getattr(run, field) for run in runs[name])

    print("| throttle | seconds to finish, at the pace seen | p99 in ms | keeps the bound |")
    print("|---|---|---|---|")
    kept = [name for name in runs if median(name, "p99") <= bound]
    for name, each in runs.items():
        seconds, tails = [run.seconds_to_finish for run in each], [run.p99 for run in each]
        print(
            f"| {name} | {spread(seconds)} | {spread(tails)} | {'yes' if name in kept else 'no'} |"
        )
    rivals = [median(name, "seconds_to_finish") for name in kept if name != "`adaptive`"]
    if rivals and "`adaptive`" in kept:
        gain = min(rivals) / median("`adaptive`", "seconds_to_finish")
        print(f"\n`adaptive` is {gain:.2f} times as fast as the best fixed throttle in the bound.")
    else:
        print("\nNo ratio: that needs `adaptive` and a fixed throttle both within the bound.")


def main():
    os.umask(0o022)
    options = ["-Dtidegate.interval.ms=250"]
    with (
        tempfile.TemporaryDirectory(prefix="tidegate-kafka-") as folder,
        Cluster(Path(folder), 2, conf(MB, MB), SETTINGS, options) as cluster,
    ):
        bench = Bench(cluster)
        bound, busy = (BOUND_FACTOR * level for level in bench.calibrate())
        print(f"Capacity {bench.capacity:.0f} records/s; bound {bound:.0f} ms; busy {busy:.1f}.\n")
        rows = {f"fixed {rate} MB/s": conf(rate * MB, rate * MB) for rate in FIXED_MB}
        rows["unthrottled"] = conf(CEILING, CEILING)
        rows["`adaptive`"] = conf(min(FIXED_MB) * MB, CEILING, busy)
        runs = {name: [] for name in rows}
        for _, name in itertools.product(range(REPEATS), rows):
            runs[name].append(bench.run(rows[name]))
        assert bench.load("counts")["failures"] == []
        report(runs, bound)


if __name__ == "__main__":
    main()
