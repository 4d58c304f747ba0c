"""One limit for a fleet: its shares, its signals and its stops."""

import json

from cluster import SIGNAL, fleet_file
from daemon import CLASSIC, eventually, replace, source, text_of, words
from workers import Workers

STEPS = "limit = 900; min_limit = 30; max_limit = 900; busy = 50; ramp_up = 60; ramp_down = 60;"
WRITES_SHARE = 'actuators = ( { file = "share"; on_pause = "zero"; } );'
UNLESS_BROKEN = "test ! -e broken && echo $0 > share"


def stepped(keys="", job=SIGNAL):
    return fleet_file(STEPS + keys, job, CLASSIC)


def applying(script):
    command = words("sh", "-c", script, "{limit}")
    return stepped(job=SIGNAL + f'actuators = ( {{ {command} on_pause = "zero"; }} );')


def await_shares(members, wanted):
    def shares():
        return [member.share() for member in members]

    eventually(lambda: shares() == wanted, shares)


def await_all(members, **wanted):
    return [member.await_monitor("job", **wanted) for member in members]


def followers(fleet):
    leader = fleet.leader()
    return [member for member in fleet.members if member is not leader]


def test_the_limit_is_divided_by_demand(fleet):
    members = fleet.start(3, stepped())
    await_shares(members, [300, 300, 300])
    with Workers(members[1:2]):
        await_shares(members, [15, 870, 15])
        with Workers(members[:1]):
            eventually(lambda: sorted(member.share() for member in members) == [15, 442, 443])
    await_shares(members, [300, 300, 300])
    assert members[0].call("pace", name="job", client="c")["limit"] == 300


def test_any_members_signal_governs_and_another_leader_goes_on_from_the_limit(fleet):
    members = fleet.start(3, stepped("healthy = 10;"))
    leader, (slow, other) = fleet.leader(), followers(fleet)
    slow.set_signal(80)
    eventually(lambda: other.monitor("job")["limit"] <= 780)
    slow.set_signal(20)
    await_all(members, signal=20)
    leader.await_ticks(name="job")
    limit = leader.monitor("job")["limit"]
    await_all(members, limit=limit)

    leader.crash()
    fleet.leader(other_than=leader).await_ticks(name="job")
    await_shares([slow, other], [limit // 2] * 2)
    slow.set_signal(1)
    await_all([slow, other], limit=900)


def test_a_missing_signal_holds_its_member_and_keeps_the_limit_from_rising(fleet):
    members = fleet.start(3, stepped())
    leader, (blind, other) = fleet.leader(), followers(fleet)
    other.set_signal(80)
    await_all(members, limit=30)
    blind.set_signal("nonsense")
    eventually(lambda: "missing" in leader.command("status").stdout)
    other.set_signal(1)
    eventually(lambda: "lacks a reading" in leader.monitor("job")["why"])
    assert leader.monitor("job")["limit"] == 30
    assert blind.call("pace", name="job", client="c")["state"] == "no_signal"
    eventually(lambda: other.call("pace", name="job", client="c")["batch"])

    assert blind.stop() == 0
    await_all([leader, other], limit=900)


def test_a_stop_ends_with_its_signal_but_outlasts_its_member_until_a_resume(fleet):
    members = fleet.start(3, stepped("stop_at = 90;"))
    leader = fleet.leader()
    others = followers(fleet)
    leader.set_signal(90)
    await_all(members, action="stop", share=0)
    leader.set_signal(1)
    await_all(members, limit=900)

    leader.set_signal(90)
    eventually(lambda: fleet.pairs("common/stops/"))
    assert others[0].command("resume", "job").returncode == 0
    assert fleet.pairs("common/stops/"), "a resume must not lift a live member's stop"
    leader.crash()
    fleet.leader(other_than=leader).await_ticks(name="job")
    await_all(others, action="stop", share=0, signal=1)
    status = others[0].command("status")
    assert f"{leader.name} stopped job and has gone" in status.stdout
    assert status.returncode == 5
    assert others[0].command("resume", "job").returncode == 0
    await_all(others, limit=900, share=450)


def test_a_member_that_is_cut_off_falls_to_its_part_of_the_floor(fleet):
    members = fleet.start(3, stepped(job=SIGNAL + WRITES_SHARE), relayed=True)
    lost, *others = members
    eventually(lambda: text_of(lost.folder / "share") == "300\n")
    lost.cut_off()
    await_shares(others, [450, 450])
    assert (lost.share(), text_of(lost.folder / "share")) == (10, "10\n")
    status = lost.command("status")
    assert (status.returncode, "it is cut off" in status.stdout) == (5, True)

    lost.crash_and_restart()
    eventually(lambda: text_of(lost.folder / "share") == "0\n")
    lost.await_ticks(name="job")
    assert lost.call("pace", name="job", client="c")["state"] == "no_signal"
    assert lost.http("GET", "/check/app/mysql/job").status == 500
    lost.heal()
    await_shares(members, [300, 300, 300])

    assert lost.stop() == 0
    assert text_of(lost.folder / "share") == "10\n"
    assert len(fleet.pairs("members/")) == 2


def test_a_share_moves_only_once_the_actuator_has_given_it_up(fleet):
    text = applying(UNLESS_BROKEN)
    (first,) = fleet.start(1, text)
    eventually(lambda: text_of(first.folder / "share") == "900\n")
    (first.folder / "broken").touch()
    (second,) = fleet.start(1, text)
    eventually(lambda: first.share() < 900)
    first.reload(text.replace('"200ms"', '"210ms"'))
    eventually(lambda: first.monitor("job")["actuators"][0]["failures"] >= 4)
    assert second.share() == 0
    (first.folder / "broken").unlink()
    eventually(lambda: [text_of(each.folder / "share") for each in fleet.members] == ["450\n"] * 2)


def test_ticks_sent_to_one_member_pace_them_all(fleet):
    members = fleet.start(3, stepped(job=""))
    ticked = followers(fleet)[0]

    def falls():
        assert ticked.call("tick", name="job", signal=80)["limit"] <= 300
        return all(member.monitor("job")["limit"] <= 780 for member in members)

    await_shares(members, [300, 300, 300])
    eventually(falls)
    for member in members:
        eventually(lambda member=member: member.call("pace", name="job", client="c")["batch"])


def test_each_monitor_is_shared_by_the_members_that_have_it(fleet):
    extra = stepped().replace("monitors = { job", "monitors = { extra = { limit = 60; }; job", 1)
    members = [*fleet.start(2, stepped()), *fleet.start(1, extra)]
    last = members[2]
    last.await_monitor("extra", share=60)
    status = members[0].command("status")
    rows = [line.split() for line in status.stdout.splitlines() if line.startswith(last.name)]
    assert [last.name, "extra", "60", "yes", "-", "differs"] in rows
    assert status.returncode == 5
    eventually(lambda: last.metrics()["tidegate_fleet_file_differs"] == 1)

    members[0].reload(extra)
    last.await_monitor("extra", share=30)
    last.reload(stepped())
    members[0].await_monitor("extra", share=60)
    members[0].reload(stepped())
    eventually(lambda: members[1].command("status").returncode == 0)
    # A leader whose file differed has handed over, and the next may not have heard yet.
    leads = 'tidegate_fleet_leader{monitor="job"}'
    eventually(lambda: sum(each.metrics()[leads] for each in members) == 1)


def test_a_fleet_that_starts_again_does_not_trust_its_old_limit(fleet):
    text = fleet_file(
        STEPS.replace("limit = 900;", "limit = 60;", 1) + "healthy = 10;", top=CLASSIC
    )
    (member,) = fleet.start(1, text)
    member.await_monitor("job", share=900)
    assert member.stop() == 0
    assert json.loads(fleet.pairs()["common/limits/job"]["value"])["limit"] == 900
    member.set_signal(20)
    member.start()
    eventually(member.share)
    assert member.share() == 60


def test_a_slow_actuator_is_not_lowered_past_its_share(fleet):
    (member,) = fleet.start(1, applying("test ! -e slow || sleep 1.5; echo $0 >> shares"))
    applied = member.folder / "shares"
    eventually(lambda: text_of(applied).endswith("900\n"))
    (member.folder / "slow").touch()
    member.call("set_limit", name="job", limit=600)
    eventually(lambda: text_of(applied).endswith("600\n"))
    assert member.share() == 600


def test_the_lead_goes_to_a_member_with_readings_and_then_with_the_usual_file(fleet):
    fleet.start(1, stepped(job=""))
    sourceless = fleet.leader()
    (odd,) = fleet.start(1, stepped().replace("enabled = true", "enabled = false"))
    assert fleet.leader(other_than=sourceless) is odd
    usual = fleet.start(2, stepped())
    assert fleet.leader(other_than=odd) in usual
    usual[0].set_signal(80)
    eventually(lambda: sourceless.monitor("job")["limit"] < 900)


def test_a_monitor_that_every_member_drops_leaves_nothing_behind(fleet):
    extra = stepped().replace("monitors = { job", "monitors = { extra = { limit = 60; }; job", 1)
    (member,) = fleet.start(1, extra)
    member.await_monitor("extra", share=60)
    member.reload(stepped())
    eventually(lambda: not [key for key in fleet.pairs() if key.endswith("/extra")], fleet.pairs)
    assert "common/limits/job" in fleet.pairs()


def test_another_members_reading_does_not_stand_in_for_a_missing_one(fleet):
    def check_read(member):
        return member.http("GET", "/check-read/app/mysql/job/5").status

    (sighted,) = fleet.start(1, stepped())
    (sourceless,) = fleet.start(1, stepped(job=""))
    (blind,) = fleet.start(1, stepped(job=source('file = "late";') + WRITES_SHARE))
    await_all([sourceless, blind], signal=1)
    assert [check_read(each) for each in (sighted, sourceless, blind)] == [200, 500, 500]
    await_shares([sighted], [15])
    blind.await_ticks(name="job")
    assert text_of(blind.folder / "share") == "10\n"
    replace(blind.folder / "late", 1)
    eventually(lambda: text_of(blind.folder / "share") == "870\n")
    assert check_read(blind) == 200


def test_a_fleet_with_no_monitors_notices_a_file_that_differs(fleet):
    text = 'gates = { g = { kind = "cutover"; }; }; serve = { FLEET };'
    members = [*fleet.start(2, text), *fleet.start(1, text.replace("g =", "h ="))]
    eventually(lambda: members[2].metrics()["tidegate_fleet_file_differs"] == 1)
    members[2].reload(text)
    eventually(lambda: members[2].metrics()["tidegate_fleet_file_differs"] == 0)


def test_the_others_make_room_for_what_a_failing_actuator_holds(fleet):
    stuck, other = fleet.start(2, applying(UNLESS_BROKEN))
    eventually(lambda: [text_of(each.folder / "share") for each in fleet.members] == ["450\n"] * 2)
    (stuck.folder / "broken").touch()
    other.call("set_limit", name="job", limit=600)
    await_shares([other], [150])
