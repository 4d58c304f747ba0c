"""A backfill beside a foreground load. The server has one core, and the client another."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from cluster import Server, Session, installation
from contest import Terms, compare, load_client, on_core, report_idle_cost
from driver import BUILD
from psycopg2 import errors

ROWS = 500_000
READS = Terms(
    "Reads",
    "rows/s",
    phase=4,
    rounds=5,
    ladder=(2000, 8000, 16_000, 32_000, 128_000),
    floor=100,
    ceiling=1_000_000,
)
WRITES = replace(READS, title="Writes", rounds=3, ladder=(8000, 32_000, 128_000), factors=(2,))
ENDLESS_BACKFILL = """DO $$ BEGIN LOOP
    CALL tidegate.backfill(clock_timestamp()::text, 'items', 'touched = touched + 1');
END LOOP; END $$"""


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
        server.sql("CHECKPOINT")
        server.sql("TRUNCATE tidegate.backfills")
        # A monitor that leaves the file forgets what it has learned.
        server.configure("monitors = { other = {}; };")
        server.configure(
            f'plugin = "{pacing.plugin}"; monitors = {{ backfill = {{ {pacing.keys} }}; }};'
        )
        session = Session(server)
        with ThreadPoolExecutor(1) as pool:
            job = pool.submit(session, ENDLESS_BACKFILL)
            try:
                yield lambda: int(
                    server.sql("SELECT coalesce(sum(rows_changed), 0) FROM tidegate.backfills")
                )
            finally:
                session.connection.cancel()
            if not isinstance(job.exception(), errors.QueryCanceled):
                job.result()
        session.connection.close()


def client(server, kind):
    return load_client(BUILD / "bin/postgres_load", f"host={server.folder} user=postgres", kind)


@contextmanager
def running(installed, name):
    server = Server(installed, name)
    server.create(shared_buffers="512MB", min_wal_size="2GB", max_wal_size="4GB", autovacuum="off")
    if name == "stock":
        server.set(shared_preload_libraries="")
    server.write("monitors = { backfill = {}; };")
    try:
        with on_core(0):
            server.start()
        server.run("pgbench", "-iq", "-s", 4)
        yield server
    finally:
        server.stop()


def add_backfill(server):
    server.sql("CREATE EXTENSION tidegate; SET tidegate.foreground = off")
    # Room in each page keeps the table the same from pass to pass.
    server.sql(
        "CREATE TABLE items (id int PRIMARY KEY, touched int, note text) WITH (fillfactor = 45);"
        "INSERT INTO items SELECT n, 0, md5(n::text) FROM generate_series(1, %s) n",
        ROWS,
    )
    server.sql("VACUUM ANALYZE")
    # This also leaves segments of WAL to reuse, so that no run pays for new ones.
    for _ in range(3):
        server.sql("UPDATE items SET touched = 0")


def idle_cost(installed):
    """One-row reads make the most transactions, and so the most work for the extension."""
    with ExitStack() as stack:
        servers = [stack.enter_context(running(installed, name)) for name in ("stock", "idle")]
        loads = [stack.enter_context(client(server, "row")) for server in servers]
        pairs = [[load(0.5, [0])[0][0] for load in loads] for _ in range(40)]
    report_idle_cost(*zip(*pairs, strict=True))


def main(parts):
    with installation() as installed:
        if "idle" in parts:
            idle_cost(installed)
        with running(installed, "paced") as server:
            add_backfill(server)
            for kind, terms in {"read": READS, "write": WRITES}.items():
                if kind in parts:
                    with client(server, kind) as load:
                        compare(Stage(server, load), terms)


if __name__ == "__main__":
    main(sys.argv[1:] or ["idle", "read", "write"])
