"""examples/managed-postgres, as an ordinary role on a server that has no extension."""

import contextlib
import random
import signal
import subprocess
import sys
import time

import pytest
from cluster import Server, Session
from daemon import Daemon, eventually
from driver import PATIENCE, ROOT
from helpers import make_items, replay_paused, touches
from shipped import adapted, shown_commands

EXAMPLE = ROOT / "examples/managed-postgres"
FILL = ("fill", "--table", "items", "--set", "touched = touched + 1")
FIXED = "monitors = { backfill = { limit = 4000; min_limit = 1; max_limit = 4000; }; };"


@pytest.fixture(scope="module")
def managed(installed):
    server = Server(installed, "managed")
    server.create(fsync="off", wal_receiver_status_interval="1s")
    server.set(shared_preload_libraries="")
    try:
        server.start()
        server.sql("CREATE ROLE app LOGIN; CREATE ROLE watcher LOGIN IN ROLE pg_monitor")
        server.sql("GRANT CREATE ON DATABASE postgres TO app")
        yield server
    finally:
        server.stop()


@pytest.fixture
def app(managed):
    managed.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public AUTHORIZATION app")
    session = Session(managed, "app")
    yield session
    session.connection.close()


def environment(server, user):
    return {
        "PATH": f"{EXAMPLE}:{server.programs}:/usr/bin:/bin",
        "PGHOST": str(server.folder),
        "PGUSER": user,
        "PGDATABASE": "postgres",
        "PYTHONPATH": str(ROOT / "host-shims/python"),
        "PYTHONDONTWRITEBYTECODE": "1",
    }


@contextlib.contextmanager
def serving(path, text, **options):
    daemon = Daemon(path, text, **options)
    try:
        yield daemon
    finally:
        assert daemon.stop() == 0


@pytest.fixture
def daemon(tmp_path):
    with serving(tmp_path / "fixed.conf", FIXED) as started:
        yield started


@pytest.fixture
def start(managed, daemon):
    with contextlib.ExitStack() as stack:

        def spawn(*arguments, **more_environment):
            process = subprocess.Popen(
                [sys.executable, EXAMPLE / "backfill.py", "--socket", daemon.socket, *arguments],
                env=environment(managed, "app") | more_environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield spawn


def ending(process, code=0):
    output = process.communicate(timeout=PATIENCE)[0]
    assert process.returncode == code, output
    return output


def walked(sql):
    exists = sql("SELECT to_regclass('backfill_progress')")
    return (exists and sql("SELECT walked FROM backfill_progress")) or 0


def await_progress(sql, process):
    before = walked(sql)
    eventually(lambda: walked(sql) > before or process.poll() is not None)
    assert process.poll() is None, process.stdout.read()


def test_kills_change_no_row_twice(app, start, daemon):
    make_items(app, 20000)
    # Each batch takes a while, so most kills land inside one.
    slow = (*FILL, "--where", "(SELECT pg_sleep(0.03)) IS NOT NULL")
    chance = random.Random(1)
    for how in [signal.SIGKILL] * 6 + [signal.SIGINT, signal.SIGTERM]:
        job = start(*slow)
        await_progress(app, job)
        time.sleep(chance.uniform(0, 0.05))
        job.send_signal(how)
        ending(job, 130 if how == signal.SIGINT else -how)
        assert app("SELECT changed = (SELECT sum(touched) FROM items) FROM backfill_progress")
    copies = [start(*slow) for _ in range(3)]
    assert all("20000 rows changed" in ending(each) for each in copies)
    daemon.command("pause", "backfill")
    assert "had already finished" in ending(start(*slow))
    assert touches(app) == {1: 20000}


def test_it_outlives_the_daemon_its_session_and_a_server_crash(managed, app, start, daemon):
    make_items(app, 16000)
    job = start(*FILL)
    await_progress(app, job)
    daemon.crash()
    assert "waiting for tidegate" in job.stdout.readline()
    before = walked(app)
    time.sleep(0.3)
    assert walked(app) == before
    daemon.start()
    await_progress(app, job)
    assert app(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
        "WHERE application_name = 'tidegate-backfill'"
    )
    await_progress(app, job)
    managed.process.send_signal(signal.SIGQUIT)
    managed.process.wait()
    managed.start()
    assert "16000 rows changed" in ending(job)
    assert touches(managed.sql) == {1: 16000}


def test_a_batch_gives_way_to_a_lock_and_new_rows_are_left(managed, app, start):
    make_items(app, 1000)
    holder = Session(managed, "app")
    holder("BEGIN; SELECT FROM items WHERE id = 900 FOR UPDATE")
    job = start(*FILL)
    assert "lock timeout" in job.stdout.readline()
    holder("INSERT INTO items VALUES (1001); COMMIT")
    ending(job)
    assert touches(app) == {0: 1, 1: 1000}


def test_odd_names_and_keys_survive_a_restart_under_other_settings(app, start):
    schema, table, name = "My %s schema", 'a"; DROP {table} --', "it's {a} %(job)s \\"
    quoted = '"My %s schema"."a""; DROP {table} --"'
    app(
        f"""CREATE SCHEMA "{schema}";
        CREATE TABLE {quoted} ("Day %" date, "select" text, id bigint GENERATED ALWAYS AS IDENTITY,
                               touched int DEFAULT 0, PRIMARY KEY ("select", "Day %", id));
        INSERT INTO {quoted} SELECT date '2020-01-01' + n % 300,
               (ARRAY['', 'NULL', 'it''s', '\\ "é" {{a,b}} %s'])[n % 4 + 1]
        FROM generate_series(1, 6000) n"""
    )
    command = (name, "--schema", schema, "--table", table, "--set", "touched = touched + 1 -- once")
    command += ("--where", "id % 3 = 0 OR id % 3 = 1 -- {two} thirds")
    app(f'SET search_path = "{schema}"')
    job = start(*command, PGDATESTYLE="SQL, DMY")
    await_progress(app, job)
    job.kill()
    assert "4000 rows changed" in ending(start(*command, PGDATESTYLE="SQL, MDY"))
    assert app(f"SELECT bool_and(touched = (id % 3 < 2)::int) FROM {quoted}")


def test_a_floating_point_key_is_saved_unrounded(app, start):
    app("CREATE TABLE items (id float8 PRIMARY KEY, touched int DEFAULT 0)")
    app("INSERT INTO items SELECT n::float8 / 3 FROM generate_series(1, 1000) n")
    ending(start(*FILL, PGOPTIONS="-c extra_float_digits=0"))
    assert touches(app) == {1: 1000}


def test_an_empty_table_is_finished_and_a_partitioned_one_is_walked(app, start):
    app(
        """CREATE TABLE items (id uuid PRIMARY KEY, touched int DEFAULT 0) PARTITION BY HASH (id);
        CREATE TABLE one PARTITION OF items FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE two PARTITION OF items FOR VALUES WITH (MODULUS 2, REMAINDER 1)"""
    )
    assert ": 0 rows changed" in ending(start(*FILL))
    app("INSERT INTO items SELECT md5(n::text)::uuid FROM generate_series(1, 1000) n")
    ending(start("again", *FILL[1:]))
    assert touches(app) == {1: 1000}


def test_each_refusal_says_why_and_changes_nothing(app, start):
    make_items(app, 100)
    app("CREATE TABLE keyless (touched int); CREATE TABLE hidden (LIKE items INCLUDING ALL)")
    app("ALTER TABLE hidden ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    ending(start(*FILL))
    for arguments, cause in [
        ((*FILL, "--set", "touched = 5"), "was started with another"),
        (("new", *FILL[1:], "--table", "Items"), 'there is no table "Items"'),
        (("new", *FILL[1:], "--table", "keyless"), "has no primary key"),
        (("new", *FILL[1:], "--table", "hidden"), "row-level security"),
        (("new", *FILL[1:], "--set", "id = id + 1000"), "must not change the primary key"),
        (("new", *FILL[1:], "--set", "touched = 9;"), "syntax error"),
        (("new", *FILL[1:], "--set", "tuoched = 9"), '"tuoched"'),
        (("new", *FILL[1:], "--monitor", "typo"), 'no monitor named "typo"'),
        (("zero", *FILL[1:], "--set", "touched = 1 / 0"), "division by zero"),
    ]:
        output = ending(start(*arguments), 1)
        assert cause in output
        assert "Traceback" not in output
    assert touches(app) == {1: 100}


def shipped(managed, tmp_path, user, replicas=0):
    changes = {
        '"2s"': '"100ms"',
        "fresh = true;": 'fresh = true; timeout = "30s";',
        "WHEN count(*) < 0": f"WHEN count(*) < {replicas}",
        "stop_at = 60": "stop_at = 1",
        "busy = 5": "busy = 0.5",
    }
    text = adapted(ROOT / "conf/managed-postgres.conf", changes)
    return serving(tmp_path / "managed-postgres.conf", text, env=environment(managed, user))


def test_the_shipped_file_runs_its_command_and_counts_sessions(managed, app, tmp_path):
    app("CREATE TABLE orders (id serial PRIMARY KEY, total int, cents int)")
    app("INSERT INTO orders (total) SELECT generate_series(1, 150)")
    with shipped(managed, tmp_path, "watcher") as daemon:
        command = shown_commands(daemon.config.read_text())
        options = {"cwd": tmp_path, "env": environment(managed, "app"), "timeout": PATIENCE}
        subprocess.run(["sh", "-c", f"exec {command}"], check=True, **options)
        assert app("SELECT bool_and(cents IS NOT DISTINCT FROM total * 100) FROM orders")

        sleepers = [managed.spawn("psql", "-Xc", "SELECT pg_sleep(60)") for _ in range(3)]
        eventually(lambda: daemon.monitor("backfill")["signals"]["signal"]["signal"] == 3)
        managed.sql(
            "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        )
        for each in sleepers:
            each.communicate()


def source_error(daemon, label):
    return daemon.monitor("backfill")["sources"][label]["error"] or ""


def test_a_role_that_cannot_see_the_load_gives_no_reading(managed, tmp_path):
    with shipped(managed, tmp_path, "app") as daemon:
        for label in ("signal", "signals.lag"):
            eventually(lambda label=label: "grant pg_monitor" in source_error(daemon, label))
        assert daemon.monitor("backfill")["limit"] == 0


def test_a_replica_that_lags_stops_the_job_and_one_that_is_away_is_missing(
    installed, managed, app, tmp_path
):
    standby = Server(installed, "managed-standby")
    standby.follow(managed, "replica")
    with shipped(managed, tmp_path, "watcher", replicas=1) as daemon:
        eventually(lambda: "a replica is away" in source_error(daemon, "signals.lag"))
        try:
            standby.start()
            eventually(lambda: daemon.monitor("backfill")["limit"])
            with replay_paused(standby):
                make_items(app, 10)
                daemon.await_monitor("backfill", action="stop", limit=0)
            eventually(
                lambda: app("UPDATE items SET touched = 1") or daemon.monitor("backfill")["limit"]
            )
        finally:
            standby.stop()
