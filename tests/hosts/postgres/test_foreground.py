"""Which work is left out of the signal, on a direct connection and behind PgBouncer."""

import contextlib
import shutil
from concurrent.futures import ThreadPoolExecutor

import psycopg2
import pytest
from cluster import Session, output_of
from daemon import eventually, replace
from driver import PATIENCE
from helpers import has_run_for, later_ticks, make_items, manual_block

POOLER_PORT = 6432
WAIT = "SELECT pg_advisory_xact_lock(1)"
WRITE_AND_WAIT = f"INSERT INTO items VALUES (0); {WAIT}; DELETE FROM items WHERE id = 0"
PACE = "SELECT tidegate.pace('backfill')"


@pytest.fixture(scope="module")
def pooled(installed, running):
    """Connects through a pool of one backend, in transaction mode."""
    program = shutil.copy(shutil.which("pgbouncer") or "pgbouncer", installed[0])
    replace(running.folder / "users", '"postgres" ""\n')
    replace(
        running.folder / "pgbouncer.ini",
        f"[databases]\npostgres = host={running.folder}\n"
        f"[pgbouncer]\nunix_socket_dir = {running.folder}\nlisten_port = {POOLER_PORT}\n"
        "auth_type = trust\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 1\n",
    )

    def connect():
        assert pooler.poll() is None, pooler.communicate()[0]
        with contextlib.suppress(psycopg2.OperationalError):
            return Session(running, port=POOLER_PORT)

    pooler = running.spawn(program, "pgbouncer.ini")
    try:
        yield lambda: eventually(connect)
    finally:
        pooler.kill()
        pooler.communicate()


@pytest.fixture
def counts(server, sql):
    """Whether work that `start` begins shows in the signal: while it waits, and once it ends."""
    make_items(sql, 5)
    waiter = "SELECT pid FROM pg_locks WHERE NOT granted"

    def is_shown():
        return max(signal or 0 for _, signal in later_ticks(sql, 5)) > 200

    def counts(start, lock=WAIT):
        holder = Session(server)
        holder(f"BEGIN; SET LOCAL tidegate.foreground = off; {lock}")
        try:
            finish = start()
            pid = eventually(lambda: sql(waiter))
            eventually(lambda: has_run_for(sql, pid, "300ms"))
            while_waiting = is_shown()
            since = sql("SELECT max(at) FROM tidegate.history")
        finally:
            holder("ROLLBACK")
        finish()
        later_ticks(sql, 3)
        return while_waiting or sql(
            "SELECT max(signal) > 200 FROM tidegate.history WHERE at > %s", since
        )

    sql("SET tidegate.foreground = off")
    yield counts
    sql("RESET tidegate.foreground")


def running_in(session, statement):
    def start():
        pool = ThreadPoolExecutor(1)
        future = pool.submit(session, statement)
        pool.shutdown(wait=False)
        return lambda: future.result(PATIENCE)

    return start


def test_a_clients_batch_is_left_out_and_no_more(server, counts):
    job = Session(server)
    job(PACE)
    job("SELECT min(id) FROM items")
    assert not counts(running_in(job, WRITE_AND_WAIT))
    assert counts(running_in(job, WRITE_AND_WAIT))


def test_a_statement_that_paces_is_left_out_through_its_commits(server, counts):
    loop = f"""DO $$ BEGIN PERFORM tidegate.pace('backfill'); DELETE FROM items; COMMIT;
               {WAIT.replace("SELECT", "PERFORM")}; END $$"""
    assert not counts(running_in(Session(server), loop))


@pytest.mark.parametrize("loop", ["client", "manual"])
def test_a_pooled_backend_counts_for_its_next_client(sql, pooled, counts, loop):
    job, client = pooled(), pooled()
    sql("CREATE TABLE orders AS SELECT 1 id")
    job(PACE if loop == "client" else manual_block("sql", "DO $$"))
    assert job("SELECT pg_backend_pid()") == client("SELECT pg_backend_pid()")
    assert counts(running_in(client, WAIT))


@pytest.mark.parametrize(
    "command", ["COPY items TO '/dev/null'", "VACUUM items", "CREATE INDEX ON items (touched)"]
)
def test_maintenance_is_left_out(server, counts, command):
    assert not counts(running_in(Session(server), command), "LOCK items")


def test_a_slow_dump_is_left_out(server, counts):
    def start():
        dump = server.spawn("pg_dump", "-t", "items", "--inserts")
        return lambda: output_of(dump)

    assert not counts(start, "LOCK items")
