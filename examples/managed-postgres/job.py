"""A backfill's SQL: walking a table's primary key, and saving how far it has come.

Statements that hold a name or the user's SQL are composed with psycopg.sql and have no parameters,
so a % in either stays as it is.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import psycopg
from psycopg import errors
from psycopg.sql import SQL, Composable, Identifier, Literal

Connection = psycopg.Connection[tuple[Any, ...]]
Key = list[str]

PROGRESS_TABLE = "backfill_progress"

# Set for each transaction, as a pooler requires.
TRANSACTION_SETTINGS = """
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    -- Under the usual deadlock_timeout, so that the batch gives way first.
    SET LOCAL lock_timeout = '500ms';
    -- A script that is suspended in a batch must not keep its locks.
    SET LOCAL idle_in_transaction_session_timeout = '10s';
    -- A floating-point key that was saved rounded could leave rows out.
    SET LOCAL extra_float_digits = 1;
    -- Fail if a policy would hide rows, and do not skip them.
    SET LOCAL row_security = off
"""

FIND_TABLE = """
    SELECT c.reltuples, ARRAY(
        SELECT a.attname::text
        FROM pg_constraint k
        JOIN pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = ANY (k.conkey)
        WHERE k.conrelid = c.oid AND k.contype = 'p'
        ORDER BY array_position(k.conkey, a.attnum))
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = %s AND c.relname = %s
"""

CREATE_PROGRESS = """
    CREATE TABLE IF NOT EXISTS {progress} (
        job text PRIMARY KEY,
        definition text[] NOT NULL,
        end_key text[],
        last_key text[],
        walked bigint NOT NULL DEFAULT 0,
        changed bigint NOT NULL DEFAULT 0,
        finished boolean NOT NULL)
"""


class Refused(Exception):
    pass


class Progress(NamedTuple):
    end_key: Key
    last_key: Key | None
    walked: int
    changed: int
    is_finished: bool


def connect(dsn: str) -> Connection:
    # Statements that are prepared across transactions would not work behind every pooler.
    return psycopg.connect(
        dsn,
        autocommit=True,
        client_encoding="utf8",
        prepare_threshold=None,
        application_name="tidegate-backfill",
    )


@contextmanager
def transaction(connection: Connection) -> Iterator[None]:
    with connection.transaction():
        connection.execute(TRANSACTION_SETTINGS)
        yield


class Job:
    def __init__(
        self, connection: Connection, name: str, schema: str, table: str, changes: str, where: str
    ) -> None:
        found = connection.execute(FIND_TABLE, (schema, table)).fetchone()
        if not found:
            raise Refused(f'there is no table "{table}" in the schema "{schema}"')
        self.estimated_rows, self.key_names = found
        if not self.key_names:
            raise Refused(f'"{table}" has no primary key to walk; add one first')
        self.name = name
        self.schema = schema
        self.definition = [table, changes, where, *self.key_names]
        self.parts: dict[str, Composable] = {
            "job": Literal(name),
            "table": Identifier(schema, table),
            "progress": Identifier(schema, PROGRESS_TABLE),
            "key": self.for_each_key_column("{}"),
            "descending": self.for_each_key_column("{} DESC"),
            # As JSON writes them, which DateStyle does not change.
            "key_texts": self.for_each_key_column("to_jsonb({}) #>> ARRAY[]::text[]"),
            # The newline ends any comment.
            "changes": SQL(changes + "\n"),
            "where": SQL(where + "\n"),
        }

    def for_each_key_column(self, template: str) -> Composable:
        return SQL(", ").join(SQL(template).format(Identifier(name)) for name in self.key_names)

    def compose(self, template: str, **more: Composable) -> Composable:
        return SQL(template).format(**self.parts, **more)

    def execute(
        self, connection: Connection, template: str, **more: Composable
    ) -> psycopg.Cursor[tuple[Any, ...]]:
        return connection.execute(SQL(template).format(**self.parts, **more))

    def key_range(self, after: Key | None, up_to: Key) -> Composable:
        """The values are untyped literals, so each takes its column's type and collation."""

        def bound(template: str, key: Key) -> Composable:
            return self.compose(template, values=SQL(", ").join(map(Literal, key)))

        upper = bound("({key}) <= ({values})", up_to)
        return upper if after is None else bound("({key}) > ({values}) AND ", after) + upper

    def check_statement(self, connection: Connection) -> None:
        """A row whose key changed could be met again. The server refuses to set a column twice."""
        check = """PREPARE checked AS UPDATE {table} SET {changes} {more} WHERE ({where});
                   DEALLOCATE checked"""
        self.execute(connection, check, more=SQL(""))
        try:
            self.execute(
                connection, check, more=SQL(", ") + self.for_each_key_column("{} = DEFAULT")
            )
        except errors.SyntaxError as error:
            raise Refused("--set must not change the primary key") from error

    def start(self, connection: Connection) -> Progress:
        """Records the job, unless an earlier run has."""
        with transaction(connection):
            # Nothing that the application needs is held here, and another copy may be in a batch.
            connection.execute("SET LOCAL lock_timeout = 0")
            connection.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", (PROGRESS_TABLE,))
            self.check_statement(connection)
            # IF NOT EXISTS alone would need the right to create tables.
            if not connection.execute(FIND_TABLE, (self.schema, PROGRESS_TABLE)).fetchone():
                self.execute(connection, CREATE_PROGRESS)
            self.execute(
                connection,
                """INSERT INTO {progress} (job, definition, end_key, finished)
                   SELECT {job}, {definition}, end_key, end_key IS NULL
                   FROM (SELECT (SELECT ARRAY[{key_texts}] AS "tidegate key" FROM {table}
                                 ORDER BY {descending} LIMIT 1) AS end_key) AS found
                   ON CONFLICT DO NOTHING""",
                definition=Literal(self.definition),
            )
            return self.lock_progress(connection)

    def lock_progress(self, connection: Connection) -> Progress:
        """Copies of the job take turns at this lock, and each then sees what the last one did."""
        saved = self.execute(
            connection,
            """SELECT definition, end_key, last_key, walked, changed, finished
               FROM {progress} WHERE job = {job} FOR UPDATE""",
        ).fetchone()
        if not saved:
            raise Refused(f"the progress of {self.name} has been deleted")
        if saved[0] != self.definition:
            raise Refused(
                f"{self.name} was started with another table, --set, --where or primary key: "
                f"{saved[0]}; repeat that command, or choose a new name"
            )
        return Progress(*saved[1:])

    def run_batch(self, connection: Connection, size: int) -> tuple[int, Progress]:
        """Walks up to `size` rows. Gives how many it walked, and the progress that it saved."""
        with transaction(connection):
            before = self.lock_progress(connection)
            if before.is_finished:
                return 0, before
            found = self.execute(
                connection,
                """SELECT count(*) OVER () AS "tidegate count", ARRAY[{key_texts}] AS "tidegate key"
                   FROM (SELECT {key} FROM {table} WHERE {rest}
                         ORDER BY {key} LIMIT {size}) AS batch
                   ORDER BY {descending} LIMIT 1""",
                rest=self.key_range(before.last_key, before.end_key),
                size=Literal(size),
            ).fetchone()
            walked, last_key = found or (0, before.end_key)
            changed = self.execute(
                connection,
                "UPDATE {table} SET {changes} WHERE {batch} AND ({where})",
                batch=self.key_range(before.last_key, last_key),
            ).rowcount
            after = Progress(
                before.end_key,
                last_key,
                before.walked + walked,
                before.changed + changed,
                walked < size,
            )
            self.execute(
                connection,
                """UPDATE {progress} SET (last_key, walked, changed, finished) = ({saved})
                   WHERE job = {job}""",
                saved=SQL(", ").join(map(Literal, after[1:])),
            )
        return walked, after

    def estimate_remaining(self, progress: Progress) -> int | None:
        """By the planner's count of rows. None if the table has not been analysed, or has grown."""
        if progress.is_finished:
            return 0
        remaining = int(self.estimated_rows) - progress.walked
        return remaining if remaining > 0 else None
