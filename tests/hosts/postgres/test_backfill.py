"""The backfill."""

import itertools
import re

import pytest
from cluster import Session
from daemon import eventually
from driver import PATIENCE, ROOT
from helpers import (
    BACKFILL,
    advances,
    config,
    holds_snapshot,
    is_blocked,
    is_waiting,
    later_ticks,
    make_items,
    seen,
    status,
    touches,
)
from psycopg2 import errors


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


def test_a_forecast_too_far_for_a_timestamp_leaves_the_view_readable(server, sql):
    job, remaining = Session(server), itertools.count(9 * 10**15, -1)

    def is_far():
        job("SELECT tidegate.pace('backfill', 0, %s)", next(remaining))
        return status(sql, "(detail #> '{forecast,finish}') > '1e16' AND finish IS NULL")

    eventually(is_far)


def test_a_pause_holds_a_backfill_but_not_vacuum(sql, background):
    make_items(sql, 500)
    sql("SELECT tidegate.pause('backfill', reason => 'peak')")
    job = background(BACKFILL)
    eventually(lambda: is_waiting(sql, job))
    eventually(lambda: not holds_snapshot(sql, job))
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


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("uuid", "md5(n::text)::uuid"),
        ("char(9)", "n::text"),
        ('text COLLATE "und-x-icu"', "chr(65 + n % 2 * 32 + n / 2)"),
        ("bytea", "decode(md5(n::text), 'hex')"),
        ("real", "n / 7.0"),
        ("numeric", "CASE n WHEN 1 THEN 'NaN' ELSE n / 7.0 END"),
        ("timestamptz", "now() + n * interval '1 us'"),
        ("interval", "n * interval '-1 day 1 s'"),
        ("int[]", "ARRAY[n % 3, n]"),
        ("pair", "(n % 3, n::text)::pair"),
        ("varchar(9)", "n::text"),
        ("bit(8)", "n::bit(8)"),
        ("cidr", "('10.0.' || n || '.0/24')::cidr"),
        ("int4range", "int4range(n % 3, n + 5)"),
        ("known_grade", "n::text::grade"),
    ],
)
def test_keys_of_many_types(server, sql, kind, value):
    server.configure(config(group='interval = "10ms"; max_batch = 7;'))
    sql("CREATE TYPE pair AS (a int, b text)")
    sql(f"CREATE TYPE grade AS ENUM {tuple(map(str, range(30, 0, -1)))}")
    sql("CREATE DOMAIN known_grade AS grade")
    sql(f"CREATE TABLE items (id {kind} PRIMARY KEY, touched int DEFAULT 0)")
    sql(f"INSERT INTO items SELECT {value} FROM generate_series(1, 30) n")
    sql(BACKFILL)
    assert touches(sql) == {1: 30}
    sql("CALL tidegate.purge('trim', 'items', 'touched = 1')")
    assert touches(sql) == {}


def test_a_key_is_never_compared_by_another_types_operators(server, sql):
    """Out of reach of its own operators, citext sorts as citext but compares as text."""
    server.configure(config(group='interval = "10ms"; max_batch = 7;'))
    sql("CREATE SCHEMA aside; CREATE EXTENSION citext SCHEMA aside")
    sql("CREATE DOMAIN email AS aside.citext")
    sql("CREATE TABLE items (id email PRIMARY KEY, touched int DEFAULT 0)")
    sql("INSERT INTO items SELECT chr(65 + n % 2 * 32 + n) FROM generate_series(0, 25) n")
    sql(BACKFILL)
    assert touches(sql) == {1: 26}
    sql("CALL tidegate.purge('trim', 'items', 'touched = 1')")
    assert touches(sql) == {}
    sql("DROP SCHEMA aside CASCADE")


@pytest.mark.parametrize("assignments", ["id = id + 15", "(touched, id) = (1, -id) -- flip"])
def test_assigning_to_the_key_is_refused(sql, assignments):
    make_items(sql, 5)
    with pytest.raises(errors.InvalidParameterValue, match="must not change the key"):
        sql("CALL tidegate.backfill('fill', 'items', %s)", assignments)
    assert sql("SELECT sum(id) FROM items") == 15


def test_a_new_primary_key_stops_a_running_backfill(sql, background):
    make_items(sql, 20000)
    sql("ALTER TABLE items ADD other int; UPDATE items SET other = -id")
    sql("SELECT tidegate.set_limit('backfill', 100)")
    job = background(BACKFILL)
    advances(sql)
    sql("SELECT tidegate.pause('backfill')")
    eventually(lambda: is_waiting(sql, job))
    sql("ALTER TABLE items DROP CONSTRAINT items_pkey, ADD PRIMARY KEY (other)")
    sql("SELECT tidegate.resume('backfill')")
    assert "walks along has gone" in str(job.exception(PATIENCE))
    assert touches(sql) == {1: seen(sql), 0: 20000 - seen(sql)}


def test_a_right_to_one_column_is_enough_beside_an_identity_key(server, sql):
    make_items(sql, 5)
    sql("ALTER TABLE items ALTER id ADD GENERATED ALWAYS AS IDENTITY")
    sql("GRANT SELECT, UPDATE (touched) ON items TO migrator")
    Session(server, "migrator")(BACKFILL)
    assert touches(sql) == {1: 5}


@pytest.mark.parametrize("roles", [("migrator", "postgres"), ("postgres", "migrator")])
def test_another_role_does_not_start_the_same_backfill_over(server, sql, roles):
    make_items(sql, 5)
    sql("GRANT SELECT, UPDATE ON items TO migrator")
    Session(server, roles[0])(BACKFILL)
    with pytest.raises(errors.DuplicateObject, match="another role"):
        Session(server, roles[1])(BACKFILL)
    assert touches(sql) == {1: 5}


def test_a_role_cannot_take_a_name_on_a_table_that_it_may_not_change(server, sql):
    make_items(sql, 5)
    with pytest.raises(errors.InsufficientPrivilege):
        Session(server, "plain")(
            """INSERT INTO tidegate.backfills
               (name, target, key_columns, assignments, condition, rows_expected)
               VALUES ('fill', 'items'::regclass, '', '', '', 0)"""
        )


@pytest.mark.parametrize("isolation", ["read committed", "serializable"])
def test_a_batch_gives_way_to_a_transaction_that_holds_one_of_its_rows(
    server, sql, background, isolation
):
    make_items(sql, 10)
    client = Session(server)
    client("BEGIN; UPDATE items SET touched = touched + 10 WHERE id = 3")
    sql("ALTER DATABASE postgres SET default_transaction_isolation = %s", isolation)
    job = background(BACKFILL)
    sql("ALTER DATABASE postgres RESET default_transaction_isolation")
    try:
        eventually(lambda: is_blocked(sql, job.session.pid))
        # If the batch kept its first rows while it waited, this would be a deadlock.
        client("SET deadlock_timeout = '1h'; UPDATE items SET touched = touched + 10 WHERE id = 1")
    finally:
        client("COMMIT")
    job.result(PATIENCE)
    assert touches(sql) == {1: 8, 11: 2}


def test_the_callers_lock_timeout_ends_a_wait_for_one_row(server, sql):
    make_items(sql, 10)
    client, caller = Session(server), Session(server)
    client("BEGIN; SELECT FROM items WHERE id = 3 FOR UPDATE")
    caller("SET lock_timeout = '20ms'")
    try:
        with pytest.raises(errors.LockNotAvailable):
            caller(BACKFILL)
    finally:
        client("COMMIT")
    assert touches(sql) == {1: 2, 0: 8}


@pytest.mark.parametrize("keys", ["enabled = false;", "enabled = true; observe = true;"])
def test_a_monitor_that_is_off_or_observes_gives_the_static_limit(server, sql, keys):
    overload = "busy = 0.001; signals = { standby_lag = { stop_at = 1; }; };"
    sql("SELECT pg_create_physical_replication_slot('idle', true)")
    try:
        server.configure(config(f"limit = 40000; {overload}").replace("enabled = true;", keys))
        make_items(sql, 2500)
        assert {limit for limit, _ in later_ticks(sql)} == {40000}
        assert sql("SELECT max(standby_lag) FROM tidegate.history") > 1
        sql(BACKFILL)
    finally:
        sql("SELECT pg_drop_replication_slot('idle')")
    assert sql.rows("SELECT count(*) FROM items GROUP BY xmin::text ORDER BY min(id)") == [
        (1000,),
        (1000,),
        (500,),
    ]


@pytest.mark.parametrize("loss", ["renamed", "removed", "broken"])
def test_a_job_whose_monitor_has_gone_does_no_more(server, sql, background, loss):
    make_items(sql, 20000)
    sql("SELECT tidegate.set_limit('backfill', 100)")
    job = background(BACKFILL)
    advances(sql)
    if loss == "broken":
        server.write("monitors = {")
        sql("SELECT pg_reload_conf()")
        eventually(lambda: sql("SELECT reload_error FROM tidegate.config"))
        assert status(sql, '"limit"') == 100
        sql("SELECT pg_terminate_backend(%s)", server.pid_of("tidegate"))
    else:
        other = config().replace("backfill", "other")
        server.configure(other if loss == "renamed" else re.sub("monitors.*", "", other))
    assert re.search("no monitor named|no configuration", str(job.exception(PATIENCE)))
    # At 100 rows a second, a batch is 10 rows.
    batches = "SELECT DISTINCT count(*) FROM items WHERE touched = 1 GROUP BY xmin::text"
    assert sql.rows(batches) == [(10,)]


def test_the_changelogs_upgrade_keeps_the_records(server, sql):
    (upgrade,) = re.findall(r"```sql\n(.*?)```", (ROOT / "CHANGELOG.md").read_text(), re.S)
    sql("CREATE DATABASE upgraded")
    other = Session(server, dbname="upgraded")
    other("CREATE EXTENSION tidegate")
    make_items(other, 50)
    other(BACKFILL)
    before = other("TABLE tidegate.backfills")
    other(upgrade)
    assert other("TABLE tidegate.backfills") == before
    other(BACKFILL)
    assert touches(other) == {1: 50}
