"""A decommission beside listings. The NameNode, two DataNodes and the client share every core."""

import statistics
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from contest import Terms, compare, rates_now
from hadoop import VERSIONS, Cluster, paced

BLOCKS = 14_000
STOCK = 10_000
WATCHING = paced("enabled = true; observe = true;")
TERMS = Terms(
    f"Hadoop {VERSIONS[-1]}",
    "blocks/s",
    phase=8,
    rounds=3,
    ladder=(10, 40, 160),
    floor=10,
    ceiling=1000,
    factors=(3,),
    policies=("adaptive",),
    probe=1,
)


@dataclass
class Stage:
    cluster: Cluster

    def phase(self, seconds, rate):
        self.cluster.ask(f"load {rate}")
        time.sleep(seconds)
        calls, p99 = self.cluster.rest()
        return calls / seconds, p99

    def load(self, seconds, rates):
        return [self.phase(seconds, rate) for rate in rates]

    def busy_for(self, _bound, factor):
        """The signal is a mean, so it gets the same factor over its own level with no job."""
        self.cluster.ask(f"load {rates_now(self, TERMS)[-1]}")
        signals = []
        for _ in range(12):
            time.sleep(1)
            signals.append(self.cluster.status()["monitors"]["decommission"]["signal"])
        self.cluster.rest()
        return factor * statistics.quantiles(signals[2:], n=4)[-1]

    @contextmanager
    def job(self, pacing):
        cluster = self.cluster
        # A monitor that leaves the file forgets what it has learned.
        cluster.reload("monitors = { other = {}; };")
        cluster.reload(paced(pacing.keys, pacing.plugin))
        cluster.exclude(cluster.leaver)
        cluster.until(lambda: cluster.held(cluster.stayer))
        yield lambda: cluster.held(cluster.stayer)
        if cluster.held(cluster.stayer) == BLOCKS:
            print(f"A run of {pacing.label} ran out of blocks, so its rate is too low.")
        cluster.recommission()


def main():
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(Path(folder), VERSIONS[-1], STOCK)
        try:
            cluster.write(WATCHING)
            cluster.start(BLOCKS)
            stage = Stage(cluster)
            stage.load(5, [0])
            compare(stage, TERMS)
        finally:
            cluster.stop()


if __name__ == "__main__":
    main()
