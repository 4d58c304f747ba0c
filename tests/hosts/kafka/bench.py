"""A partition move beside a producer. Two brokers, a controller and the client share every core."""

import os
import statistics
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from cluster import Cluster, until
from contest import Terms, compare, rates_now

MB = 1_000_000
PARTITION_MB = 5000
PROBE_RECORDS = 1500
WATCHING = "monitors = { reassignment = { enabled = true; observe = true; }; };"
TERMS = Terms(
    "Kafka",
    "bytes/s",
    phase=8,
    rounds=3,
    ladder=(32 * MB, 64 * MB, 128 * MB),
    floor=2 * MB,
    ceiling=1000 * MB,
    factors=(3,),
    policies=("adaptive",),
)
SETTINGS = {
    "replication.quota.window.num": 2,
    "log.segment.delete.delay.ms": 0,
    "log.retention.check.interval.ms": 5000,
}


class Stage:
    def __init__(self, cluster):
        self.cluster = cluster
        self.copy = cluster.brokers[1].folder / "data/moved-0"
        cluster.create("moved", [[1]], record_bytes=MB // 2, records=2 * PARTITION_MB)
        # The brokers must compress these, so that they set the capacity and the client does not.
        cluster.create("load", [[1], [2]], record_bytes=20_000, records=5000, compression="gzip")
        for key in ("segment.bytes", "retention.bytes"):
            cluster.call("alter", type="TOPIC", name="load", key=key, value=str(50 * MB))
        os.sync()

    def feed(self, op, **fields):
        return self.cluster.call(op, topic="load", **fields)

    def phase(self, seconds, rate):
        self.feed("latencies")
        began = time.monotonic()
        if rate:
            self.feed("produce", rate=int(rate))
            time.sleep(seconds)
            self.feed("produce", rate=0)
        else:
            self.feed("fill", records=PROBE_RECORDS)
        elapsed = time.monotonic() - began
        latencies = self.feed("latencies")
        return len(latencies) / elapsed, statistics.quantiles(latencies, n=100)[-1]

    def load(self, seconds, rates):
        return [self.phase(seconds, rate) for rate in rates]

    def busy_for(self, _bound, factor):
        """The signal is a mean, so it gets the same factor over its own level with no move."""
        self.feed("produce", rate=int(rates_now(self, TERMS)[-1]))
        signals = []
        for _ in range(12):
            time.sleep(0.5)
            signals += [b.metric("monitor_signal.reassignment") for b in self.cluster.brokers]
        self.feed("produce", rate=0)
        known = [signal for signal in signals if signal != "NaN"]
        return factor * statistics.quantiles(known, n=4)[-1]

    def copied(self):
        return sum(log.stat().st_size for log in self.copy.glob("*.log"))

    def control(self, operation):
        for broker in self.cluster.brokers:
            broker.invoke(operation, "benchmark")

    @contextmanager
    def job(self, pacing):
        """The move starts paused, so that no row gains from the time before the throttle is set."""
        cluster = self.cluster
        # A monitor that leaves the file forgets what it has learned.
        cluster.load("monitors = { other = {}; };")
        cluster.load(
            f'plugin = "{pacing.plugin}"; monitors = {{ reassignment = {{ {pacing.keys} }}; }};'
        )
        self.control("pause")
        cluster.call("move", topic="moved", to=[1, 2])
        until(lambda: all(broker.rates() for broker in cluster.brokers))
        self.control("resume")
        yield self.copied
        if self.copied() >= PARTITION_MB * MB:
            print(f"A run of {pacing.label} ran out of bytes, so its rate is too low.")
        # Kafka refuses to cancel a move that has finished. That one is moved back.
        with suppress(AssertionError):
            cluster.call("move", topic="moved")
        cluster.call("move", topic="moved", to=[1])
        until(lambda: not self.copy.exists())
        os.sync()


def main():
    os.umask(0o022)
    options = ["-Dtidegate.interval.ms=500"]
    with (
        tempfile.TemporaryDirectory(prefix="tidegate-kafka-") as folder,
        Cluster(Path(folder), 2, WATCHING, SETTINGS, options) as cluster,
    ):
        stage = Stage(cluster)
        compare(stage, TERMS)
        assert stage.feed("counts")["failures"] == []


if __name__ == "__main__":
    main()
