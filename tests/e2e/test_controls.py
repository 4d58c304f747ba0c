"""An operator's controls and the store, in a running daemon."""

import contextlib
import sqlite3
import time

import pytest
from daemon import AWKWARD, eventually, paced, replace, source
from driver import error_code, tidegate

DURABLE = 'state_dir = "state";'
HOUR = 3600000


def tick(daemon, signal):
    answer = daemon.call("tick", name="m", signal=signal)
    return answer["limit"], answer["action"]


def set_limit(daemon, limit, lasting=None, **fields):
    fields |= {"for": lasting} if lasting is not None else {}
    return daemon.call("set_limit", name="m", limit=limit, **fields)


def actions(daemon):
    entries = daemon.call("history", name="m")["entries"]
    return [(each["event"], each["limit"], each["reason"]) for each in entries if "reason" in each]


def execute(store, sql):
    with contextlib.closing(sqlite3.connect(store, isolation_level=None)) as database:
        database.executescript(sql)


def test_an_observer_shows_what_it_would_do_and_enforces_from_where_it_stood(serve):
    daemon = serve(paced(keys="observe = true;"))
    assert [tick(daemon, 99), tick(daemon, 99)] == [(1000, "observe")] * 2
    status = daemon.monitor()
    assert status["would"] == 100
    assert status["why"].startswith("observing only; pacing would give 100")
    assert daemon.metrics()['tidegate_monitor_paced_limit{monitor="m"}'] == 100
    daemon.reload(paced())
    assert tick(daemon, 99) == (500, "down")


@pytest.mark.parametrize(
    "keys", ["enabled = true; force_min_at = 1;", "enabled = true; observe = true;", ""]
)
def test_an_operator_outranks_every_rule_and_bound(serve, keys):
    daemon = serve(paced().replace("enabled = true;", keys))
    for limit in (0, 1, 9999):
        set_limit(daemon, limit)
        answer = daemon.call("tick", name="m", signal=99, override=99)
        assert (answer["limit"], answer["action"]) == (limit, "manual")
        assert daemon.metrics()['tidegate_monitor_limit{monitor="m"}'] == limit


@pytest.mark.parametrize(("manual", "resumed"), [(0, 100), (700, 700), (9999, 2000)])
def test_pacing_goes_on_from_the_manual_limit_within_bounds(serve, manual, resumed):
    daemon = serve(paced())
    set_limit(daemon, manual)
    assert daemon.call("resume", name="m")["limit"] == resumed
    assert tick(daemon, 20) == (resumed, "hold")
    assert daemon.call("resume", name="m")["limit"] == resumed
    assert actions(daemon) == [("set_limit", manual, ""), ("resume", resumed, "")]


def test_a_manual_limit_expires_and_is_remembered(serve):
    daemon = serve(paced())
    assert 0 < set_limit(daemon, 200, HOUR)["remaining"] <= HOUR
    assert daemon.monitor()["why"].startswith("set by an operator for another ")
    set_limit(daemon, 300, 50, reason="backup")
    eventually(lambda: daemon.monitor()["action"] != "manual")
    assert tick(daemon, 0) == (800, "up")
    assert actions(daemon)[1:] == [("set_limit", 300, "backup"), ("expire", 300, "backup")]


def test_a_bad_control_changes_nothing(serve):
    daemon = serve(paced())
    assert error_code(set_limit(daemon, 0, 0)) == "bad_request"
    assert error_code(set_limit(daemon, 0, "5m")) == "bad_request"
    assert error_code(set_limit(daemon, 2**63)) == "bad_request"
    assert error_code(set_limit(daemon, 0, reason="x" * 1025)) == "too_large"
    assert error_code(daemon.call("set_limit", name="m")) == "bad_request"
    assert (daemon.monitor()["limit"], actions(daemon)) == (1000, [])


def test_history_has_readings_decisions_and_actions_in_order(serve):
    daemon = serve(paced())
    daemon.call("tick", name="m", signal=99, used=7)
    set_limit(daemon, 0, reason=AWKWARD)
    tick(daemon, None)
    first, second, third = entries = daemon.call("history", name="m")["entries"]
    assert {"signal": 99, "used": 7, "limit": 500, "action": "down"}.items() <= first.items()
    assert (second["event"], second["reason"]) == ("set_limit", AWKWARD)
    assert (third["signal"], third["action"]) == (None, "manual")
    times = [each["now"] for each in entries]
    assert times == sorted(times)
    assert abs(times[0] - time.time() * 1000) < HOUR


def test_a_pause_survives_a_reload_and_kill_9_and_so_does_its_end(serve, tmp_path):
    replace(tmp_path / "signal", 0)
    text = paced(source('file = "signal";'), top=DURABLE)
    daemon = serve(text)
    assert set_limit(daemon, 0, reason=AWKWARD)["durable"]
    daemon.reload(text.replace("20ms", "10ms"))
    daemon.crash_and_restart()
    daemon.await_ticks()
    assert {"limit": 0, "action": "manual", "reason": AWKWARD}.items() <= daemon.monitor().items()

    daemon.call("resume", name="m", reason="over")
    daemon.crash_and_restart()
    daemon.await_monitor(limit=2000)
    assert actions(daemon) == [("set_limit", 0, AWKWARD), ("resume", 100, "over")]


def test_with_no_state_dir_a_pause_says_that_it_will_not(serve):
    daemon = serve(paced())
    assert set_limit(daemon, 0)["durable"] is False
    daemon.crash_and_restart()
    assert daemon.monitor()["limit"] == 1000


def test_a_timed_pause_ends_after_a_restart_though_no_tick_comes(serve):
    daemon = serve(DURABLE + "monitors = { m = {}; };")
    set_limit(daemon, 0, 300)
    daemon.crash_and_restart()
    eventually(lambda: daemon.http("HEAD", "/check/app/mysql/m").status == 200)


def test_a_store_has_one_owner_but_check_needs_none(serve, tmp_path):
    daemon = serve(paced(top=DURABLE))
    replace(tmp_path / "other.conf", paced(top=DURABLE))
    for command in ("serve", "pipe"):
        result = tidegate(command, "-c", tmp_path / "other.conf", input="")
        assert result.returncode == 1
        assert f"{tmp_path}/state is in use" in result.stderr
    assert tidegate("check", "-c", daemon.config).returncode == 0


def test_a_reload_cannot_move_the_store(serve):
    daemon = serve(paced(top=DURABLE))
    for top in ('state_dir = "other";', ""):
        assert "state_dir" in daemon.reload(paced(top=top))["error"]["message"]
    assert not (daemon.folder / "other").exists()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda store: execute(store, "PRAGMA user_version = 9999"), "newer than this release"),
        (lambda store: execute(store, "PRAGMA application_id = 1"), "not a tidegate store"),
        (lambda store: execute(store, "UPDATE monitor_actions SET event = 'x'"), "unreadable"),
        (lambda store: store.write_bytes(b""), "empty"),
        (lambda store: store.write_bytes(b"not a database" * 999), "damaged"),
        (lambda store: store.write_bytes(store.read_bytes()[:5000]), "damaged"),
    ],
    ids=["newer", "foreign", "edited", "emptied", "overwritten", "cut"],
)
def test_a_newer_or_damaged_store_is_refused_by_name_and_left_alone(serve, spoil, cause):
    daemon = serve(paced(top=DURABLE))
    set_limit(daemon, 0)
    assert daemon.stop() == 0
    store = daemon.folder / "state" / "tidegate.db"
    spoil(store)
    before = store.read_bytes()

    result = tidegate("serve", "-c", daemon.config)
    assert result.returncode == 1
    assert str(store) in result.stderr
    assert cause in result.stderr
    assert store.read_bytes() == before
