"""The calls that pace a loop of the user's own."""

import pytest
from cluster import Session
from daemon import eventually
from driver import PATIENCE
from helpers import holds_snapshot, is_waiting, manual_block
from psycopg2 import errors


@pytest.mark.parametrize(("limit", "batch"), [(3, 3), (200, 10), (50000, 1250), (2**63 - 1, 10000)])
def test_the_batch_follows_the_limit(server, sql, limit, batch):
    sql("SELECT tidegate.set_limit('backfill', %s)", limit)
    assert Session(server)("SELECT tidegate.pace('backfill')") == batch


def test_sessions_share_a_budget_and_wait_for_what_was_spent(server, sql):
    sql("SELECT tidegate.set_limit('backfill', 1)")
    assert Session(server)("SELECT tidegate.pace('backfill', 1000, timeout => '0')") == 0
    assert Session(server)("SELECT tidegate.pace('backfill', timeout => '50ms')") == 0
    sql("SELECT tidegate.set_limit('backfill', 100000)")
    assert Session(server)("SELECT tidegate.pace('backfill')") == 2500
    assert Session(server, "migrator")("CALL tidegate.next_batch('backfill', 500)") == 2500


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("'backfil'", errors.UndefinedObject),
        ("NULL", errors.NullValueNotAllowed),
        ("'backfill', NULL", errors.NullValueNotAllowed),
        ("'backfill', -1", errors.InvalidParameterValue),
        ("'backfill', 1, -1", errors.InvalidParameterValue),
    ],
)
def test_a_bad_call_is_an_error(sql, arguments, error):
    with pytest.raises(error):
        sql(f"SELECT tidegate.pace({arguments})")


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("CALL tidegate.next_batch('backfil', 0)", errors.UndefinedObject),
        ("CALL tidegate.next_batch(NULL, 0)", errors.NullValueNotAllowed),
        ("CALL tidegate.next_batch('backfill', NULL)", errors.NullValueNotAllowed),
        ("CALL tidegate.next_batch('backfill', -1)", errors.InvalidParameterValue),
        ("CALL tidegate.next_batch('backfill', 1, NULL, -1)", errors.InvalidParameterValue),
        ("BEGIN; CALL tidegate.next_batch('backfill', 0)", errors.InvalidTransactionTermination),
        (
            """DO $$ DECLARE batch bigint; BEGIN CALL tidegate.next_batch('backfill', 0, batch);
               EXCEPTION WHEN division_by_zero THEN END $$""",
            errors.InvalidTransactionTermination,
        ),
    ],
)
def test_a_bad_call_for_the_next_batch_is_an_error(server, statement, error):
    with pytest.raises(error):
        Session(server)(statement)


def test_the_next_batch_needs_the_right_to_pace(server):
    with pytest.raises(errors.InsufficientPrivilege, match="function pace"):
        Session(server, "plain")("CALL tidegate.next_batch('backfill', 1000000)")


def test_taking_that_right_away_ends_a_paused_loop(sql, background):
    sql("SELECT tidegate.pause('backfill')")
    job = background("CALL tidegate.next_batch('backfill', 0)", settings="SET ROLE migrator")
    eventually(lambda: is_waiting(sql, job))
    sql("REVOKE EXECUTE ON FUNCTION tidegate.pace FROM migrator")
    try:
        assert isinstance(job.exception(PATIENCE), errors.InsufficientPrivilege)
    finally:
        sql("GRANT EXECUTE ON FUNCTION tidegate.pace TO migrator")


@pytest.mark.parametrize("level", ["read committed", "repeatable read"])
def test_a_loop_commits_then_waits_with_no_snapshot_and_keeps_its_level(sql, background, level):
    sql("CREATE TABLE counters AS SELECT 0 n; CREATE TABLE notes (level text, n int)")
    sql("SELECT tidegate.pause('backfill')")
    job = background(f"""DO $$ DECLARE batch bigint; BEGIN
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL {level};
        INSERT INTO notes VALUES ('before', 0);
        CALL tidegate.next_batch('backfill', 1, batch);
        INSERT INTO notes SELECT current_setting('transaction_isolation'), n FROM counters;
    END $$""")
    eventually(lambda: is_waiting(sql, job))
    eventually(lambda: not holds_snapshot(sql, job))
    assert sql("SELECT level FROM notes") == "before"
    sql("UPDATE counters SET n = 7")
    sql("SELECT tidegate.resume('backfill')")
    job.result(PATIENCE)
    assert sql("SELECT level, n FROM notes WHERE level <> 'before'") == (level, 7)


def test_a_loop_over_a_query_keeps_its_place(sql):
    sql("SELECT tidegate.set_limit('backfill', 100000)")
    sql("CREATE TABLE notes (n int, batch bigint)")
    sql("""DO $$ DECLARE n int; batch bigint; BEGIN
        FOR n IN SELECT generate_series(1, 200) LOOP
            CALL tidegate.next_batch('backfill', 1, batch);
            INSERT INTO notes VALUES (n, batch);
        END LOOP;
    END $$""")
    assert sql.rows("SELECT * FROM notes ORDER BY n") == [(n, 2500) for n in range(1, 201)]


def test_a_paused_loop_has_no_old_transaction(sql, background):
    sql("SELECT tidegate.pause('backfill')")
    job = background("CALL tidegate.next_batch('backfill', 0)")
    eventually(lambda: is_waiting(sql, job))
    query = "SELECT xact_start > %s FROM pg_stat_activity WHERE pid = %s"
    moment = sql("SELECT clock_timestamp()")
    eventually(lambda: sql(query, moment, job.session.pid))


def test_a_long_loop_does_not_grow(server, sql):
    sql("SELECT tidegate.set_limit('backfill', 1000000000)")
    sql("CREATE TABLE sizes (round int, bytes bigint)")
    Session(server)("""DO $$ DECLARE batch bigint; BEGIN
        FOR round IN 1..3 LOOP
            FOR turn IN 1..20000 LOOP CALL tidegate.next_batch('backfill', 1, batch); END LOOP;
            INSERT INTO sizes SELECT round, sum(used_bytes) FROM pg_backend_memory_contexts;
        END LOOP;
    END $$""")
    assert sql("SELECT max(bytes) - min(bytes) FROM sizes WHERE round > 1") < 20000


def test_a_paused_loop_from_the_manual_holds_up_no_index_build(sql, background):
    sql("CREATE TABLE orders AS SELECT generate_series(1, 6000) id; CREATE TABLE other (n int)")
    sql("SELECT tidegate.pause('backfill')")
    job = background(manual_block("sql", "DO $$"))
    eventually(lambda: is_waiting(sql, job))
    background("CREATE INDEX CONCURRENTLY ON other (n)").result(PATIENCE)
    assert sql("SELECT count(*) FROM orders") == 6000
    sql("SELECT tidegate.set_limit('backfill', 1000000)")
    job.result(PATIENCE)
    assert sql("SELECT min(id) FROM orders") == 5000
