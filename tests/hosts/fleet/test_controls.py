"""Pauses, fixed limits and backends' states hold on every member, and no pause is lost."""

import base64
import contextlib
import json
import random
import re
import time
import urllib.error
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from cluster import fleet_file
from daemon import Daemon, eventually
from etcd import encoded
from sources import scraped, website

ROUTER = """routers = { r = { default = "a"; backends = {
  a = {}; late = { initial = "connecting"; }; shut = { initial = "closed"; }; }; }; };"""
PLAIN = fleet_file(top=ROUTER)
STORED = fleet_file(top=ROUTER + 'state_dir = "state";')
LATEST = "common/controls/latest/"
EVERYWHERE = {"shared": True, "unapplied": [], "error": None}


def pause(member, name="job", **fields):
    return member.call("set_limit", name=name, limit=0, **fields)


def set_backend(member, state, backend="a", **fields):
    return member.call("backend", name="r", backend=backend, state=state, **fields)


def until_shared(request):
    """A loaded machine may keep etcd from answering in the time that a request waits."""
    return eventually(lambda: (answer := request()).get("fleet", {}).get("shared") and answer)


def resume(member, name="job"):
    return until_shared(lambda: member.call("resume", name=name))


def manual_limit(member, name="job"):
    status = member.monitor(name)
    return status["limit"] if status["action"] == "manual" else None


def state_of(member, backend="a"):
    return member.call("status", name="r")["routers"]["r"]["backends"][backend]["state"]


def await_all(members, look, wanted):
    eventually(
        lambda: all(look(member) == wanted for member in members),
        lambda: [(member, look(member), member.log()) for member in members],
    )


def settle(fleet, members):
    """Waits until each member has passed on what it has, and has heard what the others have."""
    for member in members:
        member.await_connected()
        # A member writes its own controls before any request's.
        until_shared(lambda each=member: set_backend(each, "connecting", "late", keep_queue=True))
    sequence = fleet.pairs()["common/controls/sequence"]["mod_revision"]

    def applied():
        reports = [json.loads(pair["value"]) for pair in fleet.pairs("members/").values()]
        return {report["name"] for report in reports if report["applied"] >= sequence}

    eventually(lambda: applied() >= {member.name for member in members})


def test_each_control_holds_on_every_member_that_the_answer_does_not_name(fleet):
    members = fleet.start(3, PLAIN)
    draw = random.Random(19)
    for step in range(6):
        limit = [0, 500, None][step % 3]
        op, fields = ("resume", {}) if limit is None else ("set_limit", {"limit": limit})
        call = draw.choice(members).call
        answer = until_shared(partial(call, op, name="job", reason=f"n{step}", **fields))
        for each in members:
            assert each.name in answer["fleet"]["unapplied"] or manual_limit(each) == limit
        await_all(members, manual_limit, limit)

    for member in members:
        entries = member.call("history", name="job")["entries"]
        reasons = [entry["reason"] for entry in entries if entry["event"] != "tick"]
        assert list(dict.fromkeys(reasons)) == [f"n{step}" for step in range(6)]
    eventually(lambda: all(member.share() for member in members))


def test_the_command_names_a_member_that_has_not_applied_it(fleet):
    asked, frozen = fleet.start(2, PLAIN, group='lease = "30s";')
    done = eventually(lambda: (run := asked.command("pause", "job")).returncode == 0 and run)
    assert done.stderr == ""
    assert frozen.monitor("job")["durable"]
    assert frozen.call("pace", name="job", client="w")["batch"] == 0

    frozen.freeze()

    def names_only_it(words):
        run = asked.command(*words)
        return run.returncode == 5 and re.findall(r"member (\w+) has not", run.stderr) == ["m1"]

    commands = [["set-limit", "job", 50], ["backend", "r", "a", "closed"]]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda words: eventually(lambda: names_only_it(words)), commands))
    frozen.thaw()
    await_all([frozen], lambda member: (manual_limit(member), state_of(member)), (50, "closed"))


def test_a_bad_request_gets_the_same_error_as_without_a_fleet(fleet, tmp_path):
    (member,) = fleet.start(1, PLAIN)
    alone = Daemon(tmp_path / "alone.conf", PLAIN.replace("FLEET", ""))
    requests = [
        ("set_limit", {"name": "job", "limit": -1}),
        ("set_limit", {"name": "job", "limit": 0, "for": 0}),
        ("set_limit", {"name": "job", "limit": 0, "now": 5}),
        ("set_limit", {"name": "job", "limit": 0, "limt": 5}),
        ("set_limit", {"name": "job", "limit": 0, "reason": "x" * 1025}),
        ("set_limit", {"name": "none", "limit": 0, "reason": "x" * 1025}),
        ("set_limit", {"name": "r/a", "limit": 0}),
        ("resume", {"name": "n" * 500}),
        ("resume", {"name": "job", "reason": "x" * 1025}),
        ("backend", {"name": "r", "backend": "a", "state": "open"}),
        ("backend", {"name": "r", "backend": "b" * 500, "state": "closed"}),
        ("backend", {"name": "r", "backend": "", "state": "ready"}),
        ("backend", {"name": "job", "backend": "a", "state": "ready"}),
    ]
    try:
        for op, fields in requests:
            assert member.call(op, **fields) == {"error": alone.call(op, **fields)["error"]}
        assert "fleet" not in pause(alone)
    finally:
        alone.stop()
    assert fleet.pairs("common/controls/") == {}


def test_controls_outlast_every_member_and_reach_one_that_joins(fleet):
    (first,) = fleet.start(1, PLAIN, relayed=True)
    reason = 'a "b" \\ é\n' + "x" * 1000
    until_shared(lambda: pause(first, reason=reason))
    until_shared(lambda: set_backend(first, "closed"))
    until_shared(lambda: set_backend(first, "ready", "shut"))

    assert first.stop() == 0
    first.cut_off()
    first.start()
    assert first.call("route", name="r", id="early")["verdict"] == "queue"
    assert first.call("pace", name="job", client="w")["batch"] == 0
    first.heal()
    members = [first, *fleet.start(1, STORED)]
    settle(fleet, members)
    for member in members:
        assert (manual_limit(member), member.monitor("job")["reason"]) == (0, reason)
        assert (state_of(member), state_of(member, "shut")) == ("closed", "ready")
    assert first.call("sweep", name="r")["failed"] == ["early"]


def test_each_member_gives_back_its_own_queued_ids_once(fleet):
    members = fleet.start(2, PLAIN)
    await_all(members, state_of, "ready")
    until_shared(lambda: set_backend(members[0], "connecting"))
    await_all(members, state_of, "connecting")
    for member in members:
        assert member.call("route", name="r", id=member.name)["verdict"] == "queue"

    assert until_shared(lambda: set_backend(members[0], "ready"))["released"] == ["m0"]
    await_all(members, state_of, "ready")
    assert [member.call("sweep", name="r")["released"] for member in members] == [[], ["m1"]]


def test_a_member_that_was_down_during_a_resume_does_not_pause_again(fleet):
    members = asked, told, other = fleet.start(3, STORED, group='lease = "2s";')
    until_shared(lambda: pause(asked))
    until_shared(lambda: set_backend(asked, "closed"))
    settle(fleet, members)
    assert asked.stop() == told.stop() == 0
    resume(other)
    until_shared(lambda: set_backend(other, "ready"))

    asked.start()
    told.start()
    settle(fleet, members)
    assert [(manual_limit(member), state_of(member)) for member in members] == [(None, "ready")] * 3


def test_what_a_daemon_stored_outside_the_fleet_is_passed_on(fleet):
    members = leaver, other = fleet.start(2, STORED)
    until_shared(lambda: pause(leaver))
    until_shared(lambda: set_backend(leaver, "closed"))
    assert leaver.stop() == 0
    resume(other)
    until_shared(lambda: set_backend(other, "ready"))

    alone = Daemon(leaver.config, STORED.replace("FLEET", ""))
    try:
        assert (manual_limit(alone), state_of(alone)) == (0, "closed")
        pause(alone, reason="before joining")
        set_backend(alone, "closed")
    finally:
        alone.stop()
    leaver.write(STORED)
    leaver.start()
    await_all(members, lambda member: (manual_limit(member), state_of(member)), (0, "closed"))
    assert other.monitor("job")["reason"] == "before joining"


def test_a_member_that_is_cut_off_takes_only_what_stops_work_and_passes_it_on(fleet):
    members = alone, other = fleet.start(2, STORED, relayed=True, group='lease = "2s";')
    alone.cut_off()
    alone.await_connected(False)
    run = alone.command("pause", "job", "--reason", "alone")
    assert run.returncode == 5
    assert "holds only on this member" in run.stderr
    assert "restart" not in run.stderr
    closed = set_backend(alone, "closed")
    assert (closed["fleet"]["shared"], closed["durable"]) == (False, True)
    for answer in (
        alone.call("resume", name="job"),
        alone.call("set_limit", name="job", limit=1),
        pause(alone, **{"for": 1000}),
        set_backend(alone, "ready"),
        set_backend(alone, "connecting"),
    ):
        assert answer["error"]["code"] == "busy"
        assert "refuses what could let more work run" in answer["error"]["message"]
    assert (manual_limit(alone), state_of(alone)) == (0, "closed")

    resume(other)
    until_shared(lambda: set_backend(other, "ready"))
    alone.crash_and_restart()
    alone.heal()
    await_all(members, lambda member: (manual_limit(member), state_of(member)), (0, "closed"))
    assert other.monitor("job")["reason"] == "alone"
    assert "in the place of the fleet's resume" in alone.log()


def test_a_timed_pause_that_is_passed_on_does_not_shorten_the_fleets(fleet):
    members = alone, other = fleet.start(2, PLAIN, relayed=True)
    alone.cut_off()
    run = alone.command("pause", "job", "--for", "1h")
    assert "a restart of the daemon before then ends this" in run.stderr
    until_shared(lambda: pause(other, reason="for good"))
    alone.heal()
    settle(fleet, members)
    for member in members:
        status = member.monitor("job")
        assert (status["reason"], status.get("remaining")) == ("for good", None)


def test_a_timed_pause_outlasts_one_that_only_seemed_longer(fleet):
    """An election in etcd restarts a timer, so a pause that is nearly over looks new."""
    (member,) = fleet.start(1, PLAIN, relayed=True)
    member.cut_off()
    assert not pause(member, **{"for": 3_600_000})["fleet"]["shared"]
    timer = fleet.etcd.call("lease/grant", TTL=7200)["ID"]
    key = encoded(f"{fleet.prefix}common/controls/timers/job")
    fleet.etcd.call("kv/put", key=key, value=encoded("{}"), lease=timer)
    fleet.etcd.put(f"{fleet.prefix}{LATEST}job", '{"reason":"","limit":0,"for":7200000}')
    member.heal()
    settle(fleet, [member])

    # As a member that saw it begin does when its time is up.
    with contextlib.suppress(urllib.error.HTTPError):
        fleet.etcd.call("lease/revoke", ID=timer)
    settle(fleet, [member])
    assert member.monitor("job").get("remaining", 0) > 3_500_000


@pytest.mark.parametrize("op", ["resume", "set_limit"])
def test_a_write_that_arrives_after_a_pause_is_refused(fleet, op):
    members = slow, other = fleet.start(2, PLAIN, relayed=True)
    until_shared(lambda: pause(other))
    await_all(members, manual_limit, 0)
    key = base64.b64encode(f"{fleet.prefix}{LATEST}job".encode())
    held = []

    def drop_the_write(piece):
        if key in piece:
            held.append(piece)
            raise OSError("the network keeps it")

    for relay in slow.relays:
        relay.on_request = drop_the_write
    fields = {"limit": 900} if op == "set_limit" else {}
    eventually(
        lambda: "may or may not" in slow.call(op, name="job", **fields)["error"]["message"] and held
    )
    until_shared(lambda: pause(other, reason="again"))

    late = json.loads(re.search(rb"\{.*", held[0], re.DOTALL)[0])
    assert "succeeded" not in fleet.etcd.call("kv/txn", **late)
    settle(fleet, members)
    assert [member.monitor("job")["reason"] for member in members] == ["again"] * 2


def test_every_request_is_answered_while_etcd_is_frozen(own_fleet):
    """With a long lease, the member does not yet know that it is cut off."""
    fleet = own_fleet()
    (member,) = fleet.start(1, PLAIN, group='lease = "60s";')
    fleet.etcd.freeze()
    requests = [
        lambda: pause(member),
        lambda: set_backend(member, "closed"),
        lambda: member.call("set_limit", name="job", limit=5),
        lambda: set_backend(member, "ready", "late"),
    ]
    with ThreadPoolExecutor() as pool:
        paused, closed, *refused = pool.map(lambda request: request(), requests)
    assert [answer["fleet"]["shared"] for answer in (paused, closed)] == [False, False]
    assert [answer["error"]["code"] for answer in refused] == ["busy", "busy"]

    fleet.etcd.thaw()
    eventually(lambda: set(fleet.pairs(LATEST)) >= {"job", "r/a"})
    assert (manual_limit(member), state_of(member)) == (0, "closed")


def test_a_timed_pause_ends_everywhere_and_never_early(fleet):
    members = fleet.start(2, PLAIN)
    began = time.monotonic()
    until_shared(lambda: pause(members[0], **{"for": 1500}))
    eventually(lambda: not fleet.pairs("common/controls/timers/"))
    await_all(members, manual_limit, None)
    assert time.monotonic() - began >= 1.5
    for member in members:
        entries = member.call("history", name="job")["entries"]
        ends = [entry["now"] for entry in entries if entry["event"] in ("expire", "resume")]
        assert ends[-1] >= (time.time() - (time.monotonic() - began)) * 1000 + 1490
    eventually(lambda: all(member.share() for member in members))


def test_a_duration_runs_on_while_every_member_is_down(fleet):
    (member,) = fleet.start(1, PLAIN)
    until_shared(lambda: pause(member, **{"for": 3_600_000}))
    assert member.stop() == 0
    timer = {"ID": str(fleet.pairs("common/controls/timers/")["job"]["lease"])}
    eventually(lambda: int(fleet.etcd.call("lease/timetolive", **timer)["TTL"]) < 3599)
    member.start()
    assert 3_500_000 < member.await_monitor("job", action="manual")["remaining"] <= 3_599_000

    assert member.stop() == 0
    fleet.etcd.call("lease/revoke", **timer)
    member.start()
    settle(fleet, [member])
    assert manual_limit(member) is None

    until_shared(lambda: pause(member, **{"for": 2**63 - 1}))
    assert manual_limit(member) == 0


def renamed(text, name):
    return text.replace("job = ", f"{name} = ")


def test_what_a_reload_adds_gets_the_fleets_controls(fleet):
    (member,) = fleet.start(1, PLAIN)
    until_shared(lambda: pause(member))
    until_shared(lambda: set_backend(member, "closed"))
    (newcomer,) = fleet.start(
        1, 'gates = { g = { kind = "cutover"; }; }; serve = { FLEET };', relayed=True
    )
    newcomer.cut_off()
    assert "error" not in newcomer.reload(PLAIN)
    assert newcomer.call("route", name="r")["verdict"] != "send"
    assert newcomer.call("pace", name="job", client="w")["batch"] == 0
    newcomer.heal()
    await_all([newcomer], lambda each: (manual_limit(each), state_of(each)), (0, "closed"))


@pytest.mark.parametrize("has_heard", [True, False], ids=["heard", "cut off"])
def test_a_pause_follows_a_monitor_that_a_reload_renames(fleet, has_heard):
    old, renamer = fleet.start(2, PLAIN, relayed=True)
    (new,) = fleet.start(1, renamed(PLAIN, "third"))
    resume(new, "third")
    if not has_heard:
        renamer.cut_off()
    until_shared(lambda: pause(old))
    await_all([renamer], manual_limit, 0 if has_heard else None)
    for name in ("second", "third"):
        assert "error" not in renamer.reload(renamed(PLAIN, name))
    renamer.heal()
    await_all([renamer, new], lambda member: manual_limit(member, "third"), 0)

    settle(fleet, [renamer, new])
    resume(new, "third")
    settle(fleet, [renamer, new])
    assert manual_limit(renamer, "third") is None


def test_a_resume_on_any_member_lifts_the_stops_that_nothing_else_would(fleet):
    """One member stops and leaves. Another stops for a series, which then vanishes."""
    levels = "min_limit = 10; busy = 5; stop_at = 50;"
    leaver, asked = fleet.start(2, fleet_file(levels))
    with website() as site:
        site.answer = lambda: (200, 'lag{pod="east"} 1\nlag{pod="west"} 60\n')
        (scraper,) = fleet.start(1, fleet_file(levels, scraped(site, 'combine = "max";')))
        leaver.set_signal(1000)
        eventually(lambda: len(fleet.pairs("common/stops/")) == 2)
        site.answer = lambda: (200, 'lag{pod="east"} 1\n')
        assert leaver.stop() == 0
        eventually(lambda: "has vanished at 60" in scraper.log())
        eventually(lambda: len(fleet.pairs("members/")) == 2)
        assert len(fleet.pairs("common/stops/")) == 2

        eventually(lambda: resume(asked)["fleet"] == EVERYWHERE)
        eventually(lambda: asked.share() and scraper.share())


def test_a_pause_that_etcd_loses_or_garbles_stays(fleet):
    members = fleet.start(2, PLAIN)
    until_shared(lambda: pause(members[0], reason="kept"))
    fleet.etcd.delete(f"{fleet.prefix}{LATEST}job")
    assert "kept" in eventually(lambda: fleet.pairs(LATEST).get("job"))["value"]

    settle(fleet, members)
    resume(members[0])
    fleet.etcd.put(f"{fleet.prefix}{LATEST}job", "{")
    await_all(members, manual_limit, 0)
    resume(members[1])
    await_all(members, manual_limit, None)


def test_the_controls_in_etcd_are_bounded_and_none_in_force_is_dropped(fleet):
    def put(name, **record):
        pair = {"key": f"{fleet.prefix}{LATEST}{name}", "value": json.dumps(record)}
        return {"request_put": {k: base64.b64encode(v.encode()).decode() for k, v in pair.items()}}

    puts = [put(f"gone{index}", reason="", limit=0) for index in range(1023)]
    puts.append(put("resumed", reason="", resumed=True))
    for first in range(0, len(puts), 128):
        fleet.etcd.call("kv/txn", success=puts[first : first + 128])
    (member,) = fleet.start(1, PLAIN)

    until_shared(lambda: pause(member))
    keys = fleet.pairs(LATEST)
    assert (len(keys), "job" in keys, "resumed" in keys) == (1024, True, False)
    eventually(lambda: set_backend(member, "ready", "late")["error"]["code"] == "too_large")
    assert "at most 1024" in set_backend(member, "closed")["fleet"]["error"]
    assert state_of(member) == "closed"
