"""A delete by pattern beside a foreground load."""

import tempfile
import time
from collections import deque
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from driver import ROOT
from native import CHUNK, QUOTA_CORES, WAIT, idle_cost, load_client, main
from pacing_comparison import Terms, compare, repeating
from quota import Quota, cpu_quota
from server import Server, fields, install

IDLE = (ROOT / "conf/redis.conf").read_text()
HOT_KEYS = 100_000
OLD_KEYS = 10_000_000
TERMS = Terms(
    "Redis",
    "keys/s",
    bound=10,
    tick=0.1,
    floor=1000,
    ceiling=2_000_000,
    thresholds=(20, 30, 40),
    warm_up_rounds=2,
)
ONE_CHUNK = """
local cursor, keys = unpack(redis.call('SCAN', ARGV[1], 'MATCH', 'old*', 'COUNT', ARGV[2]))
return {cursor, redis.call('UNLINK', unpack(keys))}"""
RAN_OUT = "the job ran out of keys: use shorter phases or fewer rounds"


class ProcessorUse:
    """The server's use of a core in percent, over the last `WAIT` or a little more."""

    def __init__(self, client):
        self.client = client
        self.samples = deque([self.sample()])

    def sample(self):
        used = self.client.info("cpu")
        return time.monotonic(), used["used_cpu_user"] + used["used_cpu_sys"]

    def read(self):
        now, used = self.sample()
        self.samples.append((now, used))
        while self.samples[1][0] <= now - WAIT:
            self.samples.popleft()
        then, used_then = self.samples[0]
        return 100 * (used - used_then) / (now - then)


@dataclass
class Stage:
    server: Server
    quota: Quota
    load: object

    def restore_keys(self):
        """The same names each time, or a job would start on a part of the table that is thinned."""
        with self.quota.lifted():
            self.server("DEBUG", "POPULATE", OLD_KEYS, "old")

    @contextmanager
    def job(self, keys):
        server = self.server
        # Loaded afresh, a policy has learned nothing.
        server("MODULE", "UNLOAD", "tidegate")
        server.config.write_text(f'plugin = "adaptive"; monitors = {{ delete = {{ {keys} }}; }};')
        server("MODULE", "LOAD", str(server.module), str(server.config))
        job = server("TIDEGATE", "DELETE", "old*")
        yield lambda: server.info("deleted_keys")
        assert server.job(job)["state"] == "running", RAN_OUT
        server("TIDEGATE", "CANCEL", job)
        self.restore_keys()

    @contextmanager
    def on_off(self, threshold):
        """Redis runs one command at a time, so the reading is its use of the processor."""
        client, cursor, done = self.server.connect(), 0, 0
        use = ProcessorUse(client)

        def step():
            nonlocal cursor, done
            if use.read() >= threshold:
                time.sleep(WAIT)
            else:
                cursor, deleted = client.eval(ONE_CHUNK, 0, cursor, CHUNK)
                assert int(cursor), RAN_OUT
                done += deleted

        with closing(client), repeating(step):
            yield lambda: done
        self.restore_keys()

    def history(self):
        for tick in self.server("TIDEGATE", "HISTORY"):
            yield (f"{key}={value}" for key, value in fields(tick).items())


@contextmanager
def installation():
    with tempfile.TemporaryDirectory(prefix="tidegate-redis-") as folder:
        yield install(Path(folder))


@contextmanager
def running(prefix, text):
    server = Server(prefix / "redis", tempfile.mkdtemp(dir=prefix), text).start()
    try:
        server("DEBUG", "POPULATE", HOT_KEYS, "hot", 16)
        yield server
    finally:
        server.stop()


def idle(prefix):
    servers = (running(prefix, None), running(prefix, IDLE))
    return idle_cost("redis", servers, lambda server: server.port)


def pacing(prefix):
    with (
        cpu_quota(QUOTA_CORES) as quota,
        running(prefix, IDLE) as server,
        load_client("redis", server.port, bound=TERMS.bound) as load,
    ):
        quota.add(server.process.pid)
        stage = Stage(server, quota, load)
        # The second pass ends the table's rehashing, which would stall the first runs.
        for _ in range(2):
            stage.restore_keys()
        return compare(stage, TERMS)


if __name__ == "__main__":
    main(installation(), idle=idle, pacing=pacing)
