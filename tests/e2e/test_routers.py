"""Routers in the real hosts: requests, `check`, operators' commands and the shipped files."""

import json
import os
import subprocess

import pytest
from daemon import AWKWARD
from driver import PATIENCE, ROOT, TIDEGATE, error_code, promtool, rows, samples, tidegate
from gates import behind, gated
from installed import cc, example, pkg_config, run
from routers import AFTER, TO_NEW, route, routed
from shipped import shown_commands

CONNECTING = 'initial = "connecting";'
NOTHING = {"released": [], "failed": [], "expired": []}
OLD, NEW, QUEUED = ("send", "old", None), ("send", "new", None), ("queue", "new", None)
BAD_REQUESTS = [
    ("route", {"name": "nope"}, "not_found", "nope"),
    ("route", {"attrs": []}, "bad_request", "attrs"),
    ("route", {"attrs": {"kind": 1}}, "bad_request", "kind"),
    ("route", {"atrs": {}}, "bad_request", "atrs"),
    ("route", {"attrs": {f"a{n}": "" for n in range(1025)}}, "too_large", "1024"),
    ("route", {"id": ""}, "bad_request", "id"),
    ("route", {"id": "i" * 257}, "too_large", "256"),
    ("route", {"pin": "p" * 257}, "too_large", "256"),
    ("backend", {"backend": "new"}, "bad_request", "state"),
    ("backend", {"backend": "new", "state": "up"}, "bad_request", "ready"),
    ("backend", {"backend": "newer", "state": "ready"}, "not_found", "newer"),
    ("sweep", {"name": "nope"}, "not_found", "nope"),
    ("unpin", {}, "bad_request", "pin"),
]


@pytest.fixture(params=["pipe", "serve"])
def start(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def check(tmp_path):
    def run_check(text):
        (tmp_path / "r.conf").write_text(text)
        return tidegate("check", "-c", "r.conf", cwd=tmp_path)

    return run_check


def test_bad_requests_name_their_cause_and_change_nothing(start):
    host = start(routed())
    for op, fields, code, cause in BAD_REQUESTS:
        answer = host.call(op, **{"name": "r", **fields})
        assert (error_code(answer), cause in answer["error"]["message"]) == (code, True), answer
    backends = host.call("status")["routers"]["r"]["backends"]
    assert [(each["state"], each["sent"]) for each in backends.values()] == [("ready", 0)] * 2
    assert route(host, id="i" * 256, pin="p" * 256, **{f"a{n}": "" for n in range(1024)}) == OLD


def test_a_full_queue_rejects_and_gives_each_id_back_once(start):
    host = start(routed(keys="queue_limit = 2;", new=CONNECTING))
    assert [route(host, id=each, kind="new") for each in (AWKWARD, "b", AWKWARD)] == [QUEUED] * 3
    assert route(host, id="c", kind="new") == ("reject", "new", "queue_full")
    assert route(host, kind="new") == QUEUED
    assert route(host, kind=None) == ("reject", None, "no_route")
    answer = host.call("backend", name="r", backend="new", state="ready")
    assert answer == {**NOTHING, "released": [AWKWARD, "b"]}
    assert host.call("sweep", name="r") == NOTHING


def test_an_id_expires_at_the_timeout(pipe):
    host = pipe(routed(new=CONNECTING))
    host.call("route", name="r", now=0, id="a", attrs={"kind": "new"})
    assert host.call("sweep", name="r", now=29999) == NOTHING
    assert host.call("sweep", name="r", now=30000) == {**NOTHING, "expired": ["a"]}


def test_a_pin_outlasts_a_reload_and_is_never_evicted(start):
    host = start(routed())
    assert route(host, pin="t") == OLD
    assert host.reload(routed(keys='default = "new"; pin_limit = 1;'))["generation"] == 2
    assert route(host, pin="u") == ("reject", "new", "pins_full")
    assert route(host, pin="t") == OLD
    assert [host.call("unpin", name="r", pin="t")["unpinned"] for _ in range(2)] == [True, False]
    assert route(host, pin="t") == NEW


def test_an_after_rule_holds_across_a_crash_and_route_follows_it(start):
    host = start(routed(AFTER, top=gated()))
    store = host.config.parent / "state"

    def explained():
        before = {path: path.read_bytes() for path in store.iterdir()}
        answer = json.loads(tidegate("route", "-c", host.config, "--json").stdout)
        assert {path: path.read_bytes() for path in store.iterdir()} == before
        return answer["backend"]

    assert host.call("cutover", name="g", id="move", replicas=behind(500))["verdict"] == "hold"
    assert (route(host), explained()) == (OLD, "old")
    assert host.call("cutover", name="g", id="move", replicas=behind(0))["verdict"] == "commit"
    assert (route(host), explained()) == (NEW, "new")
    host.crash_and_restart()
    assert (route(host), explained()) == (NEW, "new")


def test_check_points_out_a_rule_that_can_never_match(check):
    result = check(routed('{ prefix = { kind = "n"; }; to = "old"; },\n' + TO_NEW))
    assert (result.returncode, result.stderr[:9]) == (0, "r.conf:4:")
    assert "can never match: the rule on line 3" in result.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (routed('{ to = "nwe"; }'), 'no backend "nwe"; the nearest known one is new'),
        (routed('{ split = { old = 1; gone = 0; }; by = "k"; }'), 'no backend "gone"'),
        (routed(keys='default = "olf";'), 'no backend "olf"'),
        (routed(AFTER, top='state_dir = "state";'), 'no cut-over gate "g"'),
        (routed(AFTER.replace('"g"', '"r"'), top=gated()), 'no cut-over gate "r"'),
        (routed(AFTER, top=gated(top="")), "needs state_dir"),
    ],
)
def test_check_refuses_what_a_rule_cannot_use(check, text, cause):
    result = check(text)
    assert (result.returncode, result.stderr[:7]) == (1, "r.conf:")
    assert cause in result.stderr


def test_what_check_prints_loads_to_the_same_settings(check):
    rules = [
        r'{ equals = { a = "q\"\\\n é"; }; prefix = { b = ""; }; reject = "no \"way\"\n"; }',
        '{ split = { old = 0; new = 5000000000; }; by = "http.host"; }',
        AFTER,
    ]
    first = check(routed(",".join(rules), new="enabled = false;", top=gated()))
    second = check(first.stdout)
    assert (first.returncode, second.returncode, "new = 5000000000;" in first.stdout) == (
        0,
        0,
        True,
    )
    assert second.stdout == first.stdout.replace("  # default", "")


def test_an_operator_sees_backends_sets_their_state_and_unpins(serve):
    daemon = serve(routed(new=CONNECTING))
    assert (route(daemon), route(daemon, id="a", pin="t", kind="new")) == (OLD, QUEUED)
    table = rows(daemon.command("status").stdout.split("\n\n")[1])
    assert [list(row.values()) for row in table] == [
        ["r", "old", "ready", "0", "0", "1", "0", "0"],
        ["r", "new", "connecting", "1", "1", "0", "1", "0"],
    ]

    failed = daemon.command("backend", "r", "new", "failed")
    assert (failed.returncode, failed.stdout, failed.stderr) == (0, "r: new is failed\n", "")
    assert daemon.call("sweep", name="r") == NOTHING | {"failed": ["a"]}
    quiet = daemon.command("backend", "r", "new", "ready", "--json")
    assert (quiet.returncode, json.loads(quiet.stdout), quiet.stderr) == (0, NOTHING, "")
    assert daemon.command("backend", "r", "new", "up").returncode == 1
    assert daemon.command("backend", "r", "newer", "ready").returncode == 4

    assert route(daemon, pin="t") == NEW
    assert [daemon.command("unpin", "r", "t").returncode for _ in range(2)] == [0, 4]
    daemon.reload(routed(new="enabled = false;"))
    assert rows(daemon.command("status", "r").stdout.split("\n\n")[1])[1]["STATE"] == "disabled"


def test_users_text_stays_text_and_promtool_accepts_the_metrics(serve):
    quoted = json.dumps(AWKWARD, ensure_ascii=False).replace("\\u001b", "\\x1b")
    rule = f"{{ equals = {{ kind = {quoted}; }}; reject = {quoted}; }}"
    daemon = serve(routed(f"{rule}, {TO_NEW}", new=CONNECTING))
    assert route(daemon, kind=AWKWARD) == ("reject", None, AWKWARD)
    assert route(daemon, id=AWKWARD, pin=AWKWARD, kind="new") == QUEUED

    page = daemon.http("GET", "/metrics").text
    assert (promtool(page), "forged" in page) == ((0, ""), False)
    assert {
        'tidegate_router_rejected_total{router="r",backend="",reason="rule"}': 1,
        'tidegate_router_queue_depth{router="r",backend="new"}': 1,
        'tidegate_router_pins{router="r",backend="new"}': 1,
    }.items() <= samples(page).items()

    explain = ("route", f"kind={AWKWARD}")
    assert json.loads(daemon.command(*explain, "--json").stdout)["reason"] == AWKWARD
    (daemon.folder / "sample").write_text(json.dumps({"kind": AWKWARD}))
    count = ("route", "--sample", daemon.folder / "sample")
    for words in [explain, count, ("unpin", "r", AWKWARD)]:
        lines = daemon.command(*words).stdout.split("\n")
        assert any("forged" in line for line in lines)
        assert all(line.isprintable() and not line.startswith("error") for line in lines)


def test_the_coordinators_file_gives_each_client_its_own(pipe):
    text = (ROOT / "conf/coordinators.conf").read_text()
    host = pipe(text)
    assert route(host, "txn", url="http://b", topic="persistent://t") == ("send", "v4", None)
    for url in ("http://b", "https://b"):
        assert route(host, "txn", client="scalable", url=url)[2] == "v5 needs a binary URL"
    assert route(host, "txn", id="a", client="scalable", url="pulsar://b") == ("queue", "v5", None)
    assert host.call("backend", name="txn", backend="v5", state="ready")["released"] == ["a"]
    assert route(host, "txn", topic="segment://t") == ("send", "v5", None)
    host.reload(text.replace("enabled = true;", "enabled = false;"))
    assert route(host, "txn", client="scalable") == ("reject", "v5", "disabled")


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("coordinators.conf", "queue for v5, until a host marks it ready"),
        ("canary.conf", "1937 of 10000 requests would move (19.37%)"),
    ],
)
def test_the_commands_in_a_shipped_files_comment_work(tmp_path, name, line):
    text = (ROOT / "conf" / name).read_text()
    (tmp_path / name).write_text(text)
    environment = {**os.environ, "PATH": f"{TIDEGATE.parent}:{os.environ['PATH']}"}
    script = ["sh", "-ec", shown_commands(text)]
    output = subprocess.check_output(script, cwd=tmp_path, env=environment, timeout=PATIENCE)
    assert line in output.decode().splitlines()


def test_the_example_routes_as_the_daemon_does(prefix, pipe, tmp_path):
    flags = [*pkg_config(prefix, "--cflags", "--libs"), f"-Wl,-rpath,{prefix}/lib"]
    cc(example(prefix, "route") / "route.c", "-o", tmp_path / "route", *flags)
    host = pipe((ROOT / "conf/canary.conf").read_text())
    tenants = ["staff", *map(str, range(100))]
    ports = {"stable": 8080, "canary": 8081}
    expected = [f"{each}: port {ports[route(host, 'web', tenant=each)[1]]}" for each in tenants]
    assert run(tmp_path / "route", host.config, input="\n".join(tenants)).splitlines() == expected
    assert expected[0] == "staff: port 8081"
