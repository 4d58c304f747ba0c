"""Files, tables and waits that the tests share."""

import contextlib
import os
import re
import signal
from pathlib import Path

from daemon import eventually
from driver import ROOT

BACKFILL = "CALL tidegate.backfill('fill', 'items', 'touched = touched + 1')"
PURGE = "CALL tidegate.purge('trim', 'items', 'id % 3 = 0')"


def config(keys="busy = 60000;", plugin="adaptive", gate="", group='interval = "10ms";'):
    return f"""plugin = "{plugin}"; state_dir = "tidegate_state";
monitors = {{ backfill = {{ enabled = true; min_limit = 100; max_limit = 100000; {keys} }}; }};
gates = {{ switch = {{ kind = "cutover"; unit = "bytes"; allowed_lag = 0; {gate} }}; }};
postgres = {{ {group} }};
"""


def size_batches(server, rows):
    server.configure(config(group=f'interval = "10ms"; max_batch = {rows};'))
    server.sql("SELECT tidegate.set_limit('backfill', 1000000000)")


def make_items(sql, count):
    sql("CREATE TABLE items (id int PRIMARY KEY, touched int DEFAULT 0)")
    sql("INSERT INTO items SELECT generate_series(1, %s); ANALYZE items", count)


def touches(sql):
    """{times touched: rows}"""
    return dict(sql.rows("SELECT touched, count(*) FROM items GROUP BY 1"))


def seen(sql):
    return sql("SELECT rows_seen FROM tidegate.backfills") or 0


def advances(sql):
    before = seen(sql)
    return eventually(lambda: seen(sql) > before)


def status(sql, columns):
    return sql(f"SELECT {columns} FROM tidegate.status WHERE monitor = 'backfill'")


def is_waiting(sql, future):
    """Whether that statement is waiting inside the extension."""
    assert not future.done(), future.result()
    query = "SELECT wait_event_type = 'Extension' FROM pg_stat_activity WHERE pid = %s"
    return sql(query, future.session.pid)


def holds_snapshot(sql, future):
    query = "SELECT backend_xmin IS NOT NULL FROM pg_stat_activity WHERE pid = %s"
    return sql(query, future.session.pid)


def is_blocked(sql, pid):
    return sql("SELECT pg_blocking_pids(%s) <> '{}'", pid)


def write(sql):
    sql("CREATE TABLE written AS SELECT generate_series(1, 30000) n")


@contextlib.contextmanager
def replay_paused(standby):
    standby.sql("SELECT pg_wal_replay_pause()")
    try:
        eventually(lambda: standby.sql("SELECT pg_get_wal_replay_pause_state()") == "paused")
        yield
    finally:
        standby.sql("SELECT pg_wal_replay_resume()")


def manual_block(language, containing, page="postgres.md"):
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    (block,) = [block for block in blocks if containing in block]
    return block


def run_script(server, script):
    return server.run("/bin/sh", "-ec", f"export PATH={server.programs}:/usr/bin:/bin\n{script}")


def later_ticks(sql, count=20):
    """Waits for that many more ticks, and gives the limit and the signal of each."""
    query = """SELECT "limit", signal FROM tidegate.history
               WHERE monitor = 'backfill' AND event = 'tick' AND at > %s ORDER BY at"""
    since = sql("SELECT max(at) FROM tidegate.history") or "-infinity"
    return eventually(lambda: len(ticks := sql.rows(query, since)) >= count and ticks)


def has_run_for(sql, pid, interval):
    query = (
        "SELECT state = 'active' AND now() - query_start > %s FROM pg_stat_activity WHERE pid = %s"
    )
    return sql(query, interval, pid)


@contextlib.contextmanager
def frozen(server, kind=None, pid=None):
    """Stops a process while it sleeps, when it holds no lock that the test would wait for."""
    pid = pid or server.pid_of(kind)
    query = (
        "SELECT wait_event_type IN ('Extension', 'Activity') FROM pg_stat_activity WHERE pid = %s"
    )

    def stops_asleep():
        os.kill(pid, signal.SIGSTOP)
        eventually(lambda: "State:\tT" in Path(f"/proc/{pid}/status").read_text())
        return server.sql(query, pid) or os.kill(pid, signal.SIGCONT)

    try:
        eventually(stops_asleep)
        yield pid
    finally:
        os.kill(pid, signal.SIGCONT)
