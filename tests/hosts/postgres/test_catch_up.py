"""A job that runs at a slow standby's pace must still let that standby catch up."""

import os
import signal
import time
from pathlib import Path

import pytest
from cluster import Server, Session
from daemon import eventually
from helpers import config, replay_paused, status, write
from pacing_comparison import repeating

KEYS = "busy = 60000; signals = { standby_lag = { busy = 4000000; }; };"
# Jobs give way after 15 s.
GRACE_SECONDS = 20
ENDLESS_JOB = """DO $$ DECLARE batch bigint := 0; BEGIN LOOP
    CALL tidegate.next_batch('backfill', batch, batch);
    UPDATE items SET touched = touched + 1 WHERE id <= batch;
END LOOP; END $$"""


def is_catching_up(sql):
    return status(sql, "detail ? 'catching_up'")


@pytest.fixture
def slow_standby(installed, server):
    """Its replay is stopped for most of the time that it has work."""
    standby = Server(installed, "slow")
    standby.follow(server, "slow")
    standby.set(max_standby_streaming_delay=f"{GRACE_SECONDS}s")

    def replay_briefly():
        # With nothing to replay it must wake at once, as a real one does.
        if "State:\tR" in Path(f"/proc/{replayer}/status").read_text():
            os.kill(replayer, signal.SIGSTOP)
            time.sleep(0.05)
            os.kill(replayer, signal.SIGCONT)
        time.sleep(0.001)

    try:
        standby.start()
        replayer = standby.pid_of("startup")
        with repeating(replay_briefly):
            yield standby
    finally:
        standby.stop()


def test_a_long_job_does_not_make_the_standby_cancel_queries(server, sql, slow_standby, background):
    sql("CREATE TABLE items (id int PRIMARY KEY, touched int DEFAULT 0) WITH (fillfactor = 40)")
    sql("INSERT INTO items SELECT generate_series(1, 10000)")
    server.configure(config(KEYS, group="").replace("100000;", "1000000;"))
    job = background(ENDLESS_JOB)
    waits = []
    end = time.monotonic() + GRACE_SECONDS + 6
    while time.monotonic() < end:
        waits.append(is_catching_up(sql))
        time.sleep(0.05)
    assert not job.done(), job.result()
    # The job's pruning conflicts with this query's snapshot.
    assert Session(slow_standby)("SELECT count(*), pg_sleep(1) FROM items")[0] == 10000
    assert sum(waits) < len(waits) / 4


def test_only_jobs_that_lag_paces_give_way_and_only_to_their_floor(server, sql, standby):
    paced = f"enabled = true; limit = 100000; max_limit = 100000; {KEYS}"
    others = {
        "manual": paced,
        "watching": paced.replace("true", "false"),
        "guarded": paced.replace("busy = 4000000", "stop_at = 4000000"),
    }
    groups = "".join(f"{name} = {{ {keys} }};" for name, keys in others.items())
    text = config(f"limit = 100000; {KEYS}", group='batch = "100ms";')
    server.configure(text.replace("monitors = {", f"monitors = {{ {groups}"))
    sql("SELECT tidegate.set_limit('manual', 50000)")
    with replay_paused(standby):
        write(sql)
        eventually(lambda: is_catching_up(sql))
        why = "at min_limit while the standby east catches up"
        assert status(sql, '"limit", why, standby_state') == (100, why, "connected")
        batches = {name: sql("SELECT tidegate.pace(%s)", name) for name in ("backfill", *others)}
        assert batches == {"backfill": 10, "manual": 5000, "watching": 10000, "guarded": 10000}
        # Without a synchronous standby the lag is unknown, which must not end the wait.
        sql("ALTER SYSTEM SET synchronous_standby_names = 'west'")
        try:
            sql("SELECT pg_reload_conf()")
            eventually(lambda: status(sql, "standby_state") == "absent")
            assert status(sql, '"limit", why') == (100, why)
        finally:
            sql("ALTER SYSTEM RESET synchronous_standby_names")
            sql("SELECT pg_reload_conf()")
    eventually(lambda: sql("SELECT tidegate.pace('backfill')") > 10)
    assert not is_catching_up(sql)
