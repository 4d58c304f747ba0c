"""`tidegate serve` over HTTP: requests, tokens, limits and metrics."""

import contextlib
import json
import re
import resource
import time

import pytest
from daemon import AWKWARD, TCP, TOKEN, paced, replace, source, words
from driver import error_code, promtool, tidegate

REQUEST_BYTES_MAX = 16 << 20
CONNECTIONS_MAX = 5024
IDLE_SECONDS_MAX = 10
BEARER = {"Authorization": f"Bearer {TOKEN}"}
PAUSE = '{"name":"m","limit":0}'


@pytest.fixture
def daemon(serve):
    return serve(paced(source(words("echo", "20")), group=TCP))


def outcome(response):
    return response.status, error_code(json.loads(response.text))


def raw(daemon, request):
    """The first bytes of the answer to bytes sent as they are."""
    with daemon.connect(tcp=True) as connection:
        connection.sendall(request)
        return connection.recv(4096)


def test_each_refusal_has_its_status(daemon):
    daemon.write("nonsense")
    for method, path, body, wanted in [
        ("POST", "/v1/status", None, (200, None)),
        ("POST", "/v1/status", '{"op":"status"}', (200, None)),
        ("POST", "/v1/status", '{"op":"reload"}', (400, "bad_request")),
        ("POST", "/v1/stauts", "{}", (400, "bad_request")),
        ("POST", "/v1/", "{}", (400, "bad_request")),
        ("POST", "/v1/tick", '{"name":"absent"}', (404, "not_found")),
        ("POST", "/v1/reload", None, (422, "bad_config")),
        ("GET", "/v1/status", None, (405, "bad_request")),
        ("POST", "/metrics", "{}", (405, "bad_request")),
        ("GET", "/", None, (404, "not_found")),
    ]:
        assert outcome(daemon.http(method, path, body)) == wanted, (method, path, body)


@pytest.mark.parametrize("op", ["tick", "status", "history", "resume"])
def test_now_is_refused(daemon, op):
    error = daemon.call(op, name="m", now=0)["error"]
    assert error["code"] == "bad_request"
    assert "keeps the time itself" in error["message"]


def test_a_malformed_body_is_refused_and_ticks_go_on(daemon):
    pause = PAUSE.encode()
    for body in [
        pause[:-1],
        pause + b"x",
        pause + b"\0",
        pause * 2,
        b"[]",
        b"name=m&limit=0",
        b'{"name":"m","limit":0,"reason":"\xff"}',
        b'{"name":"m","limit":-1}',
        b'{"name":"m","limit":0.5}',
        b'{"name":"m","limit":0,"four":1}',
        b"[" * 100000,
    ]:
        assert outcome(daemon.http("POST", "/v1/set_limit", body)) == (400, "bad_request"), body
    daemon.await_ticks()
    assert daemon.monitor()["action"] == "hold"


def test_a_body_is_at_most_16_mib_however_it_is_sent(daemon):
    largest = b"{}".ljust(REQUEST_BYTES_MAX)
    assert outcome(daemon.http("POST", "/v1/status", largest)) == (200, None)
    assert outcome(daemon.http("POST", "/v1/status", iter([b"{", b"}"]))) == (200, None)
    for body in (largest + b" ", iter([largest, b" "])):
        assert outcome(daemon.http("POST", "/v1/status", body)) == (413, "too_large")
    announced = {"Content-Length": str(1 << 40)}
    assert outcome(daemon.http("POST", "/v1/status", None, announced)) == (413, "too_large")
    daemon.await_ticks()


def test_what_is_not_http_ends_only_its_own_connection(daemon):
    post = (
        b"POST /v1/set_limit HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\n" % TOKEN.encode()
    )
    assert b" 400 " in raw(daemon, post + b"Content-Length: many\r\n\r\n")
    assert b" 400 " in raw(daemon, post + b"no colon\r\n\r\n")
    with contextlib.suppress(ConnectionResetError):
        assert b" 431 " in raw(daemon, post + b"Long: " + b"x" * 40000 + b"\r\n\r\n")
    with daemon.connect(tcp=True) as cut_short:
        cut_short.sendall(post + b"Content-Length: 100\r\n\r\n" + PAUSE.encode())
    daemon.await_ticks()
    assert daemon.monitor()["action"] == "hold"


def test_silent_clients_are_dropped_and_keep_nobody_from_the_socket(daemon):
    with contextlib.ExitStack() as stack:
        silent = [stack.enter_context(daemon.connect(tcp=True)) for _ in range(9)]
        silent[1].sendall(b"POST /v1/sta")
        on_socket = stack.enter_context(daemon.connect())
        daemon.await_ticks()
        assert daemon.command("pause", "m").returncode == 0
        assert [each.recv(1) for each in (silent[0], silent[1], on_socket)] == [b""] * 3
        assert daemon.http("GET", "/healthz", tcp=True).text == "ok\n"


def open_files(soft, hard):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def poll(connection, app="app"):
    connection.sendall(f"HEAD /check/{app}/mysql/m HTTP/1.1\r\nHost: x\r\n\r\n".encode())
    return connection.recv(4096)[9:12]


@pytest.mark.parametrize("tcp", [True, False], ids=["tcp", "socket"])
def test_thousands_of_pollers_are_served_and_then_the_idlest_is_shed(serve, tcp):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    open_files(hard, hard)()
    text = paced(group=TCP if tcp else "").replace("enabled = true;", "")
    daemon = serve(text, preexec_fn=open_files(1024, hard))
    with contextlib.ExitStack() as stack:
        pollers = []
        polled_at = time.monotonic()
        for number in range(CONNECTIONS_MAX):
            pollers.append(stack.enter_context(daemon.connect(tcp)))
            assert poll(pollers[-1], number) == b"200"
            # On a slow machine, the first would otherwise be closed for their silence.
            if time.monotonic() - polled_at > IDLE_SECONDS_MAX / 5:
                assert {poll(each) for each in pollers} == {b"200"}
                polled_at = time.monotonic()
        idlest = pollers.pop(100)
        assert {poll(each) for each in pollers} == {b"200"}

        assert daemon.http("GET", "/metrics", tcp=tcp).status == 200
        assert idlest.recv(1) == b""
        assert poll(pollers[0]) == b"200"
        assert daemon.http("GET", "/healthz", tcp=tcp).status == 200
        daemon.process.terminate()
        assert daemon.process.wait(IDLE_SECONDS_MAX - 1) == 0


def test_with_few_descriptors_connections_leave_enough_for_sources(serve):
    daemon = serve(paced(source(words("echo", "20")), group=TCP), preexec_fn=open_files(256, 256))
    assert 100 < int(re.search(r"room for only (\d+) connections", daemon.log())[1]) < 192
    with contextlib.ExitStack() as stack:
        for number in range(600):
            assert poll(stack.enter_context(daemon.connect(tcp=number % 2)))
        daemon.await_ticks()
        assert daemon.monitor()["sources"]["signal"]["failures"] == 0


def test_over_tcp_all_of_v1_needs_the_token(daemon):
    wrong = ["Bearer", TOKEN, f"Basic {TOKEN}", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x"]
    wrong += [f"Bearer {TOKEN.upper()}", f"Bearer {TOKEN * 50}"]
    for headers in [{}] + [{"Authorization": each} for each in wrong]:
        for op in ("set_limit", "status", "metrics", "unknown"):
            response = daemon.http("POST", f"/v1/{op}", PAUSE, headers, tcp=True)
            assert outcome(response) == (401, "unauthorized"), headers
            assert response.getheader("WWW-Authenticate") == "Bearer"
    assert daemon.http("POST", "/v1/reload", tcp=True).status == 401
    daemon.await_monitor(action="hold")

    assert daemon.http("POST", "/v1/set_limit", PAUSE, BEARER, tcp=True).status == 200
    opened = [
        daemon.http("GET", path, tcp=True) for path in ("/healthz", "/metrics", "/check/a/b/m")
    ]
    assert [each.status for each in opened] == [200, 200, 417]
    assert TOKEN not in daemon.log() + tidegate("check", "-c", daemon.config).stdout


def test_a_reload_replaces_the_token_or_takes_it_away(daemon):
    def status(token):
        return daemon.http("POST", "/v1/status", None, {"Authorization": f"bearer {token}"}, True)

    fresh = "f" * 256
    replace(daemon.folder / "token", f"\ufeff{fresh}\r\n", 0o640)
    daemon.call("reload")
    assert (status(TOKEN).status, status(fresh).status) == (401, 200)

    replace(daemon.folder / "token", "", 0o600)
    assert error_code(daemon.call("reload")) == "bad_config"
    assert (status("").status, status(fresh).status) == (401, 200)

    daemon.reload(paced(group='listen = "127.0.0.1:0";'))
    assert (status("").status, status(fresh).status) == (401, 401)
    assert "serve.token_file is not set" in status(fresh).text


@pytest.mark.parametrize(
    ("token", "mode", "cause"),
    [
        (TOKEN, 0o644, "open to every user"),
        ("tiny", 0o600, "16 to 256"),
        ("x" * 257, 0o600, "16 to 256"),
        (f"{TOKEN}\n{TOKEN}", 0o600, "one token"),
    ],
    ids=["readable", "short", "long", "two"],
)
def test_a_weak_token_is_refused_and_not_printed(tmp_path, token, mode, cause):
    replace(tmp_path / "token", token, mode)
    replace(tmp_path / "t.conf", paced(group=TCP))
    result = tidegate("serve", "-c", tmp_path / "t.conf")
    assert result.returncode == 1
    assert cause in result.stderr
    assert token not in result.stderr


def test_promtool_accepts_the_metrics_whatever_users_typed(serve):
    failing = words("sh", "-c", 'echo "$0" >&2; exit 1', 'a "quoted"\\ \n{limit}')
    odd_file = 'file = "to \\"nowhere\\"\\n/file"; on_pause = "zero";'
    job = source(failing) + f'actuators = ({{ {odd_file} }}, {{ {failing} on_pause = "zero"; }});'
    daemon = serve(paced(job, group=TCP).replace("monitors = {", "monitors = { a-b_c = {};"))
    assert daemon.command("pause", "m", "--reason", AWKWARD).returncode == 5
    assert error_code(daemon.call("tick", name=AWKWARD)) == "not_found"
    daemon.await_ticks()

    page = daemon.http("GET", "/metrics", tcp=True)
    assert page.getheader("Content-Type").startswith("text/plain; version=0.0.4")
    assert 'tidegate_monitor_limit{monitor="m"} 0\n' in page.text
    assert 'tidegate_actuator_ok{monitor="m",actuator="1"} 0\n' in page.text
    assert [word for word in ("forged", "quoted", "nowhere") if word in page.text] == []
    assert promtool(page.text) == (0, "")

    log = daemon.log().splitlines()
    assert [line for line in log if not line[:4].isdigit() or not line.isprintable()] == []
    assert sum("forged" in line for line in log) == 1
