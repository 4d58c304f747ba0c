"""Nothing that `tidegate serve` waits for delays a tick, and it says so if ticks do stop."""

import fcntl
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from daemon import TCP, Daemon, eventually, paced, replace, source, text_of
from driver import PATIENCE, ROOT
from gates import replica
from installed import cc

JOB = source('file = "signal";') + 'actuators = ({ file = "limit"; on_pause = "zero"; });'
STORED = paced(
    JOB,
    group=TCP,
    top='state_dir = "state"; gates = { g = { kind = "cutover"; }; };',
).replace("monitors = {", "monitors = { other = {};", 1)
DROPPED = "tidegate_log_dropped_lines_total"


def built(name, folder):
    library = folder / f"{name}.so"
    cc("-shared", "-fPIC", "-I", ROOT / "include", ROOT / f"tests/e2e/{name}.c", "-o", library)
    return library


@pytest.fixture(scope="module")
def slow_disk(tmp_path_factory):
    library = built("slow_disk", tmp_path_factory.mktemp("disk"))
    return {**os.environ, "LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}


def status_of(daemon, path, tcp=True):
    return daemon.http("GET", path, tcp=tcp).status


def assert_it_paces(daemon):
    for reading, limit in ((99, "100\n"), (0, "2000\n")):
        replace(daemon.folder / "signal", reading)
        eventually(lambda limit=limit: text_of(daemon.folder / "limit") == limit)
    for tcp in (False, True):
        assert [status_of(daemon, path, tcp) for path in ("/check/a/b/m", "/healthz")] == [200, 200]
    assert daemon.call("pace", name="m", client="worker")["limit"] == 2000
    assert daemon.call("tick", name="other", signal=1)["limit"] is not None


class Unheard(Daemon):
    """Logs to a small pipe, which is read only by `log`."""

    def __init__(self, config, text, blocking):
        self.reader, self.writer = os.pipe()
        self.heard = ""
        fcntl.fcntl(self.writer, fcntl.F_SETPIPE_SZ, 4096)
        os.set_blocking(self.reader, False)
        os.set_blocking(self.writer, blocking)
        super().__init__(config, text)

    def open_log(self):
        return open(self.writer, "wb")

    def log(self):
        with open(self.reader, "rb", closefd=False) as pipe:
            self.heard += (pipe.read() or b"").decode()
        return self.heard

    def say(self, count):
        for _ in range(count):
            self.call("set_limit", name="other", limit=1, reason="x" * 1000)


@pytest.fixture(params=[True, False], ids=["blocking", "nonblocking"])
def unheard(request, tmp_path):
    text = STORED.replace('state_dir = "state";', "")
    daemon = Unheard(tmp_path / "serve.conf", text, request.param)
    yield daemon
    daemon.crash()
    os.close(daemon.reader)


def test_a_log_that_nobody_reads_delays_no_tick_request_or_stop(unheard):
    unheard.say(20)
    assert_it_paces(unheard)
    assert unheard.stop() == 0


@pytest.mark.parametrize("unheard", [True], indirect=True)
def test_each_line_is_logged_or_counted_as_lost(unheard):
    replace(unheard.folder / "signal", 0)
    unheard.await_monitor(signal=0)
    unheard.say(1500)
    dropped = unheard.metrics()[DROPPED]
    assert dropped > 0
    lost = eventually(lambda: re.search(r"so (\d+) lines are lost\n", unheard.log()))
    assert int(lost[1]) == dropped == 1500 - unheard.heard.count("an operator set the limit")


@pytest.mark.parametrize(
    ("op", "fields"),
    [
        ("set_limit", {"name": "other", "limit": 0}),
        ("set_limit", {"name": "other", "limit": 5}),
        ("cutover", {"name": "g", "id": "x", "replicas": [replica("new", "target", 1)]}),
    ],
    ids=["a pause", "a limit", "a gate"],
)
def test_a_sync_delays_no_tick_check_or_expiry(serve, tmp_path, slow_disk, op, fields):
    daemon = serve(STORED, env=slow_disk)
    daemon.call("set_limit", name="m", limit=7, **{"for": 300})
    (tmp_path / "stall").touch()
    with ThreadPoolExecutor() as pool:
        try:
            answer = pool.submit(daemon.call, op, **fields)
            eventually((tmp_path / "stalled").exists)
            assert_it_paces(daemon)
            assert daemon.monitor()["limit"] == 2000
            assert not answer.done()
        finally:
            (tmp_path / "stall").unlink()
        assert "error" not in answer.result(PATIENCE)


def test_a_reload_that_waits_for_the_disk_delays_no_tick_and_no_stop(serve, tmp_path, slow_disk):
    daemon = serve(STORED, env=slow_disk)
    (tmp_path / "stall").touch()
    with daemon.connect() as pause:
        body = b'{"name":"other","limit":0}'
        head = b"POST /v1/set_limit HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % len(body)
        pause.sendall(head + body)
        eventually((tmp_path / "stalled").exists)
        daemon.write(STORED.replace("other = {};", "other = {}; added = {};"))
        daemon.process.send_signal(signal.SIGHUP)
        assert_it_paces(daemon)
        assert daemon.call("status", name="m")["generation"] == 1
        assert daemon.stop() == 0


def test_both_checks_fail_while_ticks_have_stopped(serve, tmp_path):
    def statuses():
        paths = ("/check/a/b/m", "/check-if-exists/a/b/m", "/check-read/a/b/m/1", "/healthz")
        return [status_of(daemon, path) for path in paths]

    replace(tmp_path / "signal", 0)
    daemon = serve(
        f'plugin = "{built("stuck_policy", tmp_path)}";'
        "monitors = { m = { enabled = true; limit = 9; min_limit = 1; max_limit = 9; }; };"
        f'serve = {{ {TCP} monitors = {{ m = {{ interval = "20ms"; {JOB} }}; }}; }};'
    )
    eventually(lambda: statuses() == [200] * 4)
    (tmp_path / "stall").touch()
    eventually((tmp_path / "stalled").exists)
    assert status_of(daemon, "/check/a/b/m") == 500
    assert statuses() == [500, 500, 500, 503]
    assert daemon.call("pace", name="m", client="a")["error"]["code"] == "busy"
    assert status_of(daemon, "/metrics") == 503
    assert daemon.http("GET", "/healthz").text == "the daemon's ticks have stopped\n"
    (tmp_path / "stall").unlink()
    eventually(lambda: statuses() == [200] * 4)
