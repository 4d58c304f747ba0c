"""tidegate.backfills is a view, and must behave as a table would."""

import pytest
from cluster import Session
from daemon import eventually
from driver import PATIENCE
from helpers import BACKFILL, advances, make_items, seen, touches
from psycopg2 import errors


@pytest.fixture(autouse=True)
def finished(sql):
    make_items(sql, 5)
    sql("GRANT SELECT, UPDATE ON items TO migrator")
    sql(BACKFILL)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM tidegate.backfills WHERE name = 'fill'",
        "TRUNCATE tidegate.backfills",
        "SET LOCAL search_path = tidegate; TRUNCATE public.other, backfills",
    ],
)
def test_a_record_that_is_removed_starts_the_job_over(sql, statement):
    sql("CREATE TABLE other AS SELECT 1 n")
    sql(f"BEGIN; {statement}; ROLLBACK")
    assert seen(sql) == 5
    sql(statement)
    assert sql("SELECT count(*) FROM other") == ("other" not in statement)
    sql(BACKFILL)
    assert touches(sql) == {2: 5}


@pytest.mark.parametrize(
    "command",
    [
        "REFRESH MATERIALIZED VIEW {}",
        "REFRESH MATERIALIZED VIEW CONCURRENTLY {}",
        "REFRESH MATERIALIZED VIEW {} WITH NO DATA",
        "VACUUM FULL {}",
        "REINDEX TABLE {}",
        "REINDEX TABLE CONCURRENTLY {}",
    ],
)
def test_maintenance_keeps_the_records(sql, command):
    sql(command.format("tidegate.progress"))
    sql(BACKFILL)
    assert touches(sql) == {1: 5}


def test_a_refresh_under_an_old_snapshot_undoes_no_progress(server, sql):
    refresher = Session(server)
    refresher("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    sql("UPDATE tidegate.backfills SET rows_seen = 6")
    refresher("REFRESH MATERIALIZED VIEW tidegate.progress; COMMIT")
    assert seen(sql) == 6


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("UPDATE tidegate.backfills SET name = NULL", errors.NotNullViolation),
        ("INSERT INTO tidegate.backfills TABLE tidegate.backfills", errors.UniqueViolation),
        ("SET TRANSACTION READ ONLY; TRUNCATE tidegate.backfills", errors.ReadOnlySqlTransaction),
    ],
)
def test_constraints_hold(sql, statement, error):
    with pytest.raises(error):
        sql(statement)


def test_a_role_reaches_only_its_own_records(server, sql):
    migrator = Session(server, "migrator")
    record = sql("SELECT job::text FROM tidegate.backfills job")
    assert migrator("SELECT tidegate.lock_record(%s)", record) is None
    assert migrator("SELECT tidegate.write_record(%s, NULL)", record) is False
    assert sql("UPDATE tidegate.backfills SET owner = 'migrator' RETURNING owner") == "migrator"
    assert seen(migrator) == 5
    with pytest.raises(errors.InsufficientPrivilege):
        migrator("UPDATE tidegate.backfills SET owner = 'plain'")


@pytest.fixture
def after_waiting(server, sql, background):
    """Runs a statement that has to wait for another's change to the record. Gives its future."""

    def run(statement, change="UPDATE tidegate.backfills SET rows_seen = 6", ending="COMMIT"):
        batch = Session(server)
        batch(f"BEGIN; {change}")
        waiter = background(statement)
        eventually(lambda: sql("SELECT pg_blocking_pids(%s) <> '{}'", waiter.session.pid))
        batch(ending)
        return waiter

    return run


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM tidegate.backfills WHERE rows_seen = 5",
        "UPDATE tidegate.backfills SET rows_expected = 7 WHERE rows_seen = 5",
        "UPDATE tidegate.backfills SET rows_seen = rows_seen + 10",
    ],
)
def test_a_statement_never_acts_on_values_that_changed_while_it_waited(
    sql, after_waiting, statement
):
    with pytest.raises(errors.SerializationFailure, match='backfill "fill" changed'):
        after_waiting(statement).result(PATIENCE)
    assert sql("SELECT rows_seen, rows_expected FROM tidegate.backfills") == (6, 5)


def test_an_update_that_waited_for_a_batch_keeps_its_progress(sql, after_waiting):
    update = "UPDATE tidegate.backfills SET rows_expected = 7"
    assert isinstance(after_waiting(update).exception(PATIENCE), errors.SerializationFailure)
    sql(update)
    assert sql("SELECT rows_seen, rows_expected FROM tidegate.backfills") == (6, 7)


@pytest.mark.parametrize(
    ("other", "updated"),
    [
        ({"ending": "ROLLBACK"}, 6),
        ({"change": "UPDATE tidegate.backfills SET rows_seen = 5"}, 6),
        ({"change": "DELETE FROM tidegate.backfills"}, None),
    ],
)
def test_a_wait_alone_is_no_error(after_waiting, other, updated):
    update = "UPDATE tidegate.backfills SET rows_seen = rows_seen + 1 RETURNING rows_seen"
    assert after_waiting(update, **other).result(PATIENCE) == updated


def test_a_join_updates_a_record_once(sql):
    update = "UPDATE tidegate.backfills SET rows_seen = rows_seen + 1 FROM items RETURNING name"
    assert (sql.rows(update), seen(sql)) == ([("fill",)], 6)


def test_a_record_with_toasted_values_can_be_changed(sql):
    sql(
        """UPDATE tidegate.backfills SET assignments = repeat('x', 100000),
           last_key = ARRAY(SELECT md5(n::text) FROM generate_series(1, 1000) n)"""
    )
    assert sql("UPDATE tidegate.backfills SET rows_seen = 6 RETURNING rows_seen") == 6
    assert sql("SELECT length(assignments), cardinality(last_key) FROM tidegate.backfills") == (
        100000,
        1000,
    )
    assert sql("DELETE FROM tidegate.backfills RETURNING name") == "fill"


def test_truncating_ends_a_running_job(sql, background):
    sql("INSERT INTO items SELECT generate_series(6, 20000); TRUNCATE tidegate.backfills")
    sql("SELECT tidegate.set_limit('backfill', 100)")
    job = background(BACKFILL)
    advances(sql)
    sql("TRUNCATE tidegate.backfills")
    assert "has left tidegate.backfills" in str(job.exception(PATIENCE))
