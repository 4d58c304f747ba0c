"""A maintenance gate's requests through `pipe` and `serve`, and `tidegate ops`."""

import json
import os
import resource
import shutil

import pytest
from driver import BUILD, ROOT, error_code, promtool, rows, tidegate
from installed import cc, run
from shipped import shown_commands

UNITS = [{"name": name, "bytes": 10} for name in "abc"]
AWKWARD = 'é "x"\nforged\x1b[2J'


def gated(keys="", top=""):
    return (
        f'state_dir = "state"; {top} gates = {{ g = {{ kind = "maintenance"; {keys} }};'
        'h = { kind = "maintenance"; }; moves = { kind = "reassign"; }; };'
    )


def call(host, op, run_id="one", **fields):
    return host.call(op, **{"name": "g", "id": run_id, **fields})


def submit(host, run_id="one", **fields):
    return call(host, "submit", run_id, **{"resource": "shop", "units": UNITS, **fields})


def work(host, run_id="one", outcome="optimized"):
    """Reports every unit that is handed out. Returns the last answer."""
    answer = call(host, "next", run_id)
    while answer["unit"]:
        answer = call(host, "next", run_id, unit=answer["unit"], outcome=outcome)
    return answer


def leave_in_doubt(host):
    submit(host)
    work(host)
    call(host, "publish", head="c1")
    return call(host, "finish", result="unknown")


def ops(host, *arguments):
    return tidegate("ops", *arguments, "-c", host.config)


def states(host, *gate):
    return [
        (row["GATE"], row["RUN"], row["STATE"]) for row in rows(ops(host, "list", *gate).stdout)
    ]


@pytest.fixture(params=["pipe", "serve"])
def start(request):
    return request.getfixturevalue(request.param)


def test_a_run_stops_at_its_bounds_and_the_next_resumes_there(start):
    host = start(gated("max_run_bytes = 20;"))
    assert submit(host, principal="ops", work="compact")["state"] == "accepted"
    assert error_code(submit(host, "two")) == "busy"
    assert work(host)["outcomes"]["c"] == {"outcome": "deferred", "reason": "run_bytes"}
    published = call(host, "publish", head="c1")
    assert (len(published["nonce"]), call(host, "publish", head="c1")) == (32, published)
    assert error_code(call(host, "cancel")) == "conflict"
    assert call(host, "finish", result="committed")["state"] == "succeeded"

    host.crash_and_restart()
    assert submit(host, principal="ops", work="compact")["state"] == "succeeded"
    assert error_code(submit(host)) == "conflict"
    submit(host, "two", max_hold=0)
    assert call(host, "next", "two")["unit"] == "c"
    late = call(host, "next", "two", unit="c", outcome="unchanged")
    assert (late["state"], late["outcomes"]["a"]["reason"]) == ("succeeded", "hold")

    assert promtool(host.call("metrics")["text"]) == (0, "")
    metrics = host.metrics()
    assert metrics['tidegate_maintenance_runs{gate="g",state="succeeded"}'] == 2
    assert metrics['tidegate_maintenance_deferred_units_total{gate="g",reason="hold"}'] == 2


def test_only_its_own_history_settles_a_run_and_the_walk_skips_nothing(start):
    host = start(gated("walk_limit = 1; max_unresolved = 1;"))
    nonce = leave_in_doubt(host)["nonce"]
    page = [{"id": "c3", "parent": "c2"}, {"id": "c2", "parent": "c1", "nonce": nonce}]
    assert '"shop"' in submit(host, "two")["error"]["message"]
    assert error_code(call(host, "resolve", resource="other", commits=page)) == "bad_request"
    assert call(host, "resolve", resource="shop", commits=page)["cursor"] == "c2"
    assert call(host, "resolve", resource="shop", commits=page[1:])["state"] == "succeeded"


BAD = [
    ("submit", {"resource": "r"}, "bad_request", "units"),
    ("submit", {"resource": "", "units": []}, "bad_request", "resource"),
    ("submit", {"resource": "r" * 4097, "units": []}, "too_large", "4096"),
    ("submit", {"resource": "r", "units": [], "id": "i" * 257}, "too_large", "256"),
    ("submit", {"resource": "r", "units": [], "max_hold": 300_001}, "bad_request", "ceiling"),
    ("submit", {"resource": "r", "units": ["a"]}, "bad_request", "units[0]"),
    ("submit", {"resource": "r", "units": [{"name": "a", "bytes": -1}]}, "bad_request", "bytes"),
    ("submit", {"resource": "r", "units": UNITS * 2}, "bad_request", "twice"),
    (
        "submit",
        {"resource": "r", "units": [{"name": f"{n:4000}", "bytes": 0} for n in range(300)]},
        "too_large",
        "1 MiB",
    ),
    ("next", {"outcome": "failed"}, "bad_request", "unit is required"),
    ("next", {"unit": "a", "outcome": "hold"}, "bad_request", "optimized"),
    ("publish", {}, "bad_request", "head"),
    ("finish", {"result": "maybe"}, "bad_request", "not_committed"),
    ("resolve", {"resource": "r", "commits": [{}]}, "bad_request", "commits[0]"),
    ("lookup", {}, "not_found", '"one"'),
    ("lookup", {"name": "moves"}, "bad_request", "reassign"),
]


def test_bad_requests_name_their_cause_and_leave_no_record(start):
    host = start(gated())
    for op, fields, code, cause in BAD:
        error = call(host, op, **fields)["error"]
        assert (error["code"], cause in error["message"]) == (code, True), error
    assert host.call("runs", name="g") == {"runs": []}


def test_list_and_show_work_beside_any_host(start):
    host = start(gated("max_unit_bytes = 10;"))
    assert ops(host, "list").stdout == "there are no runs\n"
    submit(host, principal=AWKWARD, units=[*UNITS, {"name": AWKWARD, "bytes": 11}])
    work(host)
    submit(host, "two", name="h", resource=AWKWARD)
    assert states(host) == [("g", "one", "running"), ("h", "two", "accepted")]
    assert states(host, "h") == [("h", "two", "accepted")]
    listed = json.loads(ops(host, "list", "--json").stdout)["runs"]
    assert [(each["gate"], each["resource"]) for each in listed] == [("g", "shop"), ("h", AWKWARD)]

    fields, units = ops(host, "show", "g", "one").stdout.split("\n\n")
    assert "state      running\n" in fields
    assert "\nforged" not in fields + units
    assert "\x1b" not in fields + units
    assert [line.split()[-1] for line in units.splitlines()] == ["REASON", *"---", "unit_bytes"]
    assert json.loads(ops(host, "show", "g", "one", "--json").stdout) == call(host, "lookup")


def test_with_no_host_they_show_what_a_restart_would_and_write_nothing(pipe, tmp_path):
    host = pipe(gated("keep_records = 1;"))
    for old in ("old", "newer"):
        submit(host, old, units=[])
        call(host, "next", old)
    leave_in_doubt(host)
    submit(host, "two")
    host.stop()
    before = {path: path.read_bytes() for path in (tmp_path / "state").iterdir()}
    assert states(host)[1:] == [("g", "one", "unresolved"), ("g", "two", "interrupted")]
    shown = ops(host, "show", "g", "one").stdout
    assert "Only the history of shop can say: the commit after c1 settles it" in shown
    assert "succeeded\nwhy        only its id and state" in ops(host, "show", "g", "old").stdout
    assert {path: path.read_bytes() for path in (tmp_path / "state").iterdir()} == before

    cancelled = ops(host, "cancel", "g", "two")
    assert (cancelled.returncode, "has ended: interrupted" in cancelled.stderr) == (1, True)
    shutil.rmtree(tmp_path / "state")
    assert ops(host, "list").stdout == "there are no runs\n"
    assert not (tmp_path / "state").exists()


def test_cancel_goes_through_the_daemon_and_status_shows_what_has_not_ended(serve):
    daemon = serve(gated())
    submit(daemon, "two")
    assert daemon.command("status").returncode == 0
    assert ops(daemon, "cancel", "g", "two").stdout.startswith("two: it was cancelled")
    leave_in_doubt(daemon)
    refused = ops(daemon, "cancel", "g", "one", "--json")
    assert (refused.returncode, error_code(json.loads(refused.stdout))) == (1, "conflict")

    status = daemon.command("status")
    _, gates, runs = status.stdout.split("\n\n")
    assert (status.returncode, [row["OPEN"] for row in rows(gates)]) == (5, ["1", "0", "-"])
    assert [(row["RUN"], row["STATE"]) for row in rows(runs)] == [("one", "unresolved")]


def test_cancel_says_what_to_do_when_another_host_owns_the_store(pipe):
    host = pipe(gated())
    submit(host)
    refused = ops(host, "cancel", "g", "one")
    assert (refused.returncode, "only that host can cancel its run" in refused.stderr) == (1, True)
    assert call(host, "lookup")["state"] == "accepted"


def test_wrong_command_lines(pipe):
    host = pipe(gated())
    for words in ([], ["lsit"], ["show"], ["show", "g"], ["cancel", "g"], ["list", "g", "one"]):
        assert ops(host, *words).returncode == 2, words
    for words in (["list", "absent"], ["show", "absent", "one"], ["show", "g", "absent"]):
        assert ops(host, *words).returncode == 4, words
    assert ops(host, "list", "moves").returncode == 1
    assert tidegate("ops", "list", "-s", host.config.with_name("absent")).returncode == 3


def post_submit(daemon):
    request = {"name": "g", "id": "one", "resource": "shop", "units": UNITS}
    response = daemon.http("POST", "/v1/submit", json.dumps(request))
    return response.status, error_code(json.loads(response.text))


def test_a_store_that_cannot_be_written_answers_500_and_recovers(serve):
    # Python ignores SIGXFSZ, and the daemon is to inherit that.
    daemon = serve(gated(), restore_signals=False)
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, hard))
    assert post_submit(daemon) == (500, "store_failed")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (soft, hard))
    assert error_code(call(daemon, "lookup")) == "not_found"
    assert post_submit(daemon) == (200, None)


FAULTY_POLICY = """
#include <tidegate/policy.h>
static int fail() { return TIDEGATE_POLICY_FAILED; }
static const struct tidegate_maintenance_calls calls = {sizeof calls, .admit = fail, .step = fail};
static const struct tidegate_hook hook = {sizeof hook, TIDEGATE_MAINTENANCE_HOOK, .calls = &calls};
static const struct tidegate_hook *const hooks[] = {&hook, 0};
const struct tidegate_policy tidegate_policy = {TIDEGATE_POLICY_ABI, "faulty", "1", hooks};
"""


def test_a_policy_that_fails_answers_500(serve, tmp_path):
    flags = ["-shared", "-fPIC", f"-I{ROOT}/include", "-o", tmp_path / "faulty.so"]
    cc(*flags, "-xc", "-", input=FAULTY_POLICY)
    assert post_submit(serve(gated('plugin = "./faulty.so";'))) == (500, "policy_failed")


def test_the_commands_in_the_shipped_file_work(tmp_path):
    config = shutil.copyfile(ROOT / "conf/maintenance.conf", tmp_path / "maintenance.conf")
    environment = os.environ | {"PATH": f"{BUILD}/bin:{os.environ['PATH']}"}
    said = run("sh", "-ec", shown_commands(config.read_text()), cwd=tmp_path, env=environment)
    _, first, table = said.split("\n", 2)
    assert (json.loads(first)["unit"], rows(table)[0]["STATE"]) == ("orders", "interrupted")
