"""The paced delete."""

import re
import time

import pytest
from daemon import eventually, replace
from helpers import add_replica, await_agreement, await_job, await_ticks, conf, refused, slow_job
from server import fields


def test_it_reaches_the_replica_and_the_aof_in_the_right_database(start):
    primary = start(None, "--appendonly", "yes")
    replica = add_replica(start, primary)
    third = primary.connect(db=3).execute_command
    doomed = [b"\xff\0 \r\n%d" % number for number in range(3000)]
    for send in (primary, third):
        send("MSET", *(word for key in [*doomed, b"\xff", b"kept"] for word in (key, 1)))
    third("RPUSH", b"\xff\0list", *range(1000))
    job = await_job(primary, third("TIDEGATE", "DELETE", b"\xff\0*"))
    assert (job["deleted"], job["percent"], job["db"]) == (3001, 100, 3)
    assert (third("DBSIZE"), primary("DBSIZE")) == (2, 3002)
    await_agreement(primary, replica)
    with refused("read only replica"):
        replica("TIDEGATE", "DELETE", "*")
    primary.stop()
    primary.start()
    assert (third("DBSIZE"), primary("DBSIZE")) == (2, 3002)


def test_clients_hear_of_it_as_of_any_delete(start):
    server = start(None, "--notify-keyspace-events", "Eg")
    send = server.connect(single_connection_client=True).execute_command
    listener = server.connect(client_name="listener").pubsub(ignore_subscribe_messages=True)
    listener.subscribe("__keyevent@0__:del", "__redis__:invalidate")
    eventually(lambda: listener.get_message() or "listener" in server("CLIENT", "LIST"))
    row = next(row for row in server("CLIENT", "LIST").splitlines() if "listener" in row)
    send("SET", "old", 1)
    send("CLIENT", "TRACKING", "ON", "REDIRECT", row.split()[0].removeprefix("id="))
    send("GET", "old")
    send("WATCH", "old")
    await_job(server, server("TIDEGATE", "DELETE", "*"))
    heard = [eventually(listener.get_message)["data"] for _ in range(2)]
    assert sorted(heard, key=str) == [["old"], "old"]
    send("MULTI")
    assert send("EXEC") is None


def test_a_dry_run_only_counts(start):
    server = start()
    server("DEBUG", "POPULATE", 1000, "old")
    job = await_job(server, server("TIDEGATE", "DELETE", "old:1?", "dryrun"))
    assert (job["matched"], job["deleted"], server("DBSIZE")) == (10, 0, 1000)


def test_progress_follows_the_keys_and_a_cancel_starts_the_next_job(start):
    server = start()
    first = slow_job(server)
    second = server("TIDEGATE", "DELETE", "nothing")
    assert server.job(second)["state"] == "queued"
    server("TIDEGATE", "LIMIT", 20000)
    eventually(lambda: server.job(first)["percent"] >= 10)
    server("TIDEGATE", "CANCEL", first)
    server("TIDEGATE", "RESUME")
    await_job(server, second)
    job = await_job(server, first, "cancelled")
    assert abs(job["percent"] - job["deleted"] / 1000) < 3
    assert server("DBSIZE") == 100000 - job["deleted"]
    with refused("already ended: cancelled"):
        server("TIDEGATE", "CANCEL", first)


def test_the_table_of_jobs_is_capped(start):
    server = start()
    server("TIDEGATE", "PAUSE")
    for _ in range(64):
        server("TIDEGATE", "DELETE", "*")
    with refused("at most 63 jobs can follow job 1"):
        server("TIDEGATE", "DELETE", "*")
    server("TIDEGATE", "RESUME")
    await_job(server, 64)
    assert server("TIDEGATE", "DELETE", "*") == 65
    assert [fields(job)["id"] for job in server("TIDEGATE", "JOBS")] == list(range(2, 66))


def test_it_waits_while_the_server_takes_no_writes(start):
    server = start()
    number = slow_job(server, 20000)
    for stop, go_on, note in [
        ("CLIENT PAUSE 60000 WRITE", "CLIENT UNPAUSE", "writes are paused"),
        ("CONFIG SET min-replicas-to-write 1", "CONFIG SET min-replicas-to-write 0", "NOREPLICAS"),
    ]:
        server(*stop.split())
        held = await_job(server, number, "waiting")
        await_ticks(server)
        assert note in held["note"]
        assert server("DBSIZE") == 20000 - held["deleted"]
        server(*go_on.split())
        await_job(server, number, "running")
    server("TIDEGATE", "RESUME")
    assert await_job(server, number)["deleted"] == 20000


def test_it_frees_a_full_server_through_a_save_and_a_rewrite(start):
    server = start()
    number = slow_job(server, 20000)
    server("BGSAVE")
    eventually(lambda: "Background saving terminated with success" in server.log())
    server("BGREWRITEAOF")
    server("CONFIG", "SET", "maxmemory", 1)
    server("TIDEGATE", "RESUME")
    assert await_job(server, number)["deleted"] == 20000
    eventually(lambda: "AOF rewrite terminated with success" in server.log())


def test_it_never_goes_on_in_swapped_data(start):
    server = start()
    other = server.connect(db=1).execute_command
    other("SET", "old:precious", 1)
    number = slow_job(server)
    server("SWAPDB", 1, 0)
    assert "SWAPDB" in await_job(server, number, "interrupted")["note"]
    assert server("DBSIZE") == 1


def test_it_never_goes_on_in_data_that_was_flushed_or_loaded(start):
    server = start(None, "--appendonly", "yes")
    other = server.connect(db=1).execute_command
    for words, note, ends_all in [
        ("FLUSHDB SYNC", "flushed", False),
        ("FLUSHDB ASYNC", "flushed", False),
        ("FLUSHALL SYNC", "flushed", True),
        ("FLUSHALL ASYNC", "flushed", True),
        ("EVAL redis.call('flushall') 0", "flushed", True),
        ("DEBUG RELOAD", "flushed|loaded", True),
        ("DEBUG RELOAD NOSAVE NOFLUSH MERGE", "loaded", True),
        ("DEBUG LOADAOF", "flushed|loaded", True),
    ]:
        numbers = [slow_job(server, 20000), server("TIDEGATE", "DELETE", "*")]
        elsewhere = other("TIDEGATE", "DELETE", "*")
        server(*words.split())
        server("DEBUG", "POPULATE", 1000, "old")
        loaded = server("DBSIZE")
        server("TIDEGATE", "RESUME")
        await_job(server, elsewhere, "interrupted" if ends_all else "done")
        for job in map(server.job, numbers):
            assert job["state"] == "interrupted", words
            assert re.search(note, job["note"])
        assert server("DBSIZE") == loaded


def test_a_job_that_follows_a_flush_runs(start):
    server = start()
    transaction = server.client.pipeline()
    for words in ("FLUSHALL ASYNC", "SET old 1", "TIDEGATE DELETE *", "SWAPDB 0 0"):
        transaction.execute_command(*words.split())
    assert await_job(server, transaction.execute()[2])["deleted"] == 1


def test_it_never_goes_on_after_a_spell_as_a_replica(start):
    server = start(conf().replace('"10ms"', '"10s"'))
    other = start()
    other("SET", "old:precious", 1)
    server("TIDEGATE", "PAUSE")
    number = server("TIDEGATE", "DELETE", "old:*")
    server("REPLICAOF", "127.0.0.1", other.port)
    eventually(lambda: server.info("master_link_status", "replication") == "up")
    server("REPLICAOF", "NO", "ONE")
    server("TIDEGATE", "RESUME")
    assert (server.job(number)["state"], server("DBSIZE")) == ("interrupted", 1)


@pytest.mark.parametrize("mode", ["enabled = false;", "enabled = true; observe = true;"])
def test_a_monitor_that_is_off_or_observes_gives_the_static_limit(start, mode):
    # Pacing would go to the floor, since every reading is over `busy`.
    keys = f"{mode} limit = 2000; min_limit = 1; busy = 0.000001;"
    server = start(conf().replace("enabled = true; min_limit = 50000;", keys))
    server("DEBUG", "POPULATE", 600, "old")
    began = time.monotonic()
    assert await_job(server, server("TIDEGATE", "DELETE", "old:*"))["deleted"] == 600
    assert time.monotonic() - began > 0.2
    assert {fields(tick)["limit"] for tick in server("TIDEGATE", "HISTORY")} == {2000}


def test_it_never_goes_on_without_its_monitor(start):
    server = start()
    for text in (conf().replace("delete =", "delet ="), re.sub("monitors.*", "", conf())):
        server.reload(conf())
        numbers = [slow_job(server), server("TIDEGATE", "DELETE", "*")]
        server.reload(text)
        for job in map(server.job, numbers):
            assert (job["state"], "monitor" in job["note"]) == ("interrupted", True)
        with refused("no monitor named delete"):
            server("TIDEGATE", "DELETE", "*")


def test_a_broken_or_missing_file_never_speeds_it_up(start):
    text = conf().replace("50000; max_limit = 500000", "100; max_limit = 100")
    server = start(text, "--appendonly", "yes")
    server("EVAL", "for n = 1, 20000 do redis.call('set', n, 1) end", 0)
    number = server("TIDEGATE", "DELETE", "*")
    for spoil in (server.config.unlink, lambda: replace(server.config, "monitors = {")):
        spoil()
        with refused("tidegate.conf"):
            server("TIDEGATE", "RELOAD")
        await_ticks(server)
        assert (server.job(number)["state"], server.info("limit")) == ("running", 100)
    server.stop()
    server.start()
    with refused("no configuration is in force"):
        server("TIDEGATE", "DELETE", "*")
    assert (server("TIDEGATE", "JOBS"), server("DBSIZE") > 10000) == ([], True)


def test_it_has_only_its_users_rights(start):
    server = start()
    server("MSET", "mine:1", 1, "theirs:1", 1)
    server("ACL", "SETUSER", "ops", "on", ">secret", "~mine:*", "+@all")
    ops = server.connect(username="ops", password="secret").execute_command
    job = await_job(server, ops("TIDEGATE", "DELETE", "theirs:*"), "failed")
    assert re.match("UNLINK is not allowed|NOPERM", job["note"])
    assert await_job(server, ops("TIDEGATE", "DELETE", "mine:*"))["user"] == "ops"
    server("TIDEGATE", "PAUSE")
    number = ops("TIDEGATE", "DELETE", "*")
    server("ACL", "DELUSER", "ops")
    server("TIDEGATE", "RESUME")
    assert "no longer exists" in await_job(server, number, "failed")["note"]
    assert server("KEYS", "*") == ["theirs:1"]


@pytest.mark.parametrize("start", ["valkey"], indirect=True)
def test_it_keeps_to_its_users_databases(start):
    server = start()
    server("ACL", "SETUSER", "ops", "on", ">secret", "~*", "+@all", "db=1")
    for database, state, left in [(0, "failed", 1), (1, "done", 0)]:
        owner = server.connect(db=database).execute_command
        owner("SET", "old", 1)
        ops = server.connect(username="ops", password="secret", db=database).execute_command
        await_job(server, ops("TIDEGATE", "DELETE", "*"), state)
        assert owner("DBSIZE") == left


def test_a_disabled_command_fails_the_job_by_name(start):
    server = start(None, "--rename-command", "UNLINK", "")
    server("SET", "old", 1)
    job = await_job(server, server("TIDEGATE", "DELETE", "*"), "failed")
    assert re.search("UNLINK is renamed or disabled|unknown command 'UNLINK'", job["note"])
