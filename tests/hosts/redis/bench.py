"""Deletes beside a foreground load. The server has one core, and the client another."""

import sys
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from contest import Terms, compare, load_client, on_core, report_idle_cost
from driver import BUILD, ROOT
from server import Server, install

IDLE = (ROOT / "conf/redis.conf").read_text()
HOT_KEYS = 100_000
OLD_KEYS = 7_000_000
READS = Terms(
    "Reads",
    "keys/s",
    phase=2,
    rounds=5,
    ladder=(25_000, 100_000, 200_000),
    factors=(1.5,),
    floor=1000,
    ceiling=2_000_000,
)
WRITES = replace(READS, title="Writes", rounds=3)


@dataclass
class Stage:
    server: Server
    load: object

    def busy_for(self, bound, _factor):
        """The rest of the bound is for what the server cannot see."""
        return 0.8 * bound

    @contextmanager
    def job(self, pacing):
        server = self.server
        # Loaded afresh, a policy has learned nothing.
        server("MODULE", "UNLOAD", "tidegate")
        server.config.write_text(
            f'plugin = "{pacing.plugin}"; monitors = {{ delete = {{ {pacing.keys} }}; }};'
        )
        server("MODULE", "LOAD", str(server.module), str(server.config))
        server("TIDEGATE", "DELETE", "old*")
        yield lambda: server.info("deleted_keys")
        # This fails if the job ran out of keys.
        server("TIDEGATE", "CANCEL", 1)
        add_old_keys(server)


def add_old_keys(server):
    """The same names each time, or a job would start on a part of the table that is thinned."""
    server("DEBUG", "POPULATE", OLD_KEYS, "old")


def client(server, kind):
    return load_client(BUILD / "bin/redis_load", str(server.port), kind)


@contextmanager
def running(prefix, text):
    with on_core(0):
        server = Server(prefix / "redis", tempfile.mkdtemp(dir=prefix), text).start()
    try:
        server("DEBUG", "POPULATE", HOT_KEYS, "hot", 16)
        yield server
    finally:
        server.stop()


def idle_cost(prefix):
    with ExitStack() as stack:
        servers = [stack.enter_context(running(prefix, text)) for text in (None, IDLE)]
        loads = [stack.enter_context(client(server, "row")) for server in servers]
        pairs = [[load(0.5, [0])[0][0] for load in loads] for _ in range(40)]
    report_idle_cost(*zip(*pairs, strict=True))


def main(parts):
    with tempfile.TemporaryDirectory(prefix="tidegate-redis-") as folder:
        prefix = install(Path(folder))
        if "idle" in parts:
            idle_cost(prefix)
        with running(prefix, IDLE) as server:
            # The second pass ends the table's rehashing, which would stall the first runs.
            for _ in range(2):
                add_old_keys(server)
            for kind, terms in {"read": READS, "write": WRITES}.items():
                if kind in parts:
                    with client(server, kind) as load:
                        compare(Stage(server, load), terms)


if __name__ == "__main__":
    main(sys.argv[1:] or ["idle", "read", "write"])
