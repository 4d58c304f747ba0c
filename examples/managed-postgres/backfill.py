#!/usr/bin/env python3
"""Updates every row of a PostgreSQL table once, in batches that a tidegate daemon paces.

It needs no extension and no superuser. Each batch saves its progress in its own transaction, so
after a kill the same command resumes and changes no row twice.
It covers the keys up to the highest at its first start, and no row's key may change meanwhile.
"""

import argparse
import sys
import time

import psycopg
import tidegate
from job import Job, Refused, connect
from psycopg import errors

RETRY_SECONDS = 1
# The batch has given way to the application's locks, and was rolled back.
CONFLICTS = (errors.LockNotAvailable, errors.DeadlockDetected)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("job", help="a name under which the progress is saved")
    add("--table", required=True, help="its exact name, with no quotes; it needs a primary key")
    add("--schema", default="public", help="default: public")
    add("--set", required=True, metavar="SQL", help='such as "cents = total * 100"')
    add("--where", default="true", metavar="SQL", help="change only these rows")
    add("--dsn", default="", help="a connection string; default: PGHOST and the like")
    add("--monitor", default="backfill", help="default: backfill")
    add("--token-file", help="holds the daemon's pace token, for --url")
    daemon = parser.add_mutually_exclusive_group(required=True)
    daemon.add_argument("--socket", help="the daemon's Unix socket")
    daemon.add_argument("--url", help="the daemon's address, as http://HOST:PORT")
    return parser.parse_args()


def backfill(arguments: argparse.Namespace, pacer: tidegate.Pacer) -> None:
    connection = connect(arguments.dsn)
    job = Job(
        connection, arguments.job, arguments.schema, arguments.table, arguments.set, arguments.where
    )
    progress = job.start(connection)
    if progress.is_finished:
        print(f"{job.name} had already finished: {progress.changed} rows changed")
        return
    for size in pacer.batches():
        try:
            if connection.closed:
                connection = connect(arguments.dsn)
            walked, progress = job.run_batch(connection, size)
        except psycopg.Error as error:
            # After a lost connection, the saved progress shows whether the batch committed.
            if not connection.closed and not isinstance(error, CONFLICTS):
                raise
            print(f"trying again: {str(error).strip()}", file=sys.stderr)
            time.sleep(RETRY_SECONDS)
            continue
        pacer.report(walked, remaining=job.estimate_remaining(progress))
        if progress.is_finished:
            break
    print(f"{job.name} has finished: {progress.changed} rows changed")


def main() -> None:
    arguments = parse_arguments()
    try:
        pacer = tidegate.Pacer(
            arguments.monitor,
            socket=arguments.socket,
            url=arguments.url,
            token_file=arguments.token_file,
        )
        backfill(arguments, pacer)
    except (Refused, ValueError, psycopg.Error, tidegate.Error) as error:
        sys.exit(f"backfill: {str(error).strip()}")
    except KeyboardInterrupt:
        print("interrupted; the same command resumes", file=sys.stderr)
        sys.exit(130)


if __name__ == "__main__":
    main()
