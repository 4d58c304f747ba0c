"""/check, as freno's clients use it. tests/unit/test_duty_cycle.c measures the shares."""

import http.client
import itertools
import json
import socket
import time
from urllib.parse import quote

import pytest
from daemon import AWKWARD, TCP, eventually, paced, replace, source

FROM_FILE = source('file = "signal";')


def check(daemon, path="app/mysql/m"):
    return daemon.http("HEAD", f"/check/{path}", tcp=True).status


def explained(daemon, path="app/mysql/m"):
    response = daemon.http("GET", f"/check/{path}", tcp=True)
    answer = json.loads(response.text)
    assert answer["StatusCode"] == response.status
    return answer


@pytest.fixture
def daemon(serve, tmp_path):
    """At its ceiling. Its floor is half of that."""
    replace(tmp_path / "signal", 0.5)
    started = serve(paced(FROM_FILE, group=TCP).replace("min_limit = 100", "min_limit = 1000"))
    started.await_monitor(limit=2000)
    return started


def test_get_explains_what_head_answers(daemon):
    assert explained(daemon) == {"StatusCode": 200, "Message": "", "Value": 0.5, "Threshold": 50}
    assert check(daemon, "app/mysql/m?p=low") == 200
    assert check(daemon, f"{quote(AWKWARD * 50, safe='')}/any/m") == 200
    assert daemon.http("HEAD", "/check/app/mysql/m").status == 200


def test_an_unknown_name_is_404(daemon):
    for path in ["app/mysql/absent", "app/mysql/", "app/m", "m", "", f"a/b/{quote(AWKWARD)}"]:
        assert check(daemon, path) == explained(daemon, path)["StatusCode"] == 404


def status_of(daemon, path):
    return daemon.http("HEAD", path, tcp=True).status


def test_if_exists_lets_only_an_unknown_name_through(daemon):
    daemon.call("set_limit", name="m", limit=0)
    for path, wanted in [
        ("/check-if-exists/app/mysql/m", 417),
        ("/check-if-exists/app/mysql/absent", 200),
        ("/check-if-exists/app/mysql/m/", 404),
        ("/check-if-exists/app/mysql/m/1", 404),
        ("/check-if-exists/app/mysql/", 404),
        ("/check-if-exists/app/m", 404),
        ("/check-read-if-exists/app/mysql/m/0.4", 429),
        ("/check-read-if-exists/app/mysql/absent/1", 200),
        ("/check-read-if-exists/app/mysql/m", 404),
        ("/check-read/app/mysql/absent/1", 404),
    ]:
        assert status_of(daemon, path) == wanted, path


def test_check_read_holds_the_last_reading_of_the_main_signal_to_its_threshold(serve):
    def statuses(*thresholds):
        return [status_of(daemon, f"/check-read/app/mysql/m/{each}") for each in thresholds]

    daemon = serve(paced(keys="busy = 50; signals = { other = { busy = 1; }; };", group=TCP))
    assert statuses(1e9) == [500]
    daemon.call("tick", name="m", signal=0, signals={"other": 0})
    assert statuses(0, -1) == [200, 429]
    daemon.call("tick", name="m", signal=2.5, signals={"other": 900})
    daemon.call("set_limit", name="m", limit=0)
    assert statuses(2.499, 2.5, 3, 0) == [429, 200, 200, 429]
    assert statuses("", "soon", "NaN", "inf", "1e999", "3/4") == [400] * 6
    answer = json.loads(daemon.http("GET", "/check-read/app/mysql/m/3").text)
    assert answer == {"StatusCode": 200, "Message": "", "Value": 2.5, "Threshold": 3}
    daemon.call("tick", name="m", signals={"other": 0})
    assert statuses(1e9) == [500]


def test_check_read_trusts_no_lower_bound(serve):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        probe = f'probe = "http://127.0.0.1:{deaf.getsockname()[1]}/"; timeout = "60ms";'
        daemon = serve(paced(f"signal = {{ {probe} }};", group=TCP))
        daemon.await_monitor(signal=60)
        assert status_of(daemon, "/check-read/app/mysql/m/1000") == 500


def test_a_new_name_for_each_request_is_still_throttled(daemon):
    names = (f"batch{number}/mysql/m" for number in itertools.count())
    daemon.call("set_limit", name="m", limit=1000)
    for wanted in (200, 429, 200):
        eventually(lambda wanted=wanted: check(daemon, next(names)) == wanted)


def test_a_pause_is_417_and_keeps_its_reason_private(daemon):
    daemon.call("set_limit", name="m", limit=0, reason="private")
    assert check(daemon) == 417
    assert explained(daemon)["Message"] == "paused by an operator"
    daemon.call("resume", name="m")
    eventually(lambda: check(daemon) == 200)


def test_a_missing_signal_is_500_unless_an_operator_has_set_the_limit(daemon, tmp_path):
    replace(tmp_path / "signal", "NaN")
    daemon.await_monitor(limit=2000, action="unavailable")
    assert check(daemon) == 500
    assert explained(daemon)["Value"] is None
    daemon.call("set_limit", name="m", limit=2000)
    assert check(daemon) == 200
    daemon.call("resume", name="m")
    assert check(daemon) == 500


def test_so_is_a_signal_that_never_came_or_has_gone_stale(serve):
    monitor = 'monitors = { m = { enabled = true; stale_after = "%s"; }; };'
    daemon = serve(monitor % "1h" + f"serve = {{ {TCP} }};")
    assert check(daemon) == 500
    daemon.call("tick", name="m", signal=0)
    assert check(daemon) == 200
    daemon.reload(monitor % "50ms" + f"serve = {{ {TCP} }};")
    eventually(lambda: check(daemon) == 500)


@pytest.mark.parametrize("keys", ["enabled = false;", "enabled = true; observe = true;"])
def test_a_monitor_that_is_not_enforcing_holds_back_only_for_a_pause(serve, keys):
    daemon = serve(paced(group=TCP).replace("enabled = true;", keys))
    assert check(daemon) == 200
    daemon.call("tick", name="m", signal=999)
    assert check(daemon, "newcomer/mysql/m") == 200
    daemon.call("set_limit", name="m", limit=0)
    assert check(daemon) == 417


def test_a_first_check_under_overload_is_429(daemon, tmp_path):
    replace(tmp_path / "signal", 99)
    daemon.await_monitor(limit=1000)
    answer = explained(daemon)
    assert (answer["StatusCode"], answer["Value"], answer["Threshold"]) == (429, 99, 50)


@pytest.mark.parametrize(
    ("after_yes", "after_no"), [(0.1, 0.1), (0.35, 0.02)], ids=["polls", "batches"]
)
def test_a_client_is_throttled_but_not_starved_and_then_released(
    daemon, tmp_path, after_yes, after_no
):
    client = http.client.HTTPConnection(daemon.address)

    def ask():
        client.request("HEAD", "/check/app/mysql/m")
        with client.getresponse() as response:
            return response.status

    def step():
        status = ask()
        time.sleep(after_yes if status == 200 else after_no)
        return status

    assert step() == 200
    connection = client.sock
    replace(tmp_path / "signal", 99)
    for wanted in (429, 200, 429):
        eventually(lambda wanted=wanted: step() == wanted)
    replace(tmp_path / "signal", 0)
    daemon.await_monitor(limit=2000)
    assert {ask() for _ in range(20)} == {200}
    assert client.sock is connection
    client.close()
