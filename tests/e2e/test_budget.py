"""The `pace` op through `pipe` and the daemon. tests/unit/test_shared_budget.c measures shares."""

import json
import re
import time

import pytest
from daemon import AWKWARD, TCP, TOKEN, eventually, paced, replace, source, words
from driver import ROOT, error_code, promtool, rows

PACE_TOKEN = "fedcba9876543210-workers"
TOKENS = TCP + 'pace_token_file = "pace_token";'
CALM = source(words("echo", "0"))


@pytest.fixture
def piped(pipe):
    started = pipe("monitors = { m = { enabled = true; }; };")
    started.call("set_limit", name="m", limit=1000, now=0)
    return started


@pytest.fixture
def daemon(serve, tmp_path):
    replace(tmp_path / "pace_token", PACE_TOKEN + "\r\n", 0o600)
    started = serve(paced(CALM, group=TOKENS))
    started.await_monitor(limit=2000)
    return started


def post(daemon, token, op="pace", **fields):
    body = json.dumps({"name": "m", "client": "a"} | fields if op == "pace" else fields)
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return daemon.http("POST", f"/v1/{op}", body, headers, tcp=True)


def test_the_manuals_exchange(piped):
    lines = re.findall(r"^\{.*", (ROOT / "docs/budget.md").read_text(), re.M)
    assert len(lines) == 4
    for request, answer in zip(lines[::2], lines[1::2], strict=True):
        fields = json.loads(request) | {"name": "m", "now": 0}
        assert piped.call(**fields) == json.loads(answer)


@pytest.mark.parametrize(
    ("fields", "code", "cause"),
    [
        ({"client": None}, "bad_request", "client"),
        ({"client": ""}, "bad_request", "empty"),
        ({"client": 7}, "bad_request", "client"),
        ({"client": "a" * 257}, "too_large", "256"),
        ({"done": -1}, "bad_request", "done"),
        ({"done": "5"}, "bad_request", "done"),
        ({"done": 1e300}, "bad_request", "done"),
        ({"remaining": -1}, "bad_request", "remaining"),
        ({"max_batch": 0}, "bad_request", "max_batch"),
        ({"dome": 1}, "bad_request", "dome"),
        ({"name": "absent"}, "not_found", "absent"),
    ],
)
def test_a_bad_request_is_explained_and_charges_nothing(piped, fields, code, cause):
    answer = piped.call("pace", **{"name": "m", "client": "a"} | fields)
    assert error_code(answer) == code and cause in answer["error"]["message"]
    assert piped.call("pace", name="m", client="a")["batch"] == 100


def test_the_workers_token_allows_pace_and_nothing_else(daemon):
    statuses = [post(daemon, token).status for token in (PACE_TOKEN, TOKEN, None, "x" * 24)]
    assert statuses == [200, 200, 401, 401]
    for op in ("status", "set_limit", "resume", "tick", "reload", "metrics", "pace/", "paces"):
        response = post(daemon, PACE_TOKEN, op, name="m")
        assert response.status == 401 and "allows only /v1/pace" in response.text
    body = json.dumps({"op": "set_limit", "name": "m", "limit": 0})
    headers = {"Authorization": f"Bearer {PACE_TOKEN}"}
    assert daemon.http("POST", "/v1/pace", body, headers, tcp=True).status == 400
    assert post(daemon, PACE_TOKEN, now=5).status == 400
    assert post(daemon, PACE_TOKEN, client="a" * 20000).status == 413
    assert daemon.monitor()["limit"] == 2000


def test_a_reload_replaces_or_drops_the_workers_token(daemon, tmp_path):
    replace(tmp_path / "pace_token", TOKEN, 0o600)
    assert "same token" in daemon.call("reload")["error"]["message"]
    replace(tmp_path / "pace_token", PACE_TOKEN * 2, 0o600)
    daemon.reload(paced(CALM, group=TOKENS.replace('token_file = "token";', "")))
    statuses = [post(daemon, token).status for token in (PACE_TOKEN * 2, PACE_TOKEN, TOKEN)]
    assert statuses == [200, 401, 401]
    daemon.reload(paced(CALM, group='listen = "127.0.0.1:0";'))
    assert "pace_token_file is not set" in post(daemon, PACE_TOKEN * 2).text


def test_the_limit_rises_only_while_workers_use_it_and_they_feed_the_forecast(serve):
    daemon = serve(paced(CALM, top='plugin = "adaptive";').replace("limit = 1000; ", ""))
    daemon.await_ticks(10)
    assert daemon.monitor()["limit"] == 100

    def work():
        turn = daemon.call("pace", name="m", client="a", remaining=5000)
        time.sleep(turn["wait"] / 1000)
        return turn["limit"] > 200

    eventually(work)
    assert daemon.monitor()["forecast"]["remaining"] == 5000
    eventually(lambda: daemon.call("history", name="m")["entries"][-1]["used"] == 0)


def test_status_and_metrics_show_who_is_held_and_keep_names_as_text(daemon):
    daemon.call("set_limit", name="m", limit=0)
    turn = daemon.call("pace", name="m", client=AWKWARD, remaining=9)
    assert turn == {"batch": 0, "wait": 250, "state": "paused", "limit": 0, "max_limit": 2000}
    assert daemon.http("HEAD", "/check/%ff%0a/mysql/m").status == 417

    def shows_both_paused():
        daemon.call("pace", name="m", client=AWKWARD)
        daemon.http("HEAD", "/check/%ff%0a/mysql/m")
        table = rows(daemon.command("status").stdout.split("\n\n")[-1])
        return sorted((row["ASKS"], row["STATE"]) for row in table) == [
            ("check", "paused"),
            ("pace", "paused"),
        ]

    eventually(shows_both_paused)
    listed = {each["asks"]: each for each in daemon.monitor()["clients"]}
    assert (listed["pace"]["client"], listed["pace"]["remaining"]) == (AWKWARD, 9)
    assert "\x1b" not in daemon.command("status").stdout
    page = daemon.http("GET", "/metrics").text
    assert f"client={json.dumps(AWKWARD[:20])[:-1]}" in page
    assert promtool(page) == (0, "")


def test_the_command_counts_clients_that_it_does_not_list(daemon):
    for number in range(40):
        daemon.call("pace", name="m", client=f"worker-{number}")
    shown = daemon.command("status").stdout
    assert shown.count("worker-") == 32 and "m has 40 clients in all" in shown
