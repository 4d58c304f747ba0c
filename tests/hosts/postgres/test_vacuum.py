"""VACUUM and autovacuum under a monitor."""

import random
import statistics
import time

import pytest
from cluster import Server, Session
from daemon import eventually
from driver import PATIENCE
from helpers import frozen, has_run_for, manual_block
from psycopg2 import OperationalError, errors

STATE_DIR = 'state_dir = "tidegate_state";'
MANUAL = 'vacuum_monitor = "vacuum";'
AUTOMATIC = 'autovacuum_monitor = "vacuum";'
FORCING_AGE = 100_000
# With these, the server's own delay takes far longer over a table than a test waits.
CRAWL = "SET vacuum_cost_delay = 100; SET vacuum_cost_limit = 1"
EVERY_PAGE = "VACUUM (DISABLE_PAGE_SKIPPING)"


def config(keys=MANUAL):
    return f"""{STATE_DIR}
monitors = {{
  vacuum = {{ enabled = true; min_limit = 1000000; max_limit = 1000000; busy = 60000; }};
}};
postgres = {{ interval = "10ms"; {keys} }};
"""


@pytest.fixture(scope="module")
def own_server(installed):
    server = Server(installed, "vacuum")
    server.create(fsync="off", autovacuum_naptime=1, autovacuum_freeze_max_age=FORCING_AGE)
    # Only the tests' own tables should attract autovacuum.
    server.set(autovacuum_vacuum_threshold=10**9, autovacuum_analyze_threshold=10**9)
    server.set(autovacuum_vacuum_insert_threshold=-1, deadlock_timeout="1h")
    server.write(config())
    try:
        server.start()
        server.sql("CREATE EXTENSION tidegate; CREATE EXTENSION pageinspect SCHEMA pg_catalog")
        yield server
    finally:
        server.stop()


@pytest.fixture
def server(own_server):
    """With a paused monitor, and a table `items` that has dead rows."""
    own_server.configure(config())
    sql = own_server.sql
    sql(f"SET statement_timeout = '{PATIENCE}s'")
    sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    make_table(sql, "items")
    pause(sql)
    yield own_server
    assert "terminated by signal" not in own_server.log()


def make_table(sql, name, count=20000):
    sql(f"CREATE TABLE {name} (id int PRIMARY KEY, note text) WITH (fillfactor = 10)")
    sql(f"INSERT INTO {name} SELECT n, n FROM generate_series(1, %s) n", count)
    sql(f"DELETE FROM {name} WHERE mod(id, 2) = 1")


def pause(sql):
    sql("SELECT tidegate.pause('vacuum')")


def resume(sql):
    sql("SELECT tidegate.resume('vacuum')")


def set_limit(sql, limit):
    sql("SELECT tidegate.set_limit('vacuum', %s)", limit)


def progress(sql, table="items"):
    return sql(
        "SELECT phase, heap_blks_scanned, heap_blks_vacuumed FROM pg_stat_progress_vacuum"
        " WHERE relid = %s::regclass",
        table,
    )


def sleeper(sql, table="items"):
    """The process that is asleep in its vacuum of that table."""
    return sql(
        "SELECT pid FROM pg_stat_progress_vacuum JOIN pg_stat_activity USING (pid)"
        " WHERE relid = %s::regclass AND wait_event = 'VacuumDelay'",
        table,
    )


def ticks(sql, count):
    """Waits for that many more ticks, and gives `used` and the signal of each."""
    query = "SELECT used, signal FROM tidegate.history WHERE event = 'tick' AND at > %s ORDER BY at"
    since = sql("SELECT clock_timestamp()")
    return eventually(lambda: len(rows := sql.rows(query, since)) >= count and rows)


def assert_held(sql, table="items"):
    pid = eventually(lambda: sleeper(sql, table))
    ticks(sql, 5)
    before = progress(sql, table)
    ticks(sql, 20)
    assert before and progress(sql, table) == before
    return pid


def held(sql, background, command="VACUUM items", settings=None):
    """Starts a vacuum, and gives its future once the pause holds it."""
    vacuum = background(command, settings=settings)
    assert assert_held(sql) == vacuum.session.pid
    return vacuum


def notices(session):
    return "".join(session.connection.notices)


def pages(sql, relation):
    return sql("SELECT pg_relation_size(%s) / 8192", relation)


def use_transaction_ids(sql, count):
    sql("CREATE TABLE IF NOT EXISTS spent ()")
    sql(
        f"""DO $$ BEGIN FOR n IN 1..{count} LOOP
                BEGIN INSERT INTO spent DEFAULT VALUES; RAISE 'undo';
                EXCEPTION WHEN raise_exception THEN END;
            END LOOP; END $$"""
    )


def attract_autovacuum(sql, table="items", options=""):
    sql(
        f"ALTER TABLE {table} SET (autovacuum_vacuum_threshold = 0,"
        f" autovacuum_vacuum_scale_factor = 0 {options})"
    )
    sql("SELECT pg_stat_force_next_flush()")


def autovacuums(sql, table="items"):
    return sql("SELECT pg_stat_get_autovacuum_count(%s::regclass)", table)


def test_the_manuals_file_paces_both_kinds(server, sql, background):
    server.configure(STATE_DIR + manual_block("", "vacuum_monitor", "vacuum.md"))
    make_table(sql, "others")
    attract_autovacuum(sql, "others")
    vacuum = held(sql, background)
    assert_held(sql, "others")
    resume(sql)
    vacuum.result(PATIENCE)
    eventually(lambda: autovacuums(sql, "others"))


def test_a_pause_holds_a_vacuum_and_says_so(server, sql, background):
    vacuum = held(sql, background, "VACUUM VERBOSE items")
    assert progress(sql)[1] == 0
    resume(sql)
    vacuum.result(PATIENCE)
    warning = 'monitor "vacuum" is holding up the vacuum of "items"'
    assert notices(vacuum.session).count(warning) == 1 and warning in server.log()
    assert "10000 removed" in notices(vacuum.session)


def test_a_pause_holds_a_vacuum_part_way_until_someone_wants_its_index(sql, background):
    set_limit(sql, 200)
    vacuum = background("VACUUM (PROCESS_TOAST off) items")
    eventually(lambda: (progress(sql) or (0, 0))[1] > 0)
    pause(sql)
    assert_held(sql)
    # The vacuum's lock on an index is a weak one, which it took on the fast path.
    sql("ALTER INDEX items_pkey SET TABLESPACE pg_default")
    vacuum.result(PATIENCE)


def test_a_toast_table_is_paced(sql, background):
    sql("CREATE TABLE wide (note text); ALTER TABLE wide ALTER note SET STORAGE EXTERNAL")
    sql("INSERT INTO wide SELECT repeat('x', 10000000); DELETE FROM wide")
    toast = sql("SELECT reltoastrelid::regclass::text FROM pg_class WHERE relname = 'wide'")
    set_limit(sql, 1000)
    background("VACUUM wide")
    eventually(lambda: progress(sql, toast))
    pause(sql)
    assert_held(sql, toast)


def test_vacuums_share_the_limit_and_feed_used(sql, background):
    resume(sql)
    make_table(sql, "others")
    sql("VACUUM (FREEZE) items, others")
    # Each page costs at least one unit, so the work lasts at least a second.
    limit = pages(sql, "items") + pages(sql, "others")
    set_limit(sql, limit)
    since, began = sql("SELECT clock_timestamp()"), time.monotonic()
    vacuums = [background(f"{EVERY_PAGE} {table}") for table in ("items", "others")]
    for vacuum in vacuums:
        vacuum.result(PATIENCE)
    assert time.monotonic() - began > 0.9
    used = sql.rows("SELECT used FROM tidegate.history WHERE at > %s AND used > 0", since)
    assert statistics.median(rate for (rate,) in used) == pytest.approx(limit, rel=0.1)


@pytest.mark.parametrize("keys", ["", AUTOMATIC])
def test_vacuum_is_stock_unless_the_file_names_its_monitor(server, sql, background, keys):
    server.configure(config(keys))
    background("VACUUM items").result(PATIENCE)
    slow = background(f"{EVERY_PAGE} items", settings=CRAWL)
    eventually(lambda: sleeper(sql) == slow.session.pid)


def test_autovacuum_is_stock_unless_the_file_names_its_monitor(sql):
    attract_autovacuum(sql)
    eventually(lambda: autovacuums(sql))


def test_the_monitor_replaces_autovacuums_delay(server, sql):
    server.configure(config(AUTOMATIC))
    attract_autovacuum(
        sql, options=", autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1"
    )
    assert_held(sql)
    resume(sql)
    eventually(lambda: autovacuums(sql))


@pytest.mark.parametrize("ending", ["finish", "cancel"])
def test_the_users_delay_returns_afterwards(server, sql, background, ending):
    vacuum = held(sql, background, settings=CRAWL)
    session = vacuum.session
    if ending == "finish":
        resume(sql)
        vacuum.result(PATIENCE)
    else:
        session.connection.cancel()
        assert isinstance(vacuum.exception(PATIENCE), errors.QueryCanceled)
    assert (session("SHOW vacuum_cost_delay"), session("SHOW vacuum_cost_limit")) == ("100ms", "1")
    session("SET statement_timeout = 500")
    resume(sql)
    with pytest.raises(errors.QueryCanceled):
        session("ANALYZE items")
    server.configure(config(""))
    with pytest.raises(errors.QueryCanceled):
        session(f"{EVERY_PAGE} items")


def test_the_users_delay_returns_when_the_file_drops_the_key(server, sql, background):
    vacuum = held(sql, background, settings=CRAWL)
    server.configure(config(""))
    eventually(lambda: progress(sql)[1] > 1 and sleeper(sql))
    assert not vacuum.done()


@pytest.mark.parametrize(
    "command",
    [
        "ANALYZE items",
        "VACUUM FULL items",
        "CLUSTER items USING items_pkey",
        "CREATE INDEX ON items (note)",
        "REINDEX TABLE items",
    ],
)
def test_other_maintenance_is_not_held(background, command):
    background(command).result(PATIENCE)


def test_a_missing_table_gets_the_servers_error(sql):
    with pytest.raises(errors.UndefinedTable):
        sql("VACUUM absent")
    with pytest.raises(errors.InvalidSchemaName):
        sql("VACUUM absent.items")


def test_a_held_vacuum_is_not_foreground_and_keeps_no_dead_rows(server, sql, background):
    vacuum = held(sql, background, "VACUUM ANALYZE items")
    sql("SET tidegate.foreground = off")
    eventually(lambda: has_run_for(sql, vacuum.session.pid, "1500ms"))
    assert max(signal or 0 for _, signal in ticks(sql, 5)) < 1000
    sql("RESET tidegate.foreground")
    make_table(sql, "others")
    other = Session(server)
    other("SET vacuum_freeze_table_age = 0")
    other("VACUUM VERBOSE others")
    assert "10000 removed" in notices(other)
    resume(sql)
    vacuum.result(PATIENCE)
    assert max(signal or 0 for _, signal in ticks(sql, 3)) < 1000


def test_a_vacuum_runs_on_only_while_someone_waits(sql, background):
    make_table(sql, "others")
    vacuum = held(sql, background, "VACUUM items, others", CRAWL)
    sql("SELECT count(*) FROM items; UPDATE items SET note = '' WHERE id = 2")
    assert_held(sql)
    sql("ALTER TABLE items ADD extra int")
    assert_held(sql, "others")
    assert not vacuum.done()


def test_autovacuum_runs_on_while_someone_waits(server, sql):
    """The server would cancel it after deadlock_timeout, which here is an hour."""
    server.configure(config(AUTOMATIC))
    attract_autovacuum(sql)
    assert_held(sql)
    sql("ALTER TABLE items ADD extra int")
    eventually(lambda: autovacuums(sql))


def test_a_vacuum_lets_go_of_a_pin_that_someone_may_want(server, sql, background):
    make_table(sql, "others")
    held(sql, background)
    reader = Session(server)
    reader("BEGIN; DECLARE pin CURSOR FOR SELECT * FROM others; FETCH pin")
    freeze = background("VACUUM FREEZE others", settings="SET vacuum_freeze_table_age = 0")
    eventually(lambda: progress(sql)[1] > 2)
    reader("ROLLBACK")
    freeze.result(PATIENCE)
    assert_held(sql)


def test_no_pause_leaves_a_page_or_the_table_locked(sql, background):
    """GIN and hash indexes reach the server's own delay with a buffer locked."""
    sql("CREATE TABLE mixed (id int, tags int[], span int4range)")
    for index in ("btree (id)", "hash (id)", "gin (tags)", "gist (span)", "spgist (span)"):
        sql(f"CREATE INDEX ON mixed USING {index}")
    row = "SELECT mod(n, 500), ARRAY[mod(n, 3), n], int4range(n, n + 9)"
    sql(f"INSERT INTO mixed {row} FROM generate_series(1, 12000) n")
    sql("DELETE FROM mixed WHERE lower(span) > 3000 OR mod(lower(span), 2) = 0")
    size, phases, dice = pages(sql, "mixed"), set(), random.Random(18)
    strong_locks = """SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid)
                      WHERE pid = %s AND wait_event = 'VacuumDelay' AND locktype <> 'virtualxid'
                        AND mode IN ('ExclusiveLock', 'AccessExclusiveLock')"""
    vacuum = background("VACUUM (PARALLEL 0, PROCESS_TOAST off) mixed")
    while eventually(lambda: vacuum.done() or sleeper(sql, "mixed")) and not vacuum.done():
        phases.add((progress(sql, "mixed") or [None])[0])
        sql(
            """SELECT count(get_raw_page(indexrelid::regclass::text, page)) FROM pg_index,
                   generate_series(0, pg_relation_size(indexrelid) / 8192 - 1) page
               WHERE indrelid = 'mixed'::regclass"""
        )
        # The two views are not read at one instant, but a vacuum that is held stays so.
        eventually(lambda: not sql(strong_locks, vacuum.session.pid))
        set_limit(sql, dice.randrange(400, 4000))
        time.sleep(dice.uniform(0.005, 0.02))
        pause(sql)
    vacuum.result()
    assert {"scanning heap", "vacuuming indexes", "vacuuming heap"} <= phases
    assert pages(sql, "mixed") < size / 2


@pytest.mark.parametrize("ending", ["resume", "waiter", "cancel", "wraparound"])
def test_parallel_workers_are_paced(sql, background, ending):
    sql("CREATE TABLE indexed (id int, note text)")
    sql("INSERT INTO indexed SELECT n, repeat(md5(n::text), 30) FROM generate_series(1, 2000) n")
    for _ in range(12):
        sql("CREATE INDEX ON indexed (id, md5(note), md5(id::text))")
    sql("DELETE FROM indexed WHERE mod(id, 2) = 0")
    set_limit(sql, 3000)
    settings = "SET min_parallel_index_scan_size = 0; SET vacuum_freeze_table_age = 1000"
    vacuum = background("VACUUM (PARALLEL 2, PROCESS_TOAST off) indexed", settings=settings)
    eventually(lambda: (progress(sql, "indexed") or (0, 0))[1] > pages(sql, "indexed") * 0.8)
    set_limit(sql, 200)
    workers = "SELECT count(*) FROM pg_stat_activity WHERE leader_pid = %s AND wait_event = %s"
    eventually(lambda: sql(workers, vacuum.session.pid, "VacuumDelay") == 2)
    pause(sql)
    assert_held(sql, "indexed")
    assert not any(used for used, _ in ticks(sql, 10))
    eventually(lambda: sql(workers, vacuum.session.pid, "VacuumDelay") == 2)
    if ending == "cancel":
        vacuum.session.connection.cancel()
        assert isinstance(vacuum.exception(PATIENCE), errors.QueryCanceled)
        return
    if ending == "resume":
        resume(sql)
    elif ending == "waiter":
        sql("ALTER TABLE indexed ADD extra int")
    else:
        use_transaction_ids(sql, 1000)
    vacuum.result(PATIENCE)


def test_a_held_vacuum_obeys_timeouts_and_termination(sql, background):
    timed = background("VACUUM items", settings="SET statement_timeout = 200")
    assert isinstance(timed.exception(PATIENCE), errors.QueryCanceled)
    vacuum = held(sql, background)
    sql("SELECT pg_terminate_backend(%s)", vacuum.session.pid)
    assert isinstance(vacuum.exception(PATIENCE), OperationalError)


def test_a_held_vacuum_serves_other_interrupts_and_stays_held(server, sql, background):
    vacuum = held(sql, background)
    # Dropping a database waits for every process to answer.
    sql("CREATE DATABASE passing")
    sql("DROP DATABASE passing")
    sql("SELECT pg_reload_conf(), pg_log_backend_memory_contexts(%s)", vacuum.session.pid)
    eventually(lambda: f"logging memory contexts of PID {vacuum.session.pid}" in server.log())
    assert_held(sql)


def test_held_vacuums_do_not_delay_a_shutdown(server, sql):
    server.configure(config(MANUAL + AUTOMATIC))
    make_table(sql, "others")
    attract_autovacuum(sql, "others")
    vacuum = server.spawn("psql", "-c", "VACUUM items")
    assert_held(sql)
    assert_held(sql, "others")
    server.restart()
    assert "terminating connection" in vacuum.communicate()[0]


def test_a_file_that_names_no_such_monitor_is_refused(server, sql, background):
    for key in (MANUAL, AUTOMATIC):
        with pytest.raises(
            errors.ConfigFileError, match=r'vacuum_monitor.*no monitor named "vaccum"'
        ):
            server.configure(config(key.replace('"vacuum"', '"vaccum"')))
    held(sql, background)


def test_a_pause_outlasts_a_restart_of_the_worker(server, sql, background):
    held(sql, background)
    worker = server.pid_of("tidegate")
    sql("SELECT pg_terminate_backend(%s)", worker)
    eventually(lambda: server.pid_of("tidegate") != worker)
    assert_held(sql)


def test_a_vacuum_warns_and_runs_on_without_the_worker(server, sql, background):
    vacuum = held(sql, background, settings="SET tidegate.worker_timeout = 100")
    with frozen(server, "tidegate"):
        vacuum.result(PATIENCE)
    assert "is not paced" in notices(vacuum.session)
    assert "worker has not answered for 100 ms" in notices(vacuum.session)
    ticks(sql, 2)
    held(sql, background)


def test_a_vacuum_warns_and_runs_on_without_its_monitor(server, sql, background):
    vacuum = held(sql, background)
    server.write("monitors = {")
    sql("SELECT pg_terminate_backend(%s)", server.pid_of("tidegate"))
    vacuum.result(PATIENCE)
    later = background("VACUUM items")
    later.result(PATIENCE)
    for session in (vacuum.session, later.session):
        assert "is not paced" in notices(session) and "file was refused" in notices(session)


def test_a_vacuum_is_released_when_its_table_gets_old(server, sql, background):
    vacuum = held(sql, background, settings="SET vacuum_freeze_table_age = 1000")
    use_transaction_ids(sql, 900)
    assert_held(sql)
    use_transaction_ids(sql, 100)
    vacuum.result(PATIENCE)
    assert 'the vacuum of "items" is not paced, to prevent wraparound' in server.log()


def test_a_young_table_does_not_keep_a_vacuum_from_its_old_toast_table(sql, background):
    use_transaction_ids(sql, 1000)
    resume(sql)
    sql("VACUUM (FREEZE, PROCESS_TOAST off) items")
    pause(sql)
    background("VACUUM items", settings="SET vacuum_freeze_table_age = 1000").result(PATIENCE)


def test_a_vacuum_is_released_when_its_multixacts_get_old(sql, background):
    vacuum = held(sql, background, settings="SET vacuum_multixact_freeze_table_age = 3")
    for row in (2, 4, 6):
        lock = f"SELECT FROM items WHERE id = {row} FOR"
        sql(f"BEGIN; {lock} SHARE; SAVEPOINT inside; UPDATE items SET note = '' WHERE id = {row}")
        sql("COMMIT")
    vacuum.result(PATIENCE)


def test_a_tables_own_freeze_age_counts(sql, background):
    sql("ALTER TABLE items SET (autovacuum_multixact_freeze_max_age = 10000)")
    vacuum = held(sql, background)
    sql(
        """DO $$ BEGIN FOR n IN 1..9600 LOOP
               PERFORM FROM items WHERE id = 2 * n FOR SHARE;
               BEGIN PERFORM FROM items WHERE id = 2 * n FOR UPDATE; EXCEPTION WHEN others THEN END;
           END LOOP; END $$"""
    )
    vacuum.result(PATIENCE)


# The rest leave the server old.


def test_young_tables_do_not_keep_vacuums_from_an_old_one(server, sql, background):
    server.configure(config(MANUAL + AUTOMATIC))
    # No vacuum can get at a temporary table, so it keeps the cluster old.
    holder = Session(server)
    holder("CREATE TEMP TABLE private ()")
    use_transaction_ids(sql, FORCING_AGE + 1000)
    for table in ("young", "younger", "youngest"):
        make_table(sql, table, 1000)
    background("VACUUM young, younger").result(PATIENCE)
    sql("CREATE TABLE parent (id int) PARTITION BY LIST (id)")
    sql("CREATE TABLE part PARTITION OF parent DEFAULT")
    sql("INSERT INTO parent SELECT generate_series(1, 1000)")
    background("VACUUM parent").result(PATIENCE)
    attract_autovacuum(sql, "youngest")
    eventually(lambda: autovacuums(sql, "youngest"))
    background("VACUUM young")
    assert_held(sql, "young")
    holder.connection.close()


def test_nothing_that_prevents_wraparound_is_held(server, sql, background):
    server.configure(config(MANUAL + AUTOMATIC))
    # While this is open no table can be frozen, so the cluster stays old.
    old = Session(server)
    old("BEGIN; SELECT pg_current_xact_id()")
    use_transaction_ids(sql, FORCING_AGE * 106 // 100)
    eventually(lambda: autovacuums(sql))

    # The failsafe also ends the user's own delay, which must not come back.
    failsafe = background("VACUUM items", settings=f"{CRAWL}; SET vacuum_failsafe_age = 0")
    failsafe.result(PATIENCE)
    assert "as a failsafe" in notices(failsafe.session)
    old("COMMIT")
