"""Seeded faults, and proof that the checks on them can fail."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import checks
from chaos import FILE, FIRST_LIMIT, FLOOR, run_isolated
from checks import Control
from cluster import Fleet
from daemon import eventually
from faults import FAULTS, hold_next_write
from operators import Operators
from watcher import Watcher
from workers import Workers

SEEDS = range(3)


def test_a_fleet_keeps_its_promises_through_faults(tmp_path, record_property):
    """The runs mostly wait, so they run at once. Between them they have each fault."""
    count = len(FAULTS) // len(SEEDS)
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(run_isolated, seed, count, tmp_path / str(seed)) for seed in SEEDS]
    reports = [run.result() for run in runs]
    record_property("runs", reports)
    assert [problem for report in reports for problem in report["problems"]] == []
    assert {each["fault"] for report in reports for each in report["episodes"]} == set(FAULTS)
    for report in reports:
        assert min(report[count] for count in ("windows", "pauses", "ids", "writes")) > 0
        assert any(episode.get("new_limit") for episode in report["episodes"])


def test_the_checks_fail_for_daemons_that_share_no_fleet(etcd, tmp_path):
    with contextlib.ExitStack() as stack:
        fleets = [Fleet(etcd, tmp_path / name) for name in "abc"]
        members = [stack.enter_context(contextlib.closing(each)).add(FILE) for each in fleets]
        operators = Operators(members)
        with Workers(members) as workers, Watcher(members) as watcher:
            eventually(lambda: all(workers.grants.values()))
            start = time.monotonic()
            time.sleep(checks.WINDOW + checks.STEP)
            end = time.monotonic()
            eventually(lambda: operators.control(members[0], 0).reach == "fleet")
            seen = (workers.grants, watcher.sightings, operators.controls)
            eventually(lambda: checks.lost_pauses(*seen)[1])

        ratios = checks.bound_ratios(*seen, FIRST_LIMIT, FLOOR, start, end)
        assert max(ratio for _, ratio in ratios) > 1 + checks.TOLERANCE
        operators.contest(members[0], members[0], members[1:], abort_delay=0)
        operators.await_answers()
        assert len(checks.split_verdicts(operators.rulings)[1]) == 1


def test_a_lower_limit_counts_only_once_it_holds_on_all():
    def limits(*controls):
        return [checks.limit_at(moment, controls, 800) for moment in (0, 1.5, 2.5, 9)]

    def control(limit, reach="fleet", pending=(), sent=1):
        return Control(sent, sent + 1, "m0", limit, reach, pending)

    assert limits(control(900, reach=None)) == [800, 900, 900, 900]
    assert limits(control(500)) == [800, 800, 500, 500]
    assert limits(control(500, pending=["m1"])) == [800, 800, 800, 500]
    assert limits(control(500, reach="member")) == [800, 800, 800, 800]
    assert limits(control(500), control(0, sent=3), control(None, sent=5)) == [800, 800, 500, 500]


def test_a_deposed_leaders_write_is_refused_when_it_arrives_late(fleet):
    fleet.start(2, FILE, relayed=True)
    old = fleet.leader()
    eventually(lambda: sum(member.share() for member in fleet.members) == FIRST_LIMIT)
    write = hold_next_write(fleet, old, old.relays)
    fleet.leader(other_than=old)

    assert not fleet.etcd.call("kv/txn", **write).get("succeeded")
    old.heal()
    old.await_connected()
    assert checks.deposed_writes(fleet.etcd.changes(fleet.prefix))[1] == []

    assert fleet.etcd.call("kv/txn", success=write["success"])["succeeded"]
    assert len(checks.deposed_writes(fleet.etcd.changes(fleet.prefix))[1]) == 1
