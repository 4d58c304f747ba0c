"""A partition moves between two brokers that each have a third of a core, beside a producer."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from cluster import Cluster, until
from monitored import FORGETTING, IN_MEMORY, on_off_keys, tick_rows
from pacing_comparison import Terms, compare, repeating
from quota import cpu_quota

MB = 1_000_000
PARTITION_MB = 12_000
CORES = 1 / 3
WARM_UP_SECONDS = 8
RECYCLE_SECONDS = 0.5
RECORD_BYTES = 70_000
TERMS = Terms(
    "Kafka",
    "bytes/s",
    bound=25,
    tick=0.5,
    floor=MB,
    ceiling=1000 * MB,
    thresholds=(10, 20),
    rival_share=0.5,
)
SETTINGS = {
    # As docs/kafka.md advises for fast ticks.
    "replication.quota.window.num": 1,
    "replica.fetch.wait.max.ms": 20,
    "replica.fetch.backoff.ms": 20,
    # In small fetches a move is short of processor time, which has a quota, and not of the disk.
    "replica.fetch.max.bytes": 16 << 10,
    # Kafka also polls for logs to delete at this interval. At 0, that takes an eighth of the quota.
    "log.segment.delete.delay.ms": 500,
    # Rolling a segment takes several periods' quota, however slow the move is.
    "log.segment.bytes": 2**31 - 1,
}


class Stage:
    def __init__(self, cluster):
        self.cluster = cluster
        self.copy = cluster.brokers[1].folder / "data/moved-0"
        cluster.create("moved", [[1]], RECORD_BYTES, PARTITION_MB * MB // RECORD_BYTES)
        # With no batches, a record costs the same at any rate.
        cluster.create("costly", [[1], [2]], record_bytes=1000, batch_bytes=0)
        # The JVMs compile both paths before any quota holds.
        with self.job("enabled = false;"):
            self.load(WARM_UP_SECONDS, 0)

    def feed(self, op, **fields):
        return self.cluster.call(op, topic="costly", **fields)

    def load(self, seconds, rate):
        if rate:
            self.feed("produce", rate=round(rate))
            time.sleep(seconds)
            self.feed("produce", rate=0)
        else:
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                self.feed("fill", records=500)
        latencies = self.feed("latencies")
        return len(latencies), sum(latency > TERMS.bound for latency in latencies)

    def copied(self):
        return sum(log.stat().st_size for log in self.copy.glob("*.log"))

    def recycle_copy(self):
        """Frees the memory of what has been copied, which nothing reads again.

        In a virtual machine, writing to memory that has not been used lately can cost eight times
        as much. Only the contender that copies the most would pay that.
        """
        time.sleep(RECYCLE_SECONDS)
        for log in self.copy.glob("*.log"):
            if (length := log.stat().st_size - MB) > 0:
                subprocess.run(["fallocate", "--punch-hole", f"--length={length}", log], check=True)

    def control(self, operation):
        for broker in self.cluster.brokers:
            broker.invoke(operation, "benchmark")

    @contextmanager
    def job(self, keys, plugin="adaptive"):
        """The move starts paused, so that no row gains from the time before the throttle is set."""
        cluster = self.cluster
        cluster.load(FORGETTING)
        cluster.load(f'plugin = "{plugin}"; monitors = {{ reassignment = {{ {keys} }}; }};')
        self.control("pause")
        cluster.call("move", topic="moved", to=[1, 2])
        until(lambda: all(broker.rates() for broker in cluster.brokers))
        self.control("resume")
        with repeating(self.recycle_copy):
            yield self.copied
        assert self.copied() < PARTITION_MB * MB, "the move ran out of bytes: raise PARTITION_MB"
        cluster.call("move", topic="moved")
        until(lambda: not any(broker.rates() for broker in cluster.brokers))
        until(lambda: not any(self.copy.parent.glob(f"{self.copy.name}*")))

    def on_off(self, threshold):
        return self.job(on_off_keys(threshold, TERMS.floor, TERMS.ceiling), "classic")

    def history(self):
        for broker in self.cluster.brokers:
            for row in tick_rows(broker.ticks()):
                yield broker.id, *row


def main():
    os.umask(0o022)
    options = [f"-Dtidegate.interval.ms={TERMS.tick * 1000:.0f}"]
    with (
        cpu_quota(CORES) as sender,
        cpu_quota(CORES) as receiver,
        tempfile.TemporaryDirectory(prefix="tidegate-kafka-", dir=IN_MEMORY) as folder,
        Cluster(Path(folder), 2, FORGETTING, SETTINGS, options) as cluster,
    ):
        stage = Stage(cluster)
        for quota, broker in zip((sender, receiver), cluster.brokers, strict=True):
            quota.add(broker.process.pid)
        passed = compare(stage, TERMS)
        assert stage.feed("counts")["failures"] == []
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
