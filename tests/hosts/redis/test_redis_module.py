"""Loading, reloading, operators' controls and rights."""

import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from daemon import eventually, is_running, replace
from driver import BUILD, PATIENCE, ROOT, samples
from helpers import (
    add_replica,
    await_agreement,
    await_job,
    await_ticks,
    conf,
    frozen,
    refused,
    slow_job,
    writing,
)
from server import fields

# Tens of milliseconds of CPU time.
SLOW = ("EVAL", "for _ = 1, 2e7 do end return 1", 0)


def test_the_shipped_file_works_as_it_stands(start):
    server = start((ROOT / "conf/redis.conf").read_text())
    server("DEBUG", "POPULATE", 300, "old")
    assert await_job(server, server("TIDEGATE", "DELETE", "old:*"))["deleted"] == 300
    assert (server.info("plugin"), server.info("busy_ms")) == ("adaptive", 1)
    assert samples(server("TIDEGATE", "METRICS"))["tidegate_redis_deleted_keys_total"] == 300
    assert "CANCEL <id>" in server("TIDEGATE", "HELP")


def test_reloads_and_a_swap_fail_no_request(start):
    server = start()
    number = slow_job(server)
    with writing(server):
        assert server.reload(conf(monitor="busy = 7;"))["generation"] == 2
        await_ticks(server)
        with refused(r"tidegate.conf:2: .*bussy.*busy"):
            server.reload(conf(monitor="bussy = 9;"))
        with refused("bytes"):
            server.reload(conf().replace('"bytes"', '"offsets"'))
        assert (server.info("busy_ms"), server.info("last_reload_status")) == (7, "err")
        server("TIDEGATE", "RESUME")
        assert server.reload(conf("classic"))["plugin"] == "classic"
        assert await_job(server, number)["deleted"] == 100000


def test_with_a_broken_file_it_serves_and_starts_no_job(start):
    server = start("monitors = { delete = { enabeld = true; }; };")
    assert server("SET", "old:1", 1) == "OK"
    assert "enabeld" in server.log()
    assert "enabeld" in server.status()["reload_error"]
    assert server.info("generation") == 0
    for words in (["DELETE", "*"], ["FAILOVER"]):
        with refused("no configuration is in force: .*enabeld"):
            server("TIDEGATE", *words)
    server.reload(conf())
    assert await_job(server, server("TIDEGATE", "DELETE", "*"))["deleted"] == 1


def test_a_policy_that_comes_late_is_loaded_with_no_reload(start):
    server = start(conf("./late.so"))
    assert server.info("generation") == 0
    replace(server.folder / "late.so", (BUILD / "lib/tidegate/classic.so").read_bytes())
    eventually(lambda: server.info("generation") == 1)
    server("SET", "old:1", 1)
    assert await_job(server, server("TIDEGATE", "DELETE", "*"))["deleted"] == 1


def test_a_pause_that_cannot_be_stored_takes_effect_and_says_so(start):
    server = start(conf(top='state_dir = "state";'))
    (server.folder / "state/tidegate.db").unlink()
    assert server("TIDEGATE", "PAUSE").startswith("OK, but it will not survive a restart: ")
    assert server.info("limit") == 0


def test_a_slow_command_shows_in_the_signal_and_lowers_the_limit(start):
    server = start(conf("classic", monitor="limit = 500000; busy = 5;"))
    slow_job(server)
    server("TIDEGATE", "LIMIT", 50)
    server(*SLOW)
    await_ticks(server)
    assert max(signals(server)) > 5
    server("TIDEGATE", "LIMIT", 60000)
    server("TIDEGATE", "RESUME")
    eventually(lambda: server(*SLOW) and server.info("action") == "down")


def signals(server):
    ticks = [fields(entry) for entry in server("TIDEGATE", "HISTORY")]
    return [float(tick["signal"]) for tick in ticks if tick.get("signal") is not None]


def test_the_day_is_kept_by_the_minute(start):
    server = start()
    minutes = eventually(lambda: fields(server("TIDEGATE", "MINUTES"))["minutes"])
    assert fields(minutes[0])["job"] == "idle"
    assert "signal" in fields(fields(minutes[0])["signals"])


def test_an_idle_server_reads_zero(start):
    server = start(conf().replace('"10ms"', '"50ms"'))
    # Asking is work too.
    eventually(lambda: time.sleep(0.6) or 0 in signals(server), lambda: signals(server))


def test_a_stall_that_takes_no_cpu_time_shows_behind_one_connection(start):
    server = start()
    slow_job(server)
    with writing(server):
        server("DEBUG", "SLEEP", 0.5)
        eventually(lambda: max(signals(server), default=0) > 450)


def test_the_wait_for_a_core_counts(start):
    server = start()
    slow_job(server)
    pid = server.process.pid
    core = {min(os.sched_getaffinity(0))}
    os.sched_setaffinity(pid, core)
    # Then it never takes the core from another on waking.
    os.sched_setscheduler(pid, os.SCHED_BATCH, os.sched_param(0))

    def waits_and_slices():
        return map(int, Path(f"/proc/{pid}/schedstat").read_text().split()[1:])

    def shows_a_wait():
        earlier = set(signals(server))
        waited, slices = waits_and_slices()
        await_ticks(server, 2)
        waited_now, slices_now = waits_and_slices()
        mean = (waited_now - waited) / 1e6 / (slices_now - slices)
        return mean > 0.5 and max({0, *signals(server)} - earlier) > 0.8 * mean

    hogs = [subprocess.Popen(["yes"], stdout=subprocess.DEVNULL) for _ in range(3)]
    try:
        for hog in hogs:
            os.sched_setaffinity(hog.pid, core)
        eventually(shows_a_wait)
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


def test_a_pause_holds_jobs_and_keeps_its_reason_as_text(start):
    server = start()
    reason = 'a "drill"\r\n+OK %s é'
    server("SET", "old:1", 1)
    server("TIDEGATE", "pause", "reason", reason, "for", "1h")
    number = server("TIDEGATE", "DELETE", "*")
    await_ticks(server)
    assert server("DBSIZE") == 1
    assert fields(fields(server.status()["monitors"])["delete"])["reason"] == reason
    server("TIDEGATE", "PAUSE", "FOR", "20ms")
    assert await_job(server, number)["deleted"] == 1


def test_bad_words_are_named(start):
    server = start()
    for words, message in [
        (["DELETE"], "wrong number"),
        (["DELETE", "*", "DRY\r\nRUN"], "syntax error"),
        (["DELETE", "x" * 4097], "at most 4096 bytes"),
        (["LIMIT", "-1"], "a limit must be a whole number"),
        (["LIMIT", "5\0"], "a limit must be a whole number"),
        (["PAUSE", "FOR", "10"], "with a unit"),
        (["PAUSE", "FOR"], 'syntax error at "FOR"'),
        (["PAUSE", "REASON", b"\xff"], "UTF-8"),
        (["RESUME", "FOR", "1s"], "syntax error"),
        (["CANCEL", 0], "no job 0"),
        (["JOBS", 2**63 - 1], "no job"),
        (["FAILOVER"], "no replica is connected"),
        (["FAILOVER", "TO", "127.0.0.1", "x"], "a port"),
        (["APPROVE"], "no failover is holding"),
        (["ABORT"], "no failover is holding"),
    ]:
        with refused(message):
            server("TIDEGATE", *words)
    with refused("not allowed from script"):
        server("EVAL", "return redis.call('tidegate', 'delete', '*')", 0)
    assert (server("TIDEGATE", "JOBS"), server.info("limit")) == ([], 50000)


@pytest.mark.parametrize("denied", ["-@admin", "-@dangerous"])
def test_only_administrators_control_it(start, denied):
    server = start()
    server("ACL", "SETUSER", "app", "on", ">secret", "~*", "+@all", denied)
    app = server.connect(username="app", password="secret")
    for words in ("DELETE *", "JOBS", "CANCEL 1", "PAUSE", "LIMIT 1", "RESUME", "RELOAD"):
        with refused("only for users who may run CONFIG|no permissions"):
            app.execute_command("TIDEGATE", *words.split())
    for word in ("FAILOVER", "APPROVE", "ABORT"):
        with refused("only for users who may run FAILOVER|no permissions"):
            app.execute_command("TIDEGATE", word)
    server("ACL", "SETUSER", "app", "+info")
    assert fields(app.execute_command("TIDEGATE", "STATUS"))["generation"] == 1


def test_an_administrator_is_known_where_config_is_disabled(start):
    server = start(None, "--rename-command", "CONFIG", "")
    server("ACL", "SETUSER", "app", "on", ">secret", "~*", "+@all", "-@admin")
    with refused("only for users who may run CONFIG|no permissions"):
        server.connect(username="app", password="secret").execute_command("TIDEGATE", "PAUSE")
    assert server("TIDEGATE", "PAUSE") == "OK"


def test_a_saving_child_does_not_keep_the_store_from_the_next_server(start):
    server = start(conf(top='state_dir = "state";'), "--rdb-key-save-delay", 100000)
    server("DEBUG", "POPULATE", 1000)
    server("TIDEGATE", "PAUSE")
    server("BGSAVE")
    child = int(eventually(lambda: next(server.folder.glob("temp-*.rdb"), None)).stem[5:])
    try:
        os.kill(child, signal.SIGSTOP)
        # SQLite forbids closing a connection in any process but the one that opened it.
        held = [file.readlink().name for file in Path(f"/proc/{child}/fd").iterdir()]
        assert ("tidegate.db" in held, "state" in held) == (True, False)
        server("TIDEGATE", "LIMIT", 7)
        server.process.kill()
        server.process.wait()
        server.start()
        assert is_running(child)
        assert (server.info("generation"), server.info("limit")) == (1, 7)
    finally:
        os.kill(child, signal.SIGKILL)


def test_a_replica_serves_its_old_data_through_a_diskless_load(start):
    primary = start(None, "--rdbcompression", "no", "--repl-backlog-size", "16kb")
    replica = add_replica(start, primary)
    # The replica looks to its clients after each so many bytes.
    replica("CONFIG", "SET", "loading-process-events-interval-bytes", 1024)
    replica("CONFIG", "SET", "repl-diskless-load", "swapdb", "key-load-delay", 10000)
    primary("SET", "old", 1)
    await_agreement(primary, replica)
    with frozen(replica):
        primary("CLIENT", "KILL", "TYPE", "replica")
        primary("EVAL", "for n = 1, 9000 do redis.call('set', n, string.rep('x', 200)) end", 0)
    eventually(
        lambda: "Skipping diskless" in replica.log() or replica.info("async_loading", "persistence")
    )
    assert "Skipping diskless" not in replica.log()
    assert (replica("GET", "old"), replica.status()["generation"]) == ("1", 1)
    assert replica("DBSIZE") == 1
    replica("CONFIG", "SET", "key-load-delay", 0)
    eventually(lambda: replica("DBSIZE") == 9001)


def test_the_script_debuggers_child_can_ask_for_info(start):
    server = start()
    with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as client:
        replies = client.makefile("rb")
        client.sendall(b"SCRIPT DEBUG YES\r\n")
        replies.readline()
        client.sendall(b"EVAL \"return redis.call('info', 'everything')\" 0\r\n")
        while b"redis.call" not in replies.readline():
            assert replies.peek()
        client.sendall(b"*1\r\n$8\r\ncontinue\r\n")
        assert b"# Keyspace" in replies.read()


def test_it_unloads_only_when_idle_and_loads_again(start):
    server = start(conf(top='state_dir = "state";'))
    number = slow_job(server, 20000)
    with refused("unloading"):
        server("MODULE", "UNLOAD", "tidegate")
    server("TIDEGATE", "CANCEL", number)
    server("MODULE", "UNLOAD", "tidegate")
    server("BGSAVE")
    eventually(lambda: "Background saving terminated with success" in server.log())
    with refused("loading"):
        server("MODULE", "LOAD", str(server.module))
    replace(server.config, conf("classic", top='state_dir = "state";'))
    server("MODULE", "LOAD", str(server.module), str(server.config))
    server("TIDEGATE", "RESUME")
    await_job(server, server("TIDEGATE", "DELETE", "*"))
    assert server("DBSIZE") == 0
