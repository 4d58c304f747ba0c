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


def test_an_update_that_waited_for_a_batch_keeps_its_progress(server, sql, background):
    batch = Session(server)
    batch("BEGIN; UPDATE tidegate.backfills SET rows_seen = 6")
    update = background("UPDATE tidegate.backfills SET rows_expected = 7")
    eventually(lambda: sql("SELECT pg_blocking_pids(%s) <> '{}'", update.session.pid))
    batch("COMMIT")
    update.result(PATIENCE)
    assert sql("SELECT rows_seen, rows_expected FROM tidegate.backfills") == (6, 7)


def test_truncating_ends_a_running_job(sql, background):
    sql("INSERT INTO items SELECT generate_series(6, 20000); TRUNCATE tidegate.backfills")
    sql("SELECT tidegate.set_limit('backfill', 100)")
    job = background(BACKFILL)
    advances(sql)
    sql("TRUNCATE tidegate.backfills")
    assert "has left tidegate.backfills" in str(job.exception(PATIENCE))
