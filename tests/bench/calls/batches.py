"""What a paced job in PostgreSQL pays for each batch, besides its rows."""

import contextlib
import functools

import markdown
from interfaces import postgres
from timing import Benchmark, measure

ROWS = 50
# No call waits, and each batch is one row.
CONFIG = """monitors = { backfill = { limit = 1000000000; }; };
postgres = { max_batch = 1; };"""
# What people write by hand: no record to resume from, and no pacing.
PLAIN_LOOP = f"""DO $$ BEGIN
    FOR key IN 1..{ROWS} LOOP
        EXECUTE format('UPDATE orders SET n = n + 1 WHERE id > %s AND id <= %s', key - 1, key);
        COMMIT;
    END LOOP;
END $$"""
BACKFILL = "CALL tidegate.backfill('count', 'orders', 'n = n + 1')"
FORGET = "DELETE FROM tidegate.backfills"


def print_rows():
    with contextlib.ExitStack() as stack:
        sql = postgres(stack, CONFIG).sql
        sql("CREATE TABLE orders (id int PRIMARY KEY, n int DEFAULT 0)")
        sql(f"INSERT INTO orders SELECT generate_series(1, {ROWS}); ANALYZE orders")

        def run(statements, passes):
            for statement in statements * passes:
                sql(statement)

        def benchmark(calls, *statements):
            return Benchmark([sql.pid], functools.partial(run, statements), calls)

        pace, select = benchmark(1, "SELECT tidegate.pace('backfill', 1)"), benchmark(1, "SELECT 1")
        backfill, plain = benchmark(ROWS, FORGET, BACKFILL), benchmark(ROWS, PLAIN_LOOP)
        measure([pace, select, backfill, plain])
        assert sql("SELECT rows_changed FROM tidegate.backfills") == ROWS

    def compare(what, ours, their_name, theirs, most):
        baseline = f"{their_name}: {markdown.duration(theirs.seconds)}"
        ratio = ours.seconds / theirs.seconds
        return markdown.target(what, markdown.duration(ours.seconds), "", baseline, ratio, most)

    return compare("`tidegate.pace`", pace, "`SELECT 1`", select, 3) & compare(
        "A one-row batch of `tidegate.backfill`", backfill, "A bare loop of `UPDATE`", plain, 10
    )
