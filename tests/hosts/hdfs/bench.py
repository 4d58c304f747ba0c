"""A decommission beside clients. The NameNode and two DataNodes share a third of a core."""

import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from hadoop import VERSIONS, Cluster, paced
from monitored import FORGETTING, IN_MEMORY, on_off_keys, tick_rows
from pacing_comparison import Terms, compare
from quota import cpu_quota

BLOCKS = 14_000
STOCK = 10_000
CORES = 1 / 3
WARM_UP_SECONDS = 8
# Up to 400 blocks a second, which is more than the quota can copy. The tests' far higher setting
# would have an unthrottled NameNode spend its time on blocks that it cannot yet hand out.
SETTINGS = {"dfs.namenode.replication.work.multiplier.per.iteration": 20}
# Blocks that are pending cannot be called back, so the on-off rule releases one run's worth.
FULL_SPEED = 400
TERMS = Terms(
    f"Hadoop {VERSIONS[-1]}",
    # The limit is in blocks an interval, and the interval is a second.
    "blocks/s",
    bound=25,
    tick=0.1,
    floor=4,
    ceiling=STOCK,
    thresholds=(20,),
    phase_ticks=200,
    rounds=1,
    rival_share=0.4,
    # Unthrottled, the NameNode spends its time on blocks that it cannot yet hand out.
    fixed_reach=2,
)


class Stage:
    def __init__(self, cluster, quota):
        self.cluster, self.quota = cluster, quota
        # The JVMs compile both paths before any quota holds.
        with self.job("enabled = true; min_limit = 200; max_limit = 200;"):
            self.load(WARM_UP_SECONDS, 0)
        for name in ("name", "leaver", "stayer"):
            quota.add(cluster.processes[name].pid)

    def load(self, seconds, rate):
        self.cluster.ask(f"load {rate}")
        time.sleep(seconds)
        return self.cluster.rest(TERMS.bound)

    @contextmanager
    def job(self, keys, plugin="adaptive"):
        cluster = self.cluster
        with self.quota.lifted():
            cluster.reload(FORGETTING)
            cluster.reload(paced(keys, plugin))
            cluster.exclude(cluster.leaver)
            cluster.until(lambda: cluster.held(cluster.stayer))
        yield lambda: cluster.held(cluster.stayer)
        assert cluster.held(cluster.stayer) < BLOCKS, "the node ran out of blocks: raise BLOCKS"
        with self.quota.lifted():
            cluster.recommission()

    def on_off(self, threshold):
        return self.job(on_off_keys(threshold, TERMS.floor, FULL_SPEED), "classic")

    def history(self):
        return tick_rows(self.cluster.ticks())


def main():
    with (
        cpu_quota(CORES) as quota,
        tempfile.TemporaryDirectory(prefix="tidegate-hdfs-", dir=IN_MEMORY) as folder,
    ):
        cluster = Cluster(Path(folder), VERSIONS[-1], STOCK)
        try:
            cluster.configure(SETTINGS)
            cluster.write(FORGETTING)
            cluster.start(BLOCKS)
            return 0 if compare(Stage(cluster, quota), TERMS) else 1
        finally:
            cluster.stop()


if __name__ == "__main__":
    sys.exit(main())
