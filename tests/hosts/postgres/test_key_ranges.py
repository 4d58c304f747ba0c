"""A batch covers exactly its keys, and costs what its rows do."""

import contextlib
import itertools
import random

import pytest
from cluster import Session
from helpers import BACKFILL, seen, size_batches, touches
from psycopg2 import errors


def partition(sql, column, bounds):
    for low, high in itertools.pairwise(bounds):
        sql(f"CREATE TABLE {column}{low} PARTITION OF items FOR VALUES FROM ({low}) TO ({high})")


def cost_of_job(server, query, ending=(), call=BACKFILL):
    """How far that sum of the server's statistics moves."""
    job = Session(server)

    def read(session):
        session("SELECT pg_stat_force_next_flush()")
        return session(query)

    before = read(server.sql)
    with contextlib.suppress(ending):
        job(call)
    return read(job) - before


@pytest.mark.parametrize("order", ["a, b, c", "a, b DESC, c", 'a, b COLLATE "C", c DESC'])
def test_a_range_is_what_a_comparison_of_rows_gives(sql, order):
    """Also where equal values are spelled differently."""
    chance = random.Random(16)
    sql(
        """CREATE TABLE items (a numeric NOT NULL, b text COLLATE "und-x-icu" NOT NULL,
                               c int NOT NULL);
        INSERT INTO items SELECT * FROM generate_series(0, 2) a, unnest('{a,B,c}'::text[]) b,
                                        generate_series(0, 2) c"""
    )
    sql(f"CREATE UNIQUE INDEX ON items ({order})")
    (key,) = sql("SELECT tidegate.usable_keys('items')")
    keys = sql.rows(f"SELECT * FROM items ORDER BY {order}")

    def spelled(place):
        if place in range(len(keys)):
            a, b, c = keys[place]
            return [f"{a}{chance.choice(['', '.0'])}", b, str(c)]

    for _ in range(300):
        low, high = sorted(chance.choices(range(-1, len(keys)), k=2))
        ends = [spelled(low), spelled(high), chance.choice([None, spelled(high + 1)])]
        hides = chance.random() < 0.5
        condition = sql("SELECT tidegate.key_range('items', %s, %s, %s, %s, %s)", key, *ends, hides)
        found = sql.rows(f"SELECT * FROM items WHERE {condition} ORDER BY {order}")
        assert found == keys[low + 1 : high + 1], condition
        skipped = chance.randrange(5)
        query = "SELECT tidegate.next_keys('items', %s, %s, %s, %s, 4, %s)"
        source = sql(query, key, *ends[:2], skipped, hides)
        assert (sql.rows(f"SELECT * FROM {source}") if source else []) == found[skipped:][:4]


def test_a_key_that_cannot_be_compared_is_an_error(sql):
    sql("CREATE TABLE items (a json[], b int, PRIMARY KEY (a, b))")
    with pytest.raises(errors.UndefinedFunction, match="comparison function for type json"):
        query = "SELECT tidegate.key_range('items', 'a ASC, b ASC', %s, %s, NULL, false)"
        sql(query, ["{1}", "1"], ["{2}", "1"])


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
    assert cost_of_job(server, pages) < 30000 / 70 * 12
    sql("TRUNCATE tidegate.backfills")
    assert cost_of_job(server, scans) == 0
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
    assert cost_of_job(server, query) < 600 * 15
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
    assert cost_of_job(server, pages, errors.CheckViolation) < 1000 * 12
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


INDEX_PAGES = (
    "SELECT idx_blks_read + idx_blks_hit FROM pg_statio_user_tables WHERE relname = 'items'"
)
ROWS_READ = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'items'"


def make_large(sql, key, count):
    sql(
        f"""CREATE TABLE items (tenant int NOT NULL, id int NOT NULL, code text NOT NULL,
                                state int DEFAULT 0, touched int DEFAULT 0)
            WITH (autovacuum_enabled = off);
        INSERT INTO items SELECT n / 20000, n, md5(n::text) FROM generate_series(1, {count}) n;
        CREATE UNIQUE INDEX ON items ({key}); ANALYZE items"""
    )


@pytest.mark.parametrize(
    "key",
    [
        "id",
        "id DESC NULLS LAST",
        "tenant, id",
        "tenant, id DESC",
        "tenant DESC, code, id DESC",
        'code COLLATE "und-x-icu"',
        "tenant, code text_pattern_ops",
    ],
)
@pytest.mark.parametrize("job", ["purge('j', 'items'", "backfill('j', 'items', 'touched = 1'"])
def test_a_batch_reads_only_its_own_rows_when_few_match(server, sql, key, job):
    make_large(sql, key, 40000)
    size_batches(server, 200)
    call = f"CALL tidegate.{job}, 'id % 10000 = 7')"
    # A row is read to find the batch's end, by one scan for each column at most, and to test it.
    assert cost_of_job(server, ROWS_READ, call=call) < 40000 * 5
    assert sql("SELECT rows_seen, rows_changed FROM tidegate.backfills") == (40000, 4)
    sql("TRUNCATE tidegate.backfills")
    assert cost_of_job(server, INDEX_PAGES, call=call) < 40000 / 200 * 30


@pytest.mark.parametrize("job", ["purge('j', 'items'", "backfill('j', 'items', 'touched = 1'"])
def test_old_statistics_do_not_lead_each_batch_through_the_conditions_index(server, sql, job):
    make_large(sql, "id", 40000)
    sql("UPDATE items SET state = 1 WHERE id > 30000; CREATE INDEX by_state ON items (state)")
    size_batches(server, 200)
    query = "SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname = 'items'"
    assert cost_of_job(server, query, call=f"CALL tidegate.{job}, 'state = 1')") < 40000 * 4
    assert sql("SELECT rows_changed FROM tidegate.backfills") == 10000


def test_a_condition_with_a_subquery_reads_only_its_batchs_share_of_the_other_table(server, sql):
    make_large(sql, "id", 40000)
    sql(
        """CREATE TABLE owners AS SELECT id FROM items WHERE id % 10000 <> 7;
        ALTER TABLE owners ADD PRIMARY KEY (id); ANALYZE owners"""
    )
    size_batches(server, 20)
    call = "CALL tidegate.purge('j', 'items', 'id IN (SELECT id FROM owners) AND id > 39000')"
    assert cost_of_job(server, ROWS_READ.replace("items", "owners"), call=call) < 40000 * 2
    assert sql("SELECT rows_changed FROM tidegate.backfills") == 1000


@pytest.mark.parametrize("key", ["id", "id, tenant"])
def test_a_purge_reads_no_more_for_what_it_has_deleted(server, sql, key):
    """Once ANALYZE has run and VACUUM has not, the planner's own look-ups could cross all that."""
    make_large(sql, key, 200000)
    sql("CREATE TABLE pins (id int); INSERT INTO pins VALUES (150001)")
    sql(
        """CREATE FUNCTION pin() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
            ASSERT NOT EXISTS (SELECT FROM pins JOIN gone USING (id)); RETURN NULL; END';
        CREATE TRIGGER pin AFTER DELETE ON items REFERENCING OLD TABLE gone
        EXECUTE FUNCTION pin()"""
    )
    call = "CALL tidegate.purge('j', 'items', 'true')"
    size_batches(server, 10000)
    with pytest.raises(errors.AssertFailure):
        sql(call)
    sql("UPDATE pins SET id = 150401; ANALYZE items")
    # This marks the deleted rows' index entries as dead, as any query would.
    assert sql("SELECT min(id) FROM items") == 150001
    size_batches(server, 4)
    # The deleted rows fill over 400 pages of the index.
    assert cost_of_job(server, INDEX_PAGES, errors.AssertFailure, call) < 100 * 30
    assert seen(sql) == 150400
