"""The store that 1.0.0 wrote, read by today's library. Its requests are beside it."""

import json
import shutil
from pathlib import Path

import pytest
from driver import error_code
from gates import behind, ruling
from installed import InstalledPipe

STORE = Path(__file__).parent / "releases/1.0/store"
REQUESTS = [json.loads(line) for line in (STORE / "requests.jsonl").read_text().splitlines()]
START = REQUESTS[0]["now"]
LATER = START + 100_000


@pytest.fixture
def host(build, tmp_path):
    (tmp_path / "state").mkdir(mode=0o700)
    shutil.copyfile(STORE / "tidegate.db", tmp_path / "state/tidegate.db")
    # Otherwise the run that the restart interrupts would push out a whole record.
    config = (STORE / "tidegate.conf").read_text().replace("keep_records = 4;", "")
    config = 'plugin = "classic";' + config
    with InstalledPipe(build.prefix, tmp_path, config) as running:
        yield running


def pick(record, keys):
    return tuple(record.get(key) for key in keys.split())


def requests(op, run):
    return [each for each in REQUESTS if (each["op"], each.get("id")) == (op, run)]


def test_a_pause_stands_and_a_fixed_limit_expires_on_time(host):
    def tick(name, now):
        return pick(host.call("tick", name=name, now=now, signal=10), "action limit")

    entries = host.call("history", name="backfill", now=LATER)["entries"]
    assert [pick(entry, "now event limit reason") for entry in entries] == [
        (START, "set_limit", 500, "peak hours"),
        (START + 1000, "resume", 500, "quiet again"),
        (START + 2000, "set_limit", 0, "failover drill in Zürich"),
    ]
    assert tick("backfill", LATER) == ("manual", 0)
    expiry = START + 3000 + 86_400_000
    assert tick("reindex", expiry - 1) == ("manual", 70)
    assert tick("reindex", expiry) == ("hold", 100)


def test_verdicts_are_final_and_an_approval_stands(host):
    def ask(gate, cutover, lag):
        return host.call("cutover", name=gate, id=cutover, now=LATER, replicas=behind(lag))

    verdict = "verdict reason forced lag"
    assert pick(ask("resize", "ready", 900), verdict) == ("commit", "ready", False, 3)
    assert pick(ask("resize", "forced", 0), verdict) == ("commit", "timeout", True, 400)
    assert pick(ask("resize", "aborted", 0), verdict) == ("rollback", "aborted", False, 400)
    (waiting,) = host.call("status", now=LATER)["gates"]["manual"]["open"]
    assert pick(waiting, "id started approved") == ("open", START + 8000, True)
    assert ruling(ask("manual", "open", 0)) == ("commit", "ready")


def test_the_audit_is_whole(host):
    def audit(gate):
        entries = host.call("audit", name=gate)["entries"]
        return [(*pick(each, "now id event"), each["why"].split(" (")[0]) for each in entries]

    assert audit("resize") == [
        (START + 4000, "ready", "commit", "new is ready, 3 ms behind"),
        (START + 5000, "forced", "commit", "the deadline passed: new is 400 ms behind on log"),
        (START + 7000, "aborted", "abort", "wrong size"),
    ]
    assert audit("manual") == [(START + 9000, "open", "approve", "ticket 12")]


def test_every_run_has_its_record(host):
    listed = host.call("runs", name="compact")["runs"]
    assert [pick(run, "id state resource unresolved") for run in listed] == [
        ("published", "succeeded", "orders", False),
        ("failed", "failed", "logs", False),
        ("cancelled", "cancelled", "logs", False),
        ("unchanged", "succeeded", "logs", False),
        ("doubtful", "publishing", "users", True),
        ("running", "interrupted", "logs", False),
    ]
    assert pick(listed[0], "principal work head") == ("ops", "vacuum", "h1")
    assert pick(listed[0], "max_hold held") == (30000, 3000)
    assert pick(listed[0], "submitted updated") == (START + 12000, START + 16000)

    def outcomes(run):
        units = host.call("lookup", name="compact", id=run)["outcomes"]
        return {name: unit["reason"] or unit["outcome"] for name, unit in units.items()}

    assert {run["id"]: outcomes(run["id"]) for run in listed} == {
        "published": {"huge": "unit_bytes", "a": "optimized", "b": "run_bytes"},
        "failed": {"a": "failed"},
        "cancelled": {},
        "unchanged": {"a": "unchanged"},
        "doubtful": {"a": "optimized"},
        "running": {},
    }


def test_stored_digests_still_tell_a_retry_from_another_request(host):
    (old,) = requests("submit", "old")
    assert pick(host.call(**old), "state resource") == ("cancelled", None)
    assert error_code(host.call(**{**old, "resource": "other"})) == "conflict"
    assert host.call(**requests("submit", "published")[0])["state"] == "succeeded"
    assert host.call(**requests("finish", "published")[0])["state"] == "succeeded"


def test_the_run_in_doubt_settles_from_its_cursor_and_nonce(host):
    commits = [{"id": "h2", "parent": "h1", "nonce": "178333acc663e2e51592783fffac54dd"}]
    assert host.call("lookup", name="compact", id="doubtful")["cursor"] == "h2"
    answer = host.call("resolve", name="compact", id="doubtful", resource="users", commits=commits)
    assert answer["state"] == "succeeded"


def test_the_next_run_starts_where_a_bound_stopped_the_last(host):
    host.call(**{**requests("submit", "published")[0], "id": "new"})
    assert host.call("next", name="compact", id="new")["unit"] == "b"
