"""The paced delete."""

import re

import pytest
from daemon import eventually
from server import fields, free_port
from stories import add_replica, await_agreement, await_job, await_ticks, conf, refused, slow_job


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


def test_it_never_goes_on_without_its_monitor(start):
    server = start()
    numbers = [slow_job(server), server("TIDEGATE", "DELETE", "*")]
    server.reload(conf().replace("delete =", "delet ="))
    for job in map(server.job, numbers):
        assert (job["state"], "monitor" in job["note"]) == ("interrupted", True)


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


def test_cluster_mode_is_refused(start):
    server = start(None, "--cluster-enabled", "yes", "--cluster-port", free_port())
    for words in (["DELETE", "*"], ["FAILOVER"]):
        with refused("cluster mode"):
            server("TIDEGATE", *words)
