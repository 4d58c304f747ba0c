"""A batch covers exactly its keys, and costs what its rows do."""

import contextlib
import itertools
import random

import pytest
from cluster import Session
from helpers import BACKFILL, config, seen, touches
from psycopg2 import errors


def size_batches(server, rows):
    server.configure(config(group=f'interval = "10ms"; max_batch = {rows};'))
    server.sql("SELECT tidegate.set_limit('backfill', 1000000000)")


def partition(sql, column, bounds):
    for low, high in itertools.pairwise(bounds):
        sql(f"CREATE TABLE {column}{low} PARTITION OF items FOR VALUES FROM ({low}) TO ({high})")


def cost_of_backfill(server, query, ending=()):
    """How far that sum of the server's statistics moves."""
    job = Session(server)

    def read(session):
        session("SELECT pg_stat_force_next_flush()")
        return session(query)

    before = read(server.sql)
    with contextlib.suppress(ending):
        job(BACKFILL)
    return read(job) - before


def test_a_range_is_what_a_comparison_of_rows_gives(sql):
    """Also where equal values are spelled differently."""
    chance = random.Random(16)
    sql(
        """CREATE TABLE items (a numeric, b text COLLATE "und-x-icu", c int, PRIMARY KEY (a, b, c));
        INSERT INTO items SELECT * FROM generate_series(0, 2) a, unnest('{a,B,c}'::text[]) b,
                                        generate_series(0, 2) c"""
    )
    keys = sql.rows("SELECT * FROM items ORDER BY a, b, c")

    def spelled(place):
        if place in range(len(keys)):
            a, b, c = keys[place]
            return [f"{a}{chance.choice(['', '.0'])}", b, str(c)]

    for _ in range(300):
        low, high = sorted(chance.choices(range(-1, len(keys)), k=2))
        ends = [spelled(low), spelled(high), chance.choice([None, spelled(high + 1)])]
        condition = sql("SELECT tidegate.key_range('items', %s, %s, %s)", *ends)
        found = sql.rows(f"SELECT * FROM items WHERE {condition} ORDER BY a, b, c")
        assert found == keys[low + 1 : high + 1], condition


def test_a_key_that_cannot_be_compared_is_an_error(sql):
    sql("CREATE TABLE items (a json[], b int, PRIMARY KEY (a, b))")
    with pytest.raises(errors.UndefinedFunction, match="cannot be compared"):
        sql("SELECT tidegate.key_range('items', %s, %s, NULL)", ["{1}", "1"], ["{2}", "1"])


@pytest.mark.parametrize("second", ["n", "n % 10000"])
def test_a_batch_reads_no_more_for_a_long_first_column(server, sql, second):
    sql(
        f"""CREATE TABLE items (tenant int, id int, touched int DEFAULT 0, PRIMARY KEY (tenant, id))
            WITH (autovacuum_enabled = off, fillfactor = 45);
        INSERT INTO items SELECT n / 10000, {second} FROM generate_series(0, 29999) n;
        CREATE INDEX ON items (tenant); ANALYZE items"""
    )
    size_batches(server, 70)
    pages = """SELECT idx_blks_read + idx_blks_hit FROM pg_statio_user_tables
               WHERE relname = 'items'"""
    scans = "SELECT seq_scan FROM pg_stat_user_tables WHERE relname = 'items'"
    # Finding 70 keys and changing their rows each descend the index and read a leaf or two.
    assert cost_of_backfill(server, pages) < 30000 / 70 * 12
    sql("TRUNCATE tidegate.backfills")
    assert cost_of_backfill(server, scans) == 0
    assert touches(sql) == {2: 30000}


@pytest.mark.parametrize(
    ("key", "column"), [("id, ts", "ts"), ("ts, id", "ts"), ("id", "id"), ("tenant, ts", "ts")]
)
def test_a_batch_leaves_other_partitions_alone(server, sql, key, column):
    sql(
        f"""CREATE TABLE items (tenant int DEFAULT 1, id int, ts int, touched int DEFAULT 0,
                                PRIMARY KEY ({key})) PARTITION BY RANGE ({column})"""
    )
    partition(sql, column, range(0, 6001, 200))
    sql("INSERT INTO items (id, ts) SELECT n, n FROM generate_series(0, 5999) n; ANALYZE items")
    size_batches(server, 10)
    query = "SELECT sum(seq_scan + idx_scan) FROM pg_stat_user_tables WHERE schemaname = 'public'"
    # Searching and changing all 30 would take 60 scans a batch.
    assert cost_of_backfill(server, query) < 600 * 15
    assert touches(sql) == {1: 6000}


@pytest.mark.parametrize(
    ("key", "column"), [("id, ts", "ts"), ("tenant, ts", "ts"), ("tenant, id", "tenant")]
)
def test_a_batch_reads_no_more_for_a_long_partition(server, sql, key, column):
    sql(
        f"""CREATE TABLE items (tenant int, id int, ts int, touched int DEFAULT 0,
                                PRIMARY KEY ({key})) PARTITION BY RANGE ({column});
        CREATE TABLE whole PARTITION OF items DEFAULT WITH (autovacuum_enabled = off);
        INSERT INTO items SELECT 1, n, n FROM generate_series(1, 100000) n; ANALYZE items;
        ALTER TABLE items ADD CHECK (touched = 0 OR id <= 1000) NOT VALID"""
    )
    size_batches(server, 1)
    pages = "SELECT idx_blks_read + idx_blks_hit FROM pg_statio_user_tables WHERE relname = 'whole'"
    # A descent each to plan, find, change and index the new version. The index has 270 pages.
    assert cost_of_backfill(server, pages, errors.CheckViolation) < 1000 * 12
    assert seen(sql) == 1000


@pytest.mark.parametrize("seed", range(3))
def test_scattered_partitions_change_each_row_once_while_rows_are_deleted(server, sql, seed):
    chance = random.Random(seed)
    sql(
        """CREATE TABLE items (id int, ts int, tag uuid DEFAULT gen_random_uuid(),
                               touched int DEFAULT 0, PRIMARY KEY (id, ts, tag))
           PARTITION BY RANGE (ts);
        CREATE FUNCTION thin() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN DELETE FROM items WHERE id = NEW.id + 5 AND id % 3 = 0; RETURN NULL; END';
        CREATE TRIGGER thin AFTER UPDATE ON items FOR EACH ROW EXECUTE FUNCTION thin()"""
    )
    partition(sql, "ts", range(0, 121, 20))
    rows = [(id := chance.randrange(100), id + chance.randrange(20)) for _ in range(400)]
    sql("INSERT INTO items VALUES " + ", ".join(map(str, rows)))
    size_batches(server, seed + 1)
    sql(BACKFILL)
    changed = sql("SELECT rows_changed FROM tidegate.backfills")
    assert (touches(sql), 200 < changed < 400) == ({1: changed}, True)
