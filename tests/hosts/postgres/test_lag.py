"""The signal standby_lag, with real standbys that fall behind, leave and return."""

import contextlib
import re

import pytest
from cluster import Server, Session
from daemon import eventually
from helpers import config, later_ticks, replay_paused, status, write

LAG = "busy = 60000; signals = { standby_lag = { busy = 500000; stop_at = 1000000; }; };"
STANDING = "action = 'stop', standby, standby_state"


def ignoring(*names):
    listed = ", ".join(f'"{name}"' for name in names)
    return config(LAG, "classic", group=f'interval = "10ms"; ignored_standbys = [{listed}];')


def comes_to(sql, *standing):
    eventually(lambda: status(sql, STANDING) == standing, lambda: status(sql, STANDING))


def stays_stopped(sql):
    return {limit for limit, _ in later_ticks(sql)} == {0}


def connected(sql):
    return sql("SELECT count(*) FROM pg_stat_replication WHERE replay_lsn IS NOT NULL")


def alter(server, setting, value):
    server.sql(f"ALTER SYSTEM SET {setting} = %s", value)
    server.sql("SELECT pg_reload_conf()")


@pytest.fixture(autouse=True)
def caught_up(server, sql, standby):
    if standby.process.poll() is not None:
        standby.start()
    server.configure(ignoring())
    comes_to(sql, False, "east", "connected")
    yield
    server.sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")


def leave_behind(sql, standby):
    """It has received everything, and replayed none of it."""
    standby.sql("SELECT pg_wal_replay_pause()")
    write(sql)
    end = sql("SELECT pg_current_wal_flush_lsn()")
    eventually(lambda: sql("SELECT every(flush_lsn >= %s) FROM pg_stat_replication", end))
    comes_to(sql, True, "east", "connected")
    standby.stop()
    comes_to(sql, True, "east", "left")


def test_lag_stops_paced_work(sql, standby):
    with replay_paused(standby):
        write(sql)
        comes_to(sql, True, "east", "connected")
        assert status(sql, "governing") == "standby_lag"
        assert sql("SELECT tidegate.pace('backfill', timeout => '0')") == 0
    assert sql("SELECT tidegate.pace('backfill')") > 0


def test_a_standby_that_left_keeps_the_stop_through_a_restart_until_it_returns(server, standby):
    leave_behind(server.sql, standby)
    server.restart()
    assert stays_stopped(server.sql)
    standby.start()
    comes_to(server.sql, False, "east", "connected")


def rewrite(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


DAMAGES = {
    "emptied": (rewrite(lambda _: b""), "cut short"),
    "header only": (rewrite(lambda old: old[:16]), "cut short"),
    "last byte lost": (rewrite(lambda old: old[:-1]), "cut short"),
    "zeroed": (rewrite(lambda old: bytes(len(old))), "not a file of holds"),
    "changed": (rewrite(lambda old: old.replace(b"backfill", b"backfilm")), "checksum"),
    "newer": (rewrite(lambda old: old[:4] + b"\2\0\0\2" + old[8:]), "version 33554434"),
    "forbidden": (lambda path: path.chmod(0), "Permission denied"),
}


def test_a_damaged_file_of_holds_keeps_the_stop_until_a_resume(server, standby):
    leave_behind(server.sql, standby)
    path = server.data / "tidegate.holds"
    sound = path.read_bytes()
    for name, (damage, cause) in DAMAGES.items():
        server.stop()
        path.write_bytes(sound)
        damage(path)
        logged = len(server.log())
        server.start()
        assert {limit for limit, _ in later_ticks(server.sql, 3)} == {0}, name
        assert status(server.sql, STANDING) == (True, None, "unknown"), name
        assert "tidegate.holds could not be read" in status(server.sql, "why"), name
        assert re.search(f"WARNING.*cannot read tidegate.holds: .*{cause}", server.log()[logged:])

    server.sql("SELECT tidegate.resume('backfill')")
    assert server.sql("SELECT tidegate.pace('backfill')") > 0
    server.restart()
    assert server.sql("SELECT tidegate.pace('backfill', timeout => '30s')") > 0


def test_the_stop_for_a_damaged_file_outlasts_restarts_with_no_state_dir(server):
    others = f"monitors = {{ other = {{ enabled = true; {LAG} }}; free = {{}};"
    text = ignoring().replace("monitors = {", others).replace('state_dir = "tidegate_state";', "")
    stopped = (
        "SELECT array_agg(monitor ORDER BY monitor) FROM tidegate.status WHERE action = 'stop'"
    )
    try:
        # With no monitor to stop yet, the damage must not be forgotten.
        server.stop()
        server.write("broken")
        (server.data / "tidegate.holds").write_bytes(b"")
        server.start()
        assert server.sql("SELECT generation FROM tidegate.config") == 0
        server.restart()
        server.configure(text)
        assert stays_stopped(server.sql)
        assert server.sql(stopped) == ["backfill", "other"]

        server.sql("SELECT tidegate.resume('backfill')")
        server.restart()
        assert later_ticks(server.sql)[-1][0] > 0
        assert server.sql(stopped) == ["other"]
        assert "other is stopped: tidegate.holds could not be read" in server.log()
        server.sql("SELECT tidegate.resume('other')")
        eventually(lambda: server.sql(stopped) is None)
    finally:
        server.write(ignoring())
        server.restart()


def test_a_write_that_fails_leaves_the_file_of_holds_whole(server, standby):
    leave_behind(server.sql, standby)
    obstacle = server.data / "tidegate.holds.tmp"
    obstacle.mkdir()
    try:
        server.sql("SELECT tidegate.resume('backfill')")
        assert "cannot write tidegate.holds: Is a directory" in server.log()
        server.restart()
        comes_to(server.sql, True, "east", "left")
    finally:
        obstacle.rmdir()
    server.sql("SELECT tidegate.resume('backfill')")


def test_a_resume_ends_one_monitors_wait_for_a_standby_that_left(server, sql, standby):
    other = f"monitors = {{ other = {{ enabled = true; {LAG} }};"
    server.configure(ignoring().replace("monitors = {", other))
    leave_behind(sql, standby)
    sql("SELECT tidegate.resume('backfill')")
    comes_to(sql, False, None, None)
    assert sql("SELECT action FROM tidegate.status WHERE monitor = 'other'") == "stop"
    sql("SELECT tidegate.resume('other')")


def test_a_temporary_slot_is_as_none(sql, standby):
    alter(standby, "wal_receiver_create_temp_slot", "on")
    eventually(lambda: sql("SELECT temporary FROM pg_replication_slots") and connected(sql))
    standby.sql("ALTER SYSTEM RESET wal_receiver_create_temp_slot")
    leave_behind(sql, standby)
    eventually(lambda: not sql("SELECT count(*) FROM pg_replication_slots"))
    assert stays_stopped(sql)
    sql("SELECT tidegate.resume('backfill')")


def test_a_standby_that_left_over_busy_keeps_the_limit_down(server, sql, standby):
    server.configure(ignoring().replace("stop_at = 1000000;", ""))
    standby.sql("SELECT pg_wal_replay_pause()")
    write(sql)
    end = sql("SELECT pg_current_wal_flush_lsn()")
    eventually(lambda: sql("SELECT every(flush_lsn >= %s) FROM pg_stat_replication", end))
    later_ticks(sql)
    standby.stop()
    comes_to(sql, False, "east", "left")
    limits = [limit for limit, _ in later_ticks(sql)]
    assert limits == sorted(limits, reverse=True)
    assert status(sql, "governing") == "standby_lag"
    standby.start()
    comes_to(sql, False, "east", "connected")


def test_a_standby_that_left_under_busy_is_forgotten(sql, standby):
    standby.stop()
    comes_to(sql, False, None, None)
    write(sql)
    assert later_ticks(sql)[-1][0] > 0


def test_another_standby_of_the_same_name_lifts_no_stop(installed, server, sql, standby):
    twin = Server(installed, "twin")
    twin.follow(server, "east")
    with contextlib.ExitStack() as stack:
        stack.callback(twin.stop)
        twin.start()
        eventually(lambda: connected(sql) == 2)
        leave_behind(sql, standby)
        assert stays_stopped(sql)
        standby.start()
        comes_to(sql, False, "east", "connected")


def test_a_standby_with_a_slot_counts_until_the_slot_is_dropped(sql, standby):
    sql("SELECT pg_create_physical_replication_slot('kept')")
    alter(standby, "primary_slot_name", "kept")
    eventually(lambda: sql("SELECT active FROM pg_replication_slots") and connected(sql))
    standby.sql("ALTER SYSTEM RESET primary_slot_name")
    leave_behind(sql, standby)
    assert stays_stopped(sql)
    sql("SELECT tidegate.resume('backfill')")
    comes_to(sql, False, "kept", "slot")
    sql("DROP TABLE written")
    write(sql)
    sql("SELECT tidegate.resume('backfill')")
    comes_to(sql, True, "kept", "slot")
    sql("SELECT pg_drop_replication_slot('kept')")
    comes_to(sql, False, None, None)


def test_a_slot_that_has_lost_its_wal_still_counts(server, sql):
    sql("SELECT pg_create_physical_replication_slot('lost', true)")
    server.configure(ignoring("east"))
    alter(server, "max_slot_wal_keep_size", "0")
    alter(server, "wal_keep_size", "0")

    def is_lost():
        sql("SELECT pg_switch_wal()")
        end = sql("SELECT pg_logical_emit_message(true, '', '')")
        eventually(lambda: sql("SELECT replay_lsn >= %s FROM pg_stat_replication", end))
        sql("CHECKPOINT")
        return sql("SELECT restart_lsn IS NULL FROM pg_replication_slots")

    try:
        eventually(is_lost)
    finally:
        sql("ALTER SYSTEM RESET ALL")
        sql("SELECT pg_reload_conf()")
    assert stays_stopped(sql)
    comes_to(sql, True, "lost", "slot")


def test_a_delayed_standby_and_a_slot_can_be_left_out(server, sql, standby):
    sql("SELECT pg_create_physical_replication_slot('spare', true)")
    alter(standby, "recovery_min_apply_delay", "1h")
    try:
        eventually(lambda: Session(standby)("SHOW recovery_min_apply_delay") == "1h")
        server.configure(ignoring("spare"))
        sql("CREATE TABLE delayed ()")
        write(sql)
        comes_to(sql, True, "east", "connected")
        server.configure(ignoring("east"))
        comes_to(sql, True, "spare", "slot")
        server.configure(ignoring("east", "spare"))
        comes_to(sql, False, None, None)
    finally:
        alter(standby, "recovery_min_apply_delay", "0")


def test_the_limit_does_not_climb_without_a_synchronous_standby(server, sql, standby):
    """Even with no writer that waits for it. The job's own batches do not."""
    server.configure(ignoring().replace("busy = 60000;", "busy = 60000; ramp_up = 1;"))
    alter(server, "synchronous_standby_names", "east")
    try:
        eventually(lambda: sql("SELECT sync_state FROM pg_stat_replication") == "sync")
        standby.stop()
        comes_to(sql, False, "east", "absent")
        ticks = later_ticks(sql)
        assert ticks[-1][0] <= ticks[0][0]
        standby.start()
        eventually(lambda: status(sql, '"limit"') > ticks[0][0])
    finally:
        alter(server, "synchronous_standby_names", "")
