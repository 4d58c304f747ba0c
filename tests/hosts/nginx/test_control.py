"""The directives, and the module's own locations."""

import json

import pytest
from daemon import replace
from rules import BROKEN, web
from server import finish

CLOSE = json.dumps({"name": "web", "backend": "stable", "state": "closed"})


def test_control_is_closed_to_all_that_it_does_not_list(start):
    server = """
        location /none/ { tidegate_control; }
        location /others/ { tidegate_control unix: 127.0.0.2 ::1; }
        location /network/ { tidegate_control 127.0.0.0/8; }
        location /mirrored { mirror /v1/backend; proxy_pass http://stable; }
    """
    nginx = start(web(), server)
    for path in ["/none/backend", "/others/backend", "/none/status"]:
        assert nginx.get(path, method="POST", body=CLOSE).status == 403
    assert nginx.get("/mirrored", method="POST", body=CLOSE).status == 200
    browser = nginx.connect()
    browser.request("POST", "/v1/backend", CLOSE, {"Origin": "null"})
    assert finish(browser).status == 403
    assert nginx.backend("stable")["state"] == "ready"
    assert nginx.get("/network/backend", method="POST", body=CLOSE).status == 200
    assert nginx.backend("stable")["state"] == "closed"


def test_bad_requests_get_their_status_and_change_nothing(start):
    nginx = start(web())
    for path, body, status in [
        ("/v1/route", '{"name":"web"}', 404),
        ("/v1/sweep", '{"name":"web"}', 404),
        ("/v1/status", '{"op":"sweep","name":"web"}', 400),
        ("/v1/status", '{"now":5}', 400),
        ("/v1/backend", CLOSE[:-1], 400),
        ("/v1/backend", CLOSE.replace("stable", "<b>"), 404),
        ("/v1/backend", CLOSE + " " * 17000, 413),
        ("/v1/backend", iter([CLOSE.encode(), b" " * 17000]), 413),
    ]:
        response = nginx.get(path, method="POST", body=body)
        assert (response.status, "error" in json.loads(response.text)) == (status, True)
        assert response.headers["Content-Type"] == "application/json"
    assert nginx.get("/v1/reload").headers["Allow"] == "POST"
    assert nginx.get("/metrics", method="POST").status == 405
    assert nginx.backend("stable")["state"] == "ready"
    nginx.rules.write_text(BROKEN)
    assert nginx.get("/v1/reload", method="POST").status == 422


def test_a_body_may_be_chunked_or_in_a_file(start):
    server = "location /file/ { tidegate_control 127.0.0.1; client_body_in_file_only clean; }"
    nginx = start(web(), server)
    for path in ["/v1/backend", "/file/backend"]:
        nginx.set_state("stable", "ready")
        body = iter([CLOSE[:9].encode(), CLOSE[9:].encode()])
        assert nginx.get(path, method="POST", body=body).status == 200
        assert nginx.backend("stable")["state"] == "closed"
    assert nginx.get("/file/status", method="POST").status == 200


def test_metrics_add_up_over_the_workers(start):
    nginx = start(web())
    for client in nginx.each_worker():
        nginx.get("/", client)
    assert nginx.metrics()['tidegate_router_sent_total{router="web",backend="stable"}'] == 2


def located(directives):
    return f"server {{ listen unix:unused.sock; location / {{ {directives} }} }}"


@pytest.mark.parametrize(
    ("http", "message"),
    [
        (located("tidegate_route web;"), 'needs "tidegate_config"'),
        (located("tidegate_metrics;"), 'needs "tidegate_config"'),
        (located("tidegate_route a; tidegate_route b;"), "is duplicate"),
        (located("tidegate_route a; tidegate_control;"), "a location of its own"),
        (located("tidegate_control all;"), '"all" is not an address'),
        ("tidegate_config a; tidegate_config b;", "is duplicate"),
        ("tidegate_config a zone=1k;", "at least 4m"),
        ("tidegate_config a 8m;", "only zone=SIZE"),
    ],
)
def test_a_wrong_directive_is_refused(unstarted, http, message):
    unstarted.configure(http)
    result = unstarted.check()
    assert (result.returncode, message in result.stderr) == (1, True), result.stderr


@pytest.mark.parametrize(
    ("rules", "mode", "status", "message"),
    [
        (web(), 0o644, 0, 'no upstream block is named "canary"'),
        (BROKEN, 0o644, 1, "bakends"),
        (web(top='plugin = "./absent.so";'), 0o644, 1, "absent.so"),
        (web(), 0, 1, "Permission denied"),
    ],
    ids=["sound", "broken", "no policy", "closed to the workers"],
)
def test_nginx_checks_the_file_as_a_worker(unstarted, rules, mode, status, message):
    replace(unstarted.rules, rules, mode)
    unstarted.configure("tidegate_config rules.conf;" + located("tidegate_route web;"))
    result = unstarted.check()
    assert (result.returncode, message in result.stderr) == (status, True), result.stderr
    assert "in force" not in unstarted.log()


def test_loaded_and_unused_it_does_nothing(unstarted):
    unstarted.configure(f"server {{ listen 127.0.0.1:{unstarted.port}; return 200 plain; }}")
    unstarted.start()
    assert unstarted.get().text == "plain"
    assert "tidegate:" not in unstarted.log()
