"""A server with a table to backfill, for the pacing comparison."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass

from cluster import Server, Session
from native import CHUNK, QUOTA_CORES, WAIT, load_client
from pacing_comparison import Terms, repeating
from psycopg2 import errors
from quota import cpu_quota

ROWS = 400_000
TERMS = Terms(
    "PostgreSQL",
    "rows/s",
    bound=25,
    tick=0.1,
    floor=100,
    ceiling=1_000_000,
    thresholds=(1, 2, 4),
    phase_ticks=50,
    warm_up_rounds=2,
)
ENDLESS_BACKFILL = """DO $$ BEGIN LOOP
    CALL tidegate.backfill(clock_timestamp()::text, 'items', 'touched = touched + 1');
END LOOP; END $$"""
ONE_CHUNK = "UPDATE items SET touched = touched + 1 WHERE id > %s AND id <= %s"
RUNNING_STATEMENTS = (
    "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND pid <> pg_backend_pid()"
)


@dataclass
class Stage:
    server: Server
    load: object

    @contextmanager
    def job(self, keys):
        server = self.server
        server.sql("TRUNCATE tidegate.backfills")
        # A monitor that leaves the file forgets what it has learned.
        for monitor in ("other = {};", f"backfill = {{ {keys} }};"):
            server.configure(f'plugin = "adaptive"; monitors = {{ {monitor} }};')
        session = Session(server)
        with closing(session.connection), ThreadPoolExecutor(1) as pool:
            job = pool.submit(session, ENDLESS_BACKFILL)
            try:
                yield lambda: int(
                    server.sql("SELECT coalesce(sum(rows_changed), 0) FROM tidegate.backfills")
                )
            finally:
                session.connection.cancel()
            if not isinstance(job.exception(), errors.QueryCanceled):
                job.result()

    @contextmanager
    def on_off(self, threshold):
        """The reading is the number of running statements, as in `--max-load`."""
        session, done = Session(self.server), 0

        def step():
            nonlocal done
            if session(RUNNING_STATEMENTS) >= threshold:
                time.sleep(WAIT)
            else:
                session(ONE_CHUNK, done % ROWS, done % ROWS + CHUNK)
                done += CHUNK

        with closing(session.connection), repeating(step):
            yield lambda: done

    def history(self):
        query = "SELECT json_strip_nulls(to_json(tick)) FROM tidegate.history tick"
        for (tick,) in self.server.sql.rows(query):
            yield (f"{key}={value}" for key, value in tick.items())


def address_of(server):
    return f"host={server.folder} user=postgres"


@contextmanager
def running(installed, name, **settings):
    """The disk and the server's own background work are kept out, since neither repeats."""
    server = Server(installed, name)
    server.create(shared_buffers="512MB", fsync="off", autovacuum="off")
    server.set(max_wal_size="20GB", checkpoint_timeout="1d", **settings)
    server.write("monitors = { backfill = {}; };")
    try:
        server.start()
        server.run("pgbench", "-iq", "-s", 4)
        yield server
    finally:
        server.stop()


def add_items(server):
    # Room in each page keeps the table the same from pass to pass.
    server.sql(
        "CREATE TABLE items (id int PRIMARY KEY, touched int, note text) WITH (fillfactor = 45);"
        "INSERT INTO items SELECT n, 0, md5(n::text) FROM generate_series(1, %s) n",
        ROWS,
    )
    server.sql("VACUUM ANALYZE")
    # The first pass has no old versions to prune, so it is faster than the rest.
    server.sql("UPDATE items SET touched = 0")


@contextmanager
def under_quota(installed, name):
    with cpu_quota(QUOTA_CORES) as quota, running(installed, name) as server:
        server.sql("CREATE EXTENSION tidegate; SET tidegate.foreground = off")
        add_items(server)
        with load_client("postgres", address_of(server), bound=TERMS.bound) as load:
            quota.add(server.process.pid)
            yield Stage(server, load)
