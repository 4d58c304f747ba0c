"""The purge deletes what matches, and nothing else, whatever interrupts it."""

import os
import random
import signal

import pytest
from cluster import Session
from daemon import eventually
from driver import PATIENCE
from helpers import (
    BACKFILL,
    PURGE,
    advances,
    is_blocked,
    is_waiting,
    make_items,
    seen,
    size_batches,
    status,
    touches,
)
from psycopg2 import errors


def ids(sql):
    return sql("SELECT ARRAY(SELECT id FROM items ORDER BY id)")


def survivors(count, walked=None):
    """What PURGE leaves once it has walked that many rows."""
    walked = count if walked is None else walked
    return [id for id in range(1, count + 1) if id % 3 or id > walked]


def totals(sql):
    return sql("SELECT rows_seen, rows_changed FROM tidegate.backfills")


def test_a_cancelled_purge_resumes_and_a_finished_one_does_nothing(sql, background):
    make_items(sql, 9000)
    sql("SELECT tidegate.set_limit('backfill', 100)")
    job = background(PURGE)
    advances(sql)
    eventually(lambda: 0 < (status(sql, "remaining") or 0) < 9000)
    sql("SELECT pg_cancel_backend(%s)", job.session.pid)
    assert isinstance(job.exception(PATIENCE), errors.QueryCanceled)
    assert ids(sql) == survivors(9000, seen(sql))

    sql("SELECT tidegate.set_limit('backfill', 100000)")
    for caller in [background(PURGE), background(PURGE)]:
        caller.result(PATIENCE)
    assert (ids(sql), totals(sql)) == (survivors(9000), (9000, 3000))
    sql("INSERT INTO items VALUES (3)")
    sql(PURGE)
    assert 'purge "trim" has already finished' in sql.connection.notices[-1]
    assert 3 in ids(sql)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ("'trim', 'items'", errors.NullValueNotAllowed, "needs a condition"),
        ("'trim', 'items', monitor => 'backfill'", errors.NullValueNotAllowed, "needs a condition"),
        ("'trim', 'items', NULL", errors.NullValueNotAllowed, "needs a condition"),
        ("'trim', 'items', ''", errors.NullValueNotAllowed, "needs a condition"),
        ("'trim', 'items', E' \\n'", errors.NullValueNotAllowed, "needs a condition"),
        ("'trim', 'items', '-- id = 1'", errors.SyntaxError, "syntax"),
        ("'trim', 'items', 'id = 1) OR (id > 1'", errors.SyntaxError, "syntax"),
        ("'trim', 'items', 'id = (SELECT 1)) OR (true'", errors.SyntaxError, "syntax"),
        ("'trim', 'items', 'id'", errors.DatatypeMismatch, "boolean"),
        ("'trim', 'items', 'di = 1'", errors.UndefinedColumn, "di"),
        ("NULL, 'items', 'true'", errors.NullValueNotAllowed, "purge's name"),
        ("'trim', NULL, 'true'", errors.NullValueNotAllowed, "table"),
        ("'trim', 'items', 'true', NULL", errors.NullValueNotAllowed, "monitor"),
        ("'trim', 'items', 'true', 'backfil'", errors.UndefinedObject, "no monitor"),
    ],
)
def test_a_mistake_deletes_nothing_and_takes_no_name(sql, arguments, error, message):
    make_items(sql, 5)
    with pytest.raises(error, match=message):
        sql(f"CALL tidegate.purge({arguments})")
    assert (touches(sql), totals(sql)) == ({0: 5}, None)


def test_a_backfill_without_assignments_is_no_purge(sql):
    make_items(sql, 5)
    with pytest.raises(errors.NullValueNotAllowed, match="assignments"):
        sql("CALL tidegate.backfill('fill', 'items', NULL)")
    assert touches(sql) == {0: 5}


def test_a_record_that_loses_its_assignments_does_not_turn_into_a_purge(sql, background):
    make_items(sql, 500)
    sql("SELECT tidegate.pause('backfill')")
    job = background(BACKFILL)
    eventually(lambda: totals(sql))
    sql("UPDATE tidegate.backfills SET assignments = NULL")
    sql("SELECT tidegate.resume('backfill')")
    assert isinstance(job.exception(PATIENCE), errors.UndefinedObject)
    assert touches(sql) == {0: 500}


@pytest.mark.parametrize(
    ("condition", "left"),
    [
        ("true", []),
        ("NULL", [1, 2, 3, 4, 5]),
        ("nullif(id, 2) < 4 -- not 2", [2, 4, 5]),
        ("id = 1 OR items.id = 5", [2, 3, 4]),
        ("EXISTS (SELECT FROM generate_series(1, 5) other WHERE other = items.id + 3)", [3, 4, 5]),
    ],
)
def test_the_condition_means_what_it_does_in_a_delete(server, sql, condition, left):
    make_items(sql, 5)
    size_batches(server, 2)
    sql("CALL tidegate.purge('trim', 'items', %s)", condition)
    assert (ids(sql), totals(sql)) == (left, (5, 5 - len(left)))


@pytest.mark.parametrize(
    "condition",
    [
        "id < (SELECT min(id) FROM items) + 2",
        "id IN (SELECT id FROM items ORDER BY id LIMIT 2)",
        "NOT EXISTS (SELECT FROM items other WHERE other.id < items.id)",
        "id IN (SELECT id FROM oldest)",
    ],
)
def test_a_condition_that_each_batch_would_move_is_refused(sql, condition):
    make_items(sql, 6)
    sql("CREATE TEMPORARY VIEW oldest AS SELECT id FROM items ORDER BY id LIMIT 2")
    with pytest.raises(errors.InvalidParameterValue, match="must not read the table"):
        sql("CALL tidegate.purge('trim', 'items', %s)", condition)
    sql("DROP VIEW oldest")
    assert (ids(sql), totals(sql)) == ([1, 2, 3, 4, 5, 6], None)


def test_a_purge_of_a_partitioned_table_must_not_read_a_partition(sql):
    sql("CREATE TABLE items (id int PRIMARY KEY) PARTITION BY RANGE (id)")
    sql("CREATE TABLE low PARTITION OF items FOR VALUES FROM (1) TO (10)")
    with pytest.raises(errors.InvalidParameterValue, match="must not read the table"):
        sql("CALL tidegate.purge('trim', 'items', 'id = (SELECT min(id) FROM low)')")


@pytest.mark.parametrize(
    ("first", "second", "difference"),
    [
        ("purge('j', 'items', 'false')", "purge('j', 'items', 'true')", "condition"),
        ("purge('j', 'other', 'true')", "purge('j', 'items', 'true')", "table"),
        ("backfill('j', 'items', 'touched = 0')", "purge('j', 'items', 'true')", "kind"),
        ("purge('j', 'items', 'false')", "backfill('j', 'items', 'touched = 1', 'false')", "kind"),
    ],
)
def test_a_name_stands_for_one_job(sql, first, second, difference):
    make_items(sql, 5)
    sql("CREATE TABLE other (LIKE items INCLUDING ALL)")
    sql(f"CALL tidegate.{first}")
    with pytest.raises(errors.DuplicateObject, match=f"another {difference}.*\nHINT.*another name"):
        sql(f"CALL tidegate.{second}")
    assert touches(sql) == {0: 5}


@pytest.mark.parametrize("call", [PURGE, BACKFILL])
@pytest.mark.parametrize(
    "wrapping", ["BEGIN; {}", "DO $$ BEGIN {}; EXCEPTION WHEN no_data_found THEN END $$"]
)
def test_a_call_in_a_transaction_says_what_to_do(server, sql, call, wrapping):
    make_items(sql, 5)
    caller = Session(server)
    with pytest.raises(errors.InvalidTransactionTermination, match="autocommit"):
        caller(wrapping.format(call))
    caller("ROLLBACK")
    assert touches(sql) == {0: 5}
    caller(f"DO $$ BEGIN {call}; END $$")
    assert touches(sql) != {0: 5}


def test_a_purge_has_its_callers_rights(server, sql):
    make_items(sql, 9)
    migrator = Session(server, "migrator")
    sql("GRANT SELECT, UPDATE ON items TO migrator")
    with pytest.raises(errors.InsufficientPrivilege, match="items"):
        migrator(PURGE)
    with pytest.raises(errors.InsufficientPrivilege, match="rights to run"):
        migrator(
            """INSERT INTO tidegate.backfills (name, target, key_columns, condition, rows_expected)
               VALUES ('trim', 'items'::regclass, '', '', 0)"""
        )
    sql(
        """REVOKE UPDATE ON items FROM migrator; GRANT SELECT, DELETE ON items TO migrator, plain;
        ALTER TABLE items ENABLE ROW LEVEL SECURITY; CREATE POLICY low ON items USING (id < 7)"""
    )
    with pytest.raises(errors.InsufficientPrivilege, match="pace"):
        Session(server, "plain")(PURGE)
    migrator(PURGE)
    assert (ids(sql), totals(migrator)) == (survivors(9, 6), (6, 2))
    with pytest.raises(errors.DuplicateObject, match="another role"):
        sql(PURGE)


def test_a_paused_purge_holds_no_lock_and_no_snapshot(sql, background):
    make_items(sql, 9000)
    sql("SELECT tidegate.set_limit('backfill', 100)")
    job = background(PURGE)
    advances(sql)
    sql("SELECT tidegate.pause('backfill')")
    eventually(lambda: is_waiting(sql, job))
    background("BEGIN; LOCK items; DELETE FROM tidegate.backfills WHERE false; END").result(
        PATIENCE
    )
    background("CREATE INDEX CONCURRENTLY ON items (touched)").result(PATIENCE)
    assert ids(sql) == survivors(9000, seen(sql))
    assert not job.done()


def test_a_row_that_stops_matching_while_the_purge_waits_for_it_is_kept(server, sql, background):
    make_items(sql, 10)
    client = Session(server)
    client("BEGIN; UPDATE items SET touched = 1 WHERE id = 6")
    job = background("CALL tidegate.purge('trim', 'items', 'touched = 0')")
    try:
        eventually(lambda: seen(sql) == 5 and is_blocked(sql, job.session.pid))
        # The purge holds no other row while it waits.
        client("UPDATE items SET touched = 1 WHERE id = 7")
    finally:
        client("COMMIT")
    job.result(PATIENCE)
    assert (ids(sql), totals(sql)) == ([6, 7], (10, 8))


def test_a_foreign_key_stops_a_purge_until_it_is_mended(server, sql):
    make_items(sql, 30)
    size_batches(server, 4)
    sql("CREATE TABLE notes (item int REFERENCES items); INSERT INTO notes VALUES (15)")
    with pytest.raises(errors.ForeignKeyViolation):
        sql(PURGE)
    assert (ids(sql), totals(sql)) == (survivors(30, 12), (12, 4))
    sql("DELETE FROM notes")
    sql(PURGE)
    assert (ids(sql), totals(sql)) == (survivors(30), (30, 10))


def test_the_record_agrees_with_the_table_after_each_kill(server, background):
    chance = random.Random(18)
    make_items(server.sql, 30000)
    for ending in [signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGKILL]:
        server.sql("SELECT tidegate.set_limit('backfill', %s)", chance.randrange(500, 2000))
        job = background(PURGE)
        for _ in range(chance.randrange(1, 4)):
            advances(server.sql)
        # Batches commit asynchronously, so without this a crash might undo them all.
        server.sql("CHECKPOINT")
        advances(server.sql)
        restarts = server.log().count("reinitializing")
        os.kill(job.session.pid, ending)
        assert job.exception(PATIENCE)
        if ending == signal.SIGKILL:
            eventually(lambda: server.log().count("reinitializing") > restarts)  # noqa: B023
            server.sql = eventually(server.try_session)
        walked, deleted = totals(server.sql)
        assert 0 < walked < 30000
        assert (ids(server.sql), deleted) == (survivors(30000, walked), walked // 3)
    server.sql("SELECT tidegate.set_limit('backfill', 1000000)")
    server.sql(PURGE)
    assert (ids(server.sql), totals(server.sql)) == (survivors(30000), (30000, 10000))
