"""One verdict for each cut-over, on real daemons and etcd."""

import json
import random
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

from cluster import fleet_file, replicas
from daemon import AWKWARD, Daemon, eventually, text_of
from driver import PATIENCE, TIDEGATE, tidegate
from etcd import QUICK, encoded

STATE = 'state_dir = "state";'
GATES = (
    'gates = { g = { kind = "cutover"; }; manual = { kind = "cutover"; approval = "manual"; }; };'
)
ROUTER = (
    'routers = { r = { backends = { old = {}; new = {}; }; default = "old";'
    '  rules = ( { after = { gate = "g"; id = "x"; }; to = "new"; } ); }; };'
)
FILE = fleet_file(top=GATES + ROUTER)
STORED = fleet_file(top=STATE + GATES + ROUTER)
VERDICTS_MAX = 10000


def ask(member, has_caught_up, cutover="x", gate="g", **fields):
    return member.call("cutover", name=gate, id=cutover, replicas=replicas(has_caught_up), **fields)


def outcome(answer):
    return answer["error"]["code"] if "error" in answer else answer["verdict"]


def settled(call):
    """The first answer that is not `busy`, which a loaded machine can cause."""
    return eventually(lambda: outcome(answer := call()) != "busy" and answer)


def decide(*arguments, **fields):
    return settled(lambda: ask(*arguments, **fields))


def act(member, op, cutover="x", gate="g", **fields):
    return settled(lambda: member.call(op, name=gate, id=cutover, **fields))


def route(member):
    answer = member.call("route", name="r")
    return answer["backend"] or answer["reason"]


def first_route(member):
    """Where it first sends a request."""
    return eventually(lambda: (to := route(member)) != "unavailable" and to, member.log)


def records(fleet, gate="g"):
    """By id."""
    pairs = fleet.pairs(f"cutovers/{gate}/").items()
    return {key.split("/", 1)[1]: json.loads(pair["value"]) for key, pair in pairs}


def test_operators_act_on_any_member_for_all(fleet):
    first, second, third = fleet.start(3, FILE)
    assert second.command("abort", "g", "x").returncode == 4
    assert outcome(act(second, "approve")) == "not_found"
    assert outcome(decide(second, True, continues=True)) == "not_found"
    assert outcome(decide(second, True, probe=True)) == "commit"
    assert records(fleet) == {}

    for cutover in ("x", AWKWARD + "/../"):
        assert outcome(decide(first, False, cutover)) == "hold"
        assert outcome(act(second, "abort", cutover, reason=AWKWARD)) == "rollback"
        assert decide(third, True, cutover)["reason"] == "aborted"
        assert decide(first, True, cutover)["reason"] == "aborted"
        assert outcome(act(third, "approve", cutover)) == "conflict"
        assert records(fleet)[cutover]["why"] == AWKWARD
    audits = [member.call("audit", name="g") for member in fleet.members]
    assert audits == audits[:1] * 3
    assert [first_route(member) for member in fleet.members] == ["old"] * 3

    assert decide(first, True, gate="manual")["reason"] == "awaiting_approval"
    assert outcome(act(second, "approve", gate="manual")) == "hold"
    assert outcome(decide(first, True, gate="manual")) == "commit"
    assert outcome(act(third, "abort", gate="manual")) == "conflict"


def test_an_after_rule_follows_on_every_member(fleet):
    asked, never_asked = fleet.start(2, FILE)
    (stored,) = fleet.start(1, STORED)
    (without_gate,) = fleet.start(1, fleet_file(top="gates = {};"))
    assert asked.command("check").returncode == 0
    assert [first_route(member) for member in (asked, never_asked, stored)] == ["old"] * 3
    assert outcome(decide(asked, True)) == "commit"
    assert route(asked) == "new"
    eventually(lambda: route(never_asked) == route(stored) == "new")

    assert "error" not in without_gate.reload(FILE)
    assert first_route(without_gate) == "new"
    assert first_route(fleet.add(FILE)) == "new"
    never_asked.crash_and_restart()
    assert first_route(never_asked) == "new"
    stored.crash_and_restart()
    assert route(stored) == "new"


def test_a_deadline_runs_from_the_fleets_first_sight(fleet):
    (first,) = fleet.start(1)
    decide(first, False)
    (later,) = fleet.start(1)
    assert outcome(decide(later, False)) == "hold"
    (shown,) = later.call("status", name="g")["gates"]["g"]["open"]
    assert shown["started"] == records(fleet)["x"]["started"]


def test_holds_write_nothing_and_need_no_etcd(fleet):
    (member,) = fleet.start(1, FILE, relayed=True)
    decide(member, False)
    decide(member, True, "ended")
    before = fleet.pairs("cutovers/")
    assert {outcome(ask(member, False)) for _ in range(50)} == {"hold"}
    assert fleet.pairs("cutovers/") == before
    assert first_route(member) == "old"

    member.cut_off()
    refusal = ask(member, True)["error"]
    assert refusal["code"] == "busy"
    assert "etcd" in refusal["message"]
    member.await_connected(False)
    assert outcome(ask(member, False)) == "hold"
    assert outcome(ask(member, True, "ended")) == "commit"
    assert outcome(ask(member, False, "new")) == "busy"
    assert member.command("abort", "g", "x").returncode == 1
    assert route(member) == "old"


def test_a_member_that_starts_cut_off_knows_only_its_store(fleet):
    (other,) = fleet.start(1, FILE)
    (member,) = fleet.start(1, STORED, relayed=True)
    decide(other, True, "ended")
    eventually(lambda: member.call("audit", name="g")["entries"])
    member.cut_off()
    member.crash()
    decide(other, True)
    member.start()
    assert route(member) == "unavailable"
    assert outcome(ask(member, True, "ended")) == "commit"
    assert outcome(ask(member, False)) == "busy"
    member.heal()
    assert first_route(member) == "new"


def interrupt_next_write(member, harm):
    """Calls `harm` just before a write to a cut-over is passed on."""
    once = threading.Lock()

    def look(piece):
        if b'"failure":[{"request_range"' in piece and b"MOD" in piece and once.acquire(False):
            harm()

    for relay in member.relays:
        relay.on_request = look


def test_a_commit_that_arrives_after_an_abort_is_refused(fleet):
    (other,) = fleet.start(1, FILE)
    (member,) = fleet.start(1, FILE, relayed=True)
    decide(member, False)
    interrupt_next_write(member, member.cut_off)
    assert "may yet take effect" in ask(member, True)["error"]["message"]
    assert outcome(act(other, "abort")) == "rollback"
    member.heal()
    assert decide(member, True)["reason"] == "aborted"
    assert first_route(member) == first_route(other) == "old"


def test_a_commit_whose_answer_was_lost_stands(fleet):
    (other,) = fleet.start(1, FILE)
    (member,) = fleet.start(1, FILE, relayed=True)
    decide(member, False)
    interrupt_next_write(member, lambda: [relay.hold_answers() for relay in member.relays])
    assert outcome(ask(member, True)) == "busy"
    eventually(lambda: route(other) == "new")
    assert outcome(act(other, "abort")) == "conflict"
    member.heal()
    answer = decide(member, True)
    assert (answer["verdict"], answer["replayed"], answer["confirmed"]) == ("commit", True, True)


def test_racing_members_give_each_id_one_verdict(fleet):
    members = fleet.start(3, FILE)
    chance = random.Random(19)
    with ThreadPoolExecutor(6) as pool:
        for cutover in map(str, range(20)):
            decide(chance.choice(members), False, cutover)
            calls = [(decide, member, True, cutover) for member in members]
            calls += [(act, member, "abort", cutover) for member in members]
            chance.shuffle(calls)
            answers = list(pool.map(lambda call: call[0](*call[1:]), calls))
            verdict = records(fleet)[cutover]["verdict"]
            wanted = {"commit", "conflict"} if verdict == "commit" else {"rollback"}
            assert set(map(outcome, answers)) == wanted
            assert sum(answer.get("replayed") is False for answer in answers) <= 1


def test_verdicts_from_before_joining_stay_and_a_conflict_is_reported(fleet):
    (other,) = fleet.start(1, FILE)
    decide(other, False, "both")
    act(other, "abort", "both")
    (fleet.folder / "veteran").mkdir()
    alone = Daemon(fleet.folder / "veteran" / "t.conf", STORED.replace("FLEET", ""))
    try:
        earlier = [ask(alone, True), ask(alone, True, "both")]
    finally:
        alone.stop()

    veteran = fleet.add(STORED, "veteran")
    eventually(lambda: route(other) == "new")
    assert decide(other, False)["decided"] == earlier[0]["decided"]
    assert outcome(ask(veteran, True, "both")) == "conflict"
    eventually(lambda: '"both" has two verdicts: commit (ready)' in veteran.log())
    assert "conflict" in veteran.command("audit", "g").stdout
    assert outcome(decide(other, True, "both")) == "rollback"


def test_wait_outlasts_an_outage_and_never_stands_in(fleet):
    (member,) = fleet.start(1, STORED, relayed=True)
    positions, output = member.folder / "positions", member.folder / "output"
    positions.write_text(json.dumps(replicas(False)))
    command = [TIDEGATE, "wait", "g", "-c", member.config, "-i", "50ms", "--", "cat", positions]
    with output.open("w") as out:
        waiting = subprocess.Popen(command, stdout=out, stderr=out)
    try:
        eventually(lambda: "hold (lagging)" in text_of(output), output.read_text)
        member.cut_off()
        positions.write_text(json.dumps(replicas(True)))
        eventually(lambda: "retrying: " in text_of(output), output.read_text)
        member.heal()
        assert waiting.wait(PATIENCE) == 0, output.read_text()
    finally:
        waiting.kill()
        waiting.wait()
    member.crash()
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert result.returncode == 3
    assert "no daemon answers" in result.stderr


def test_other_commands_accept_a_members_file_and_give_no_verdict(fleet):
    (stored,) = fleet.start(1, STORED)
    (plain,) = fleet.start(1, FILE)
    assert outcome(decide(stored, True)) == "commit"
    assert stored.stop() == 0
    assert tidegate("simulate", "-c", plain.config).returncode == 0
    request = {"op": "cutover", "name": "g", "id": "y", "replicas": replicas(True)}
    for member, backend in ((stored, "new"), (plain, "old")):
        run = tidegate("route", "-c", member.config, "--json")
        assert "only those in state_dir" in run.stderr
        assert json.loads(run.stdout)["backend"] == backend
        run = tidegate("pipe", "-c", member.config, input=json.dumps(request))
        assert outcome(json.loads(run.stdout)) == "busy"
        assert "gives no new verdict" in run.stderr


def test_a_member_that_slept_while_etcd_was_rebuilt_misses_no_verdict(own_fleet):
    """The new etcd's revisions have passed the old one's by the time that it wakes."""
    fleet = own_fleet(flags=QUICK)

    def pass_time():
        for _ in range(100):
            fleet.etcd.put("filler", "")

    (sleeper,) = fleet.start(1, FILE)
    pass_time()
    decide(sleeper, False)
    (other,) = fleet.start(1)
    decide(other, True, "earlier")
    eventually(lambda: sleeper.call("audit", name="g")["entries"])
    sleeper.freeze()
    other.crash()
    fleet.etcd.close()
    fleet.etcd.nodes[0].start()
    fleet.etcd.await_health()
    other.start()
    assert outcome(decide(other, True)) == "commit"
    pass_time()
    pass_time()
    decide(other, True, "later")

    sleeper.thaw()
    eventually(lambda: route(sleeper) == "new" and "earlier" in records(fleet))


def shard_of(cutover):
    digest = 2166136261
    for byte in cutover.encode():
        digest = (digest ^ byte) * 16777619 % 2**32
    return f"{(digest ^ digest >> 16) % 64:02x}"


def is_in_etcd(fleet, cutover):
    return "" in fleet.pairs(f"cutovers/g/{shard_of(cutover)}/{cutover}")


def write_as_a_member(fleet, value, cutovers):
    for first in range(0, len(cutovers), 60):
        puts = {"common/cutovers/g": "{}"}
        for cutover in cutovers[first : first + 60]:
            puts[f"cutovers/g/{shard_of(cutover)}/{cutover}"] = value
            puts[f"cutover-marks/g/{shard_of(cutover)}"] = "{}"
        pairs = ({"key": encoded(fleet.prefix + k), "value": encoded(v)} for k, v in puts.items())
        fleet.etcd.call("kv/txn", success=[{"request_put": pair} for pair in pairs])


def test_etcd_keeps_the_latest_verdicts_and_those_that_rules_name(own_fleet):
    fleet = own_fleet()
    (plain,) = fleet.start(1)
    decide(plain, True)
    decide(plain, True, "oldest")
    (watcher,) = fleet.start(1, FILE)
    eventually(lambda: records(fleet)["x"]["kept"])
    watcher.crash()
    (absent,) = fleet.start(1, STORED)
    decide(absent, False, "aborted")
    absent.crash()
    act(plain, "abort", "aborted")
    newer = [str(number) for number in range(VERDICTS_MAX)]
    write_as_a_member(fleet, json.dumps(records(fleet)["oldest"]), newer)

    assert first_route(fleet.add(STORED)) == "new"
    eventually(lambda: not is_in_etcd(fleet, "oldest"))
    assert records(fleet).keys() == {"x", *newer}

    absent.start()
    assert outcome(decide(absent, True, "aborted", continues=True)) == "not_found"

    # A member that keeps running sweeps too.
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: decide(plain, True, f"more{number}"), range(500)))
    eventually(lambda: not is_in_etcd(fleet, "0"))
    assert is_in_etcd(fleet, "x")


def test_a_record_that_is_not_ours_stops_only_its_own_id(fleet):
    write_as_a_member(fleet, "[not json", ["broken"])
    (member,) = fleet.start(1, FILE)
    assert "unreadable" in decide(member, True, "broken")["error"]["message"]
    assert outcome(decide(member, True)) == "commit"
