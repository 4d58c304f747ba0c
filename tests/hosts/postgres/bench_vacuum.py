"""VACUUM beside a foreground load, against the server's own cost limit."""

from contextlib import closing, contextmanager
from dataclasses import replace

from bench_server import TERMS, Stage, address_of, running
from cluster import Session
from daemon import eventually
from native import QUOTA_CORES, load_client
from pacing_comparison import UNTHROTTLED, compare, repeating
from quota import cpu_quota

ROWS = 1_000_000
# Autovacuum's default, in seconds.
COST_DELAY = 0.002
SCANNED = "SELECT coalesce(sum(heap_blks_scanned), 0)::int FROM pg_stat_progress_vacuum"
# The limits are in cost units, of which a page takes more than one. The range is the manual's.
VACUUM_TERMS = replace(
    TERMS, unit="pages/s", floor=10_000, ceiling=10_000_000, thresholds=(), fixed_reach=2
)


class VacuumStage(Stage):
    @contextmanager
    def vacuuming(self, settings):
        """Dead rows for a whole run would not fit in memory, so it checks every row again."""
        sql, session, passes = self.server.sql, Session(self.server), 0
        pages = sql("SELECT pg_relation_size('swept') / 8192")

        def step():
            nonlocal passes
            session("VACUUM (DISABLE_PAGE_SKIPPING) swept")
            passes += 1

        def count_within_a_pass():
            before, scanned = passes, sql(SCANNED)
            return scanned and passes == before and before * pages + scanned

        session(settings)
        with closing(session.connection), repeating(step):
            yield lambda: eventually(count_within_a_pass)

    def job(self, keys):
        # A monitor that leaves the file forgets what it has learned.
        self.server.configure("monitors = { other = {}; };")
        self.server.configure(
            f'monitors = {{ vacuum = {{ {keys} }}; }}; postgres = {{ vacuum_monitor = "vacuum"; }};'
        )
        return self.vacuuming("SET vacuum_cost_delay = 0")

    def stock_job(self, limit):
        """`limit` is what the settings would allow in a second, if the work took no time."""
        self.server.configure("monitors = { other = {}; };")
        if limit == UNTHROTTLED:
            return self.vacuuming("SET vacuum_cost_delay = 0")
        return self.vacuuming(
            f"SET vacuum_cost_delay = {1000 * COST_DELAY};"
            f"SET vacuum_cost_limit = {round(limit * COST_DELAY)}"
        )


def vacuum(installed):
    with cpu_quota(QUOTA_CORES) as quota, running(installed, "vacuum") as server:
        sql = server.sql
        sql("CREATE EXTENSION tidegate; SET tidegate.foreground = off")
        sql("CREATE TABLE swept AS SELECT generate_series(1, %s) id", ROWS)
        sql("VACUUM (FREEZE) swept")
        terms = replace(VACUUM_TERMS, title=f"VACUUM in PostgreSQL {sql('SHOW server_version')}")
        with load_client("postgres", address_of(server), bound=terms.bound) as load:
            quota.add(server.process.pid)
            stage = VacuumStage(server, load)
            return compare(stage, terms, stage.stock_job)
