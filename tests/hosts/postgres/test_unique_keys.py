"""Which key a job walks, and that any key takes it to each row once."""

import contextlib
import itertools
import random
import re
import uuid

import pytest
from helpers import BACKFILL, PURGE, seen, size_batches, touches
from psycopg2 import errors

WORDS = ["", " ", "a", "A", "ab", "a b", "B", "é", "Z", "it's", "\\", "NULL", "{,}", "10", "9"]
# Each type's values, and the ways to index it.
TYPES = {
    "int": (range(-4, 5), [""]),
    "numeric": (["-1", "0.5", "1.50", "2", "10", "NaN"], [""]),
    "uuid": ([str(uuid.UUID(int=n * 37**23)) for n in range(9)], [""]),
    "date": (["-infinity", "2027-01-02", "2027-02-01", "infinity"], [""]),
    "boolean": (["t", "f"], [""]),
    "text": (WORDS, ["", 'COLLATE "und-x-icu"', "text_pattern_ops"]),
    'varchar(9) COLLATE "und-x-icu"': (WORDS, ["", 'COLLATE "C"', "varchar_pattern_ops"]),
}
ORDERS = ["", "DESC", "NULLS FIRST", "DESC NULLS LAST"]


def make_random_items(sql, chance):
    """Gives the number of rows. Their ids are not part of the key."""
    types = chance.choices(list(TYPES), k=chance.randint(1, 4))
    columns = ", ".join(f"k{place} {kind} NOT NULL" for place, kind in enumerate(types))
    place = chance.randrange(len(types))
    method = chance.choice([None, None, "HASH", "RANGE"])
    layout = f"PARTITION BY {method} (k{place})" if method else ""
    sql(f"CREATE TABLE items ({columns}, id serial, touched int DEFAULT 0) {layout}")
    if method:
        middle = chance.choice(TYPES[types[place]][0])
        bounds = {
            "HASH": [f"FOR VALUES WITH (MODULUS 3, REMAINDER {n})" for n in range(3)],
            "RANGE": ["FOR VALUES FROM (MINVALUE) TO (%s)", "DEFAULT"],
        }
        for number, bound in enumerate(bounds[method]):
            values = [str(middle)] * bound.count("%s")
            sql(f"CREATE TABLE part{number} PARTITION OF items {bound}", *values)
    ways = [chance.choice(TYPES[kind][1]) for kind in types]
    if method:
        ways[place] = ""
    key = ", ".join(f"k{place} {way} {chance.choice(ORDERS)}" for place, way in enumerate(ways))
    sql(f"CREATE UNIQUE INDEX ON items ({key}) {chance.choice(['', 'INCLUDE (id, touched)'])}")
    keys = list(itertools.product(*(TYPES[kind][0] for kind in types)))
    rows = chance.sample(keys, min(len(keys), 80))
    sql("INSERT INTO items VALUES " + ", ".join(["%s"] * len(rows)), *rows)
    return len(rows)


@pytest.mark.parametrize("seed", range(40))
def test_any_key_takes_an_interrupted_job_to_each_row_once(server, sql, seed):
    chance = random.Random(seed)
    count = make_random_items(sql, chance)
    size_batches(server, chance.choice([1, 2, 3, 7]))
    # A sequence is not rolled back, so every 23rd row fails its batch once.
    sql(
        """CREATE SEQUENCE changes;
        CREATE FUNCTION trip() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN ASSERT nextval('changes') % 23 <> 0; RETURN NULL; END $$;
        CREATE TRIGGER trip AFTER UPDATE OR DELETE ON items FOR EACH ROW EXECUTE FUNCTION trip()"""
    )
    for call in [BACKFILL, PURGE]:
        for _ in range(count):
            with contextlib.suppress(errors.AssertFailure):
                sql(call)
                break
    left = sql.rows("SELECT id, touched FROM items ORDER BY id")
    assert left == [(id, 1) for id in range(1, count + 1) if id % 3]
    records = sql.rows("SELECT rows_seen, rows_changed FROM tidegate.backfills ORDER BY name")
    assert records == [(count, count), (count, count // 3)]


def make_keyless(sql):
    sql(
        """CREATE TABLE items (id int NOT NULL, other int NOT NULL, word text NOT NULL, loose int,
                               touched int DEFAULT 0);
        INSERT INTO items SELECT n, -n, md5(n::text), n FROM generate_series(1, 30) n"""
    )


def key_of(sql):
    return sql("SELECT key_columns FROM tidegate.backfills")


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ("ADD UNIQUE (other), ADD PRIMARY KEY (id, other)", "id ASC, other ASC"),
        ("ADD UNIQUE (id, other), ADD UNIQUE (word)", 'word COLLATE "default" ASC'),
        ("ADD UNIQUE (loose), ADD UNIQUE (id) DEFERRABLE, ADD UNIQUE (other)", "other ASC"),
        ("ADD UNIQUE (id) INCLUDE (loose)", "id ASC"),
        ("ADD PRIMARY KEY (id, touched), ADD UNIQUE (other)", "other ASC"),
        (
            """ADD sum int GENERATED ALWAYS AS (id + touched) STORED PRIMARY KEY,
               ADD UNIQUE (other)""",
            "other ASC",
        ),
    ],
)
def test_the_best_key_that_a_backfill_leaves_alone_is_chosen(server, sql, change, key):
    make_keyless(sql)
    sql(f"ALTER TABLE items {change}")
    sql("DELETE FROM items WHERE id % 2 = 0")
    size_batches(server, 4)
    sql(BACKFILL)
    assert (key_of(sql), touches(sql)) == (key, {1: 15})


@pytest.mark.parametrize("call", [BACKFILL, PURGE])
@pytest.mark.parametrize(
    ("index", "reason"),
    [
        ("CREATE INDEX ON items (id)", "walk along\nHINT"),
        ("CREATE UNIQUE INDEX i ON items (id) WHERE id > 5", "i is partial"),
        ("CREATE UNIQUE INDEX i ON items (id, lower(word))", "i is on an expression"),
        ("CREATE UNIQUE INDEX i ON items (id, id)", "i repeats a column"),
        ("CREATE UNIQUE INDEX i ON items (id, loose)", "ALTER loose SET NOT NULL"),
        ("ALTER TABLE items ADD CONSTRAINT i UNIQUE (id) DEFERRABLE", "i is deferrable"),
        ("CREATE UNIQUE INDEX CONCURRENTLY i ON items (other)", "i is invalid.*REINDEX"),
    ],
)
def test_a_table_without_a_usable_key_is_refused_with_the_reason(sql, call, index, reason):
    make_keyless(sql)
    sql("UPDATE items SET other = 0")
    with contextlib.suppress(errors.UniqueViolation):
        sql(index)
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match=reason) as refusal:
        sql(call)
    assert "Create a unique index" in refusal.value.diag.message_hint
    assert (touches(sql), key_of(sql)) == ({0: 30}, None)


def test_a_column_that_may_hold_nulls_serves_once_the_advice_is_followed(sql):
    make_keyless(sql)
    sql("CREATE UNIQUE INDEX ON items (loose)")
    if sql.connection.server_version >= 180000:
        sql("ALTER TABLE items ADD NOT NULL loose NOT VALID")
    with pytest.raises(errors.ObjectNotInPrerequisiteState) as refusal:
        sql(BACKFILL)
    sql(re.search("ALTER.*NULL", refusal.value.diag.message_detail)[0])
    sql(BACKFILL)
    assert touches(sql) == {1: 30}


def test_a_view_and_an_unfinished_partitioned_index_are_refused(sql):
    sql(
        """CREATE TABLE items (id int NOT NULL) PARTITION BY RANGE (id);
        CREATE TABLE part PARTITION OF items DEFAULT; CREATE UNIQUE INDEX ON ONLY items (id);
        CREATE VIEW shown AS TABLE items"""
    )
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="attach an index"):
        sql(PURGE)
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="Name the table"):
        sql(PURGE.replace("items", "shown"))


def test_a_collation_that_ignores_case_orders_the_walk(server, sql):
    sql(
        """CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = off);
        CREATE TABLE items (word text NOT NULL, id int NOT NULL, touched int DEFAULT 0);
        CREATE UNIQUE INDEX ON items (word COLLATE blind, id DESC);
        INSERT INTO items SELECT chr(65 + n % 2 * 32 + n / 10), n FROM generate_series(1, 60) n"""
    )
    size_batches(server, 3)
    sql(BACKFILL)
    sql(PURGE)
    assert touches(sql) == {1: 40}


@pytest.fixture
def halfway(server, sql):
    """A backfill that has stopped on its way along the index `walked`."""
    make_keyless(sql)
    sql(
        """CREATE UNIQUE INDEX walked ON items (word, id DESC); UPDATE items SET word = id / 4;
        ALTER TABLE items ADD CONSTRAINT snag CHECK (touched = 0 OR id <> 17)"""
    )
    size_batches(server, 3)
    with pytest.raises(errors.CheckViolation):
        sql(BACKFILL)
    sql("ALTER TABLE items DROP CONSTRAINT snag")
    assert 0 < seen(sql) < 30


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE items ADD PRIMARY KEY (other)",
        "REINDEX INDEX CONCURRENTLY walked",
        "ALTER TABLE items ALTER id TYPE bigint",
        "DROP INDEX walked; CREATE UNIQUE INDEX ON items (word DESC, id NULLS FIRST)",
    ],
)
def test_a_job_keeps_the_key_that_it_began_with(sql, halfway, change):
    key = key_of(sql)
    sql(change)
    sql(BACKFILL)
    assert (key_of(sql), touches(sql)) == (key, {1: 30})


@pytest.mark.parametrize(
    ("change", "repair"),
    [
        ("DROP INDEX walked", "CREATE UNIQUE INDEX ON items (word, id DESC)"),
        (
            "DROP INDEX walked; CREATE UNIQUE INDEX ON items (word, id)",
            "CREATE UNIQUE INDEX ON items (word, id DESC)",
        ),
        ("ALTER TABLE items ALTER id DROP NOT NULL", "ALTER TABLE items ALTER id SET NOT NULL"),
        ("ALTER TABLE items RENAME word TO term", "ALTER TABLE items RENAME term TO word"),
        (
            'ALTER TABLE items ALTER word TYPE text COLLATE "und-x-icu"',
            "ALTER TABLE items ALTER word TYPE text",
        ),
        (
            "ALTER TABLE items ALTER id TYPE text",
            "ALTER TABLE items ALTER id TYPE int USING id::int",
        ),
    ],
)
def test_a_job_whose_key_has_gone_waits_for_it_and_takes_no_other(sql, halfway, change, repair):
    before = touches(sql)
    sql(f"{change}; ALTER TABLE items ADD PRIMARY KEY (other)")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match=r"(?s)has gone.*Restore the key"):
        sql(BACKFILL)
    assert touches(sql) == before
    sql(repair)
    sql(BACKFILL)
    assert touches(sql) == {1: 30}


def test_a_finished_job_needs_no_key(sql, halfway):
    sql(BACKFILL)
    sql("DROP INDEX walked")
    sql(BACKFILL)
    assert "already finished" in sql.connection.notices[-1]
