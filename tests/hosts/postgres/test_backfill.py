"""The pacing call, and the backfill that is built on it."""

import pytest
from cluster import Session
from daemon import eventually
from driver import PATIENCE
from psycopg2 import errors
from scenes import BACKFILL, advances, config, is_waiting, make_items, seen, status, touches


@pytest.mark.parametrize(("limit", "batch"), [(3, 3), (200, 10), (50000, 500), (2**63 - 1, 10000)])
def test_the_batch_follows_the_limit(server, sql, limit, batch):
    sql("SELECT tidegate.set_limit('backfill', %s)", limit)
    assert Session(server)("SELECT tidegate.pace('backfill')") == batch


def test_sessions_share_a_budget_and_wait_for_what_was_spent(server, sql):
    sql("SELECT tidegate.set_limit('backfill', 1)")
    assert Session(server)("SELECT tidegate.pace('backfill', 1000, timeout => '0')") == 0
    assert Session(server)("SELECT tidegate.pace('backfill', timeout => '50ms')") == 0
    sql("SELECT tidegate.set_limit('backfill', 100000)")
    assert Session(server)("SELECT tidegate.pace('backfill')") == 1000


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


def test_a_cancelled_backfill_resumes_and_changes_each_row_once(server, sql, background):
    make_items(sql, 20000)
    sql("SELECT tidegate.set_limit('backfill', 100)")
    job = background(BACKFILL)
    advances(sql)
    eventually(lambda: 0 < (status(sql, "remaining") or 0) < 20000)
    sql("SELECT pg_cancel_backend(%s)", job.session.pid)
    assert isinstance(job.exception(PATIENCE), errors.QueryCanceled)
    assert touches(sql) == {1: seen(sql), 0: 20000 - seen(sql)}
    assert job.session("SHOW tidegate.foreground") == "on"

    sql("SELECT tidegate.resume('backfill')")
    for caller in [background(BACKFILL), background(BACKFILL)]:
        caller.result(PATIENCE)
    sql(BACKFILL)
    assert "already finished" in sql.connection.notices[-1]
    assert touches(sql) == {1: 20000}
    assert sql("SELECT rows_seen, rows_changed FROM tidegate.backfills") == (20000, 20000)
    eventually(lambda: status(sql, "remaining") == 0)


def test_a_running_backfill_has_a_forecast(sql, background):
    make_items(sql, 20000)
    sql("SELECT tidegate.set_limit('backfill', 200)")
    background(BACKFILL)
    assert eventually(lambda: status(sql, "finish > now()"))


def test_a_pause_holds_a_backfill_but_not_vacuum(sql, background):
    make_items(sql, 500)
    sql("SELECT tidegate.pause('backfill', reason => 'peak')")
    job = background(BACKFILL)
    eventually(lambda: is_waiting(sql, job))
    horizon = sql("SELECT pg_current_xact_id()::text::bigint")
    query = "SELECT backend_xmin::text::bigint > %s FROM pg_stat_activity WHERE pid = %s"
    eventually(lambda: sql(query, horizon, job.session.pid))
    assert touches(sql) == {0: 500}
    sql("SELECT tidegate.resume('backfill')")
    job.result(PATIENCE)
    assert touches(sql) == {1: 500}


def test_odd_names_and_a_composite_key_resume_under_another_date_style(server, sql):
    server.configure(config(group='interval = "10ms"; max_batch = 7;'))
    table = '"Odd %s"";--"'
    sql(
        f"""CREATE TABLE {table} ("a, b" text, "select" date, job float8, n int DEFAULT 0,
                                  PRIMARY KEY ("a, b", "select", job) INCLUDE (n));
        INSERT INTO {table} SELECT word, date '2027-01-01' + day, 1 / 3.0
        FROM unnest(ARRAY['', 'it''s', 'NULL', '\\', '%I é"']) word, generate_series(1, 20) day"""
    )
    sql(f"""ALTER TABLE {table} ADD CONSTRAINT snag CHECK (n = 0 OR "a, b" <> 'NULL')""")
    call = ("CALL tidegate.backfill('o''dd', %s, 'n = n + 1 -- up', 'n < 9 OR true -- all')", table)
    first = Session(server)
    first("SET DateStyle = 'SQL, DMY'; SET extra_float_digits = -10")
    with pytest.raises(errors.CheckViolation):
        first(*call)
    assert 0 < seen(sql) < 100
    sql(f"ALTER TABLE {table} DROP CONSTRAINT snag")
    sql(*call)
    assert sql.rows(f"SELECT n, count(*) FROM {table} GROUP BY 1") == [(1, 100)]


@pytest.mark.parametrize("count", [0, 1, 10, 25])
def test_a_condition_picks_rows_in_a_partitioned_table(sql, count):
    sql("CREATE TABLE items (id int PRIMARY KEY, touched int DEFAULT 0) PARTITION BY HASH (id)")
    for part in range(2):
        sql(
            f"CREATE TABLE p{part} PARTITION OF items FOR VALUES WITH (MODULUS 2, REMAINDER {part})"
        )
    sql("INSERT INTO items SELECT generate_series(1, %s)", count)
    sql("CALL tidegate.backfill('odd', 'items', 'touched = 1', 'id % 2 = 1')")
    assert sql("SELECT count(*) FROM items WHERE touched <> id % 2") == 0
    assert sql("SELECT rows_seen, rows_changed FROM tidegate.backfills") == (
        count,
        (count + 1) // 2,
    )


def test_mistakes_are_named_and_record_nothing(sql):
    make_items(sql, 5)
    sql("CREATE TABLE keyless (n int)")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="keyless has no primary key"):
        sql("CALL tidegate.backfill('fill', 'keyless', 'n = 1')")
    with pytest.raises(errors.UndefinedColumn):
        sql("CALL tidegate.backfill('fill', 'items', 'tuched = 1')")
    with pytest.raises(errors.NullValueNotAllowed):
        sql("CALL tidegate.backfill('fill', 'items', 'touched = 1', NULL)")
    sql(BACKFILL)
    with pytest.raises(errors.DuplicateObject, match="began with another"):
        sql("CALL tidegate.backfill('fill', 'items', 'touched = 7')")
    assert touches(sql) == {1: 5}


def test_a_backfill_has_its_callers_rights_and_private_progress(server, sql):
    make_items(sql, 5)
    migrator = Session(server, "migrator")
    with pytest.raises(errors.InsufficientPrivilege, match="items"):
        migrator(BACKFILL)
    sql("GRANT SELECT, UPDATE ON items TO migrator, plain")
    migrator(BACKFILL)
    plain = Session(server, "plain")
    with pytest.raises(errors.InsufficientPrivilege, match="pace"):
        plain(BACKFILL)
    assert plain.rows("DELETE FROM tidegate.backfills RETURNING name") == []
    assert (touches(sql), seen(migrator)) == ({1: 5}, 5)
