"""Failing closed, as the JVM shims share it, in a bare JVM whose restarts cost nothing."""

import json
import random
import subprocess
from contextlib import contextmanager

import pytest
from daemon import replace
from hadoop import BUILD, JAR, JAVA, PATIENCE, UTF8

FLOOR, START = 10, 50
KEYS = f"min_limit = {FLOOR}; limit = {START}; max_limit = 90; busy = 9; healthy = 5; ramp_up = 20;"
FILES = {
    "on": f"m = {{ enabled = true; {KEYS} }};",
    "off": f"m = {{ enabled = false; {KEYS} }};",
    "observing": f"m = {{ enabled = true; observe = true; {KEYS} }};",
    "stopping": f"m = {{ enabled = true; stop_at = 20; {KEYS} }};",
    "renamed": f"other = {{ enabled = true; {KEYS} }};",
    "broken": "m = { busy = ; };",
}
STORE = 'state_dir = "state";'


@contextmanager
def jvm(*flags):
    command = [*JAVA, "-Xcheck:jni", *flags, "-cp", f"{JAR}:{BUILD}/test-classes", "PacingCheck"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=UTF8) as process:
        yield process
        assert process.communicate(timeout=PATIENCE)[0] == ""


class Host:
    """`limit` is what it would apply, or None for a job that runs as with no tidegate."""

    def __init__(self, process, folder):
        self.process, self.folder = process, folder
        self.record = folder / "limit"
        self.top = ""

    def send(self, line):
        print(line, file=self.process.stdin, flush=True)
        self.limit, answer = json.loads(self.process.stdout.readline())
        return answer

    def write(self, file):
        text = f'plugin = "classic"; {self.top} monitors = {{ {FILES[file]} }};'
        replace(self.folder / "tidegate.conf", text)

    def restart(self, file):
        self.write(file)
        self.send(f"start {self.folder}")
        return self.limit

    def reload(self, file):
        self.write(file)
        self.send('{"op":"reload"}')
        return self.limit

    def control(self, op, **members):
        return self.send(json.dumps({"op": op, "name": "m"} | members))

    def status(self):
        return self.send('{"op":"status"}')


@pytest.fixture(scope="module")
def process():
    with jvm() as started:
        yield started


@pytest.fixture
def host(process, tmp_path):
    return Host(process, tmp_path)


@pytest.mark.parametrize("top", ["", STORE])
@pytest.mark.parametrize("seed", range(5))
def test_no_loss_of_the_monitor_raises_the_limit_or_ends_an_operators(host, top, seed):
    choose = random.Random(seed).choice
    host.top = top
    host.restart("on")
    running, manual = "on", None
    for _ in range(80):
        before = host.limit
        step = choose(["restart", "reload", "reload", "tick", "set_limit", "resume"])
        if step in ("restart", "reload"):
            file = choose(["on", "on", "off", "observing", "renamed", "broken"])
            getattr(host, step)(file)
            running = running if (step, file) == ("reload", "broken") else file
        elif step == "tick":
            host.send(f"tick {choose([0, 10])}")
        else:
            members = {"limit": choose([0, 0, 3, 70])} if step == "set_limit" else {}
            is_refused = "error" in host.control(step, **members)
            assert is_refused == (running in ("renamed", "broken"))
            manual = manual if is_refused else members.get("limit")

        if running in ("renamed", "broken"):
            assert host.limit == (None if before is None else min(before, FLOOR))
        elif manual is not None:
            assert host.limit == manual
        else:
            assert (host.limit is not None) == (running == "on")


@pytest.mark.parametrize("file", ["off", "observing", "renamed", "broken"])
def test_a_monitor_that_never_paced_leaves_no_limit_and_no_record(host, file):
    assert host.restart(file) is None
    assert host.status()["job"] == dict.fromkeys(["limit", "held", "note", "record_error"])
    assert not host.record.exists()


def test_a_pause_holds_with_no_native_library(host):
    host.restart("on")
    host.control("set_limit", limit=0)
    with jvm(f"-Dtidegate.native.dir={host.folder}/absent") as bare:
        host.process = bare
        assert host.restart("on") == 0
        refused = host.control("resume")
    assert refused["job"]["limit"] == 0
    assert refused["job"]["held"] == refused["error"]["message"]


def test_a_stop_outlives_its_monitor(host):
    host.restart("stopping")
    host.send("tick 0")
    assert host.limit >= START
    host.send("tick 20")
    assert (host.reload("renamed"), host.restart("broken")) == (0, 0)


def test_a_timed_limit_keeps_its_end_and_its_reason(host):
    reason = 'a\n"b",  "durable":false é 🌊'
    host.restart("on")
    assert host.control("set_limit", limit=7, reason=reason, **{"for": 3_600_000})["durable"]
    assert host.restart("on") == 7
    status = host.status()["monitors"]["m"]
    assert (status["reason"], status["durable"]) == (reason, True)
    assert 3_000_000 < status["remaining"] <= 3_600_000

    host.record.write_text("fallback=7 manual=7 until=1 reason=")
    assert (host.restart("broken"), host.restart("on")) == (7, START)


def test_ticks_write_nothing(host):
    host.restart("on")
    written = host.record.stat()
    host.send("tick 0")
    assert host.status()["job"]["limit"] > START
    assert host.record.stat().st_mtime_ns == written.st_mtime_ns


@pytest.mark.parametrize(
    "text", ["", "fallback=9", f"fallback={'9' * 20} manual=0 until=0 reason="]
)
def test_a_damaged_record_is_a_pause_until_a_resume(host, text):
    host.record.write_text(text)
    assert (host.restart("broken"), host.restart("on")) == (0, 0)
    assert "is damaged" in host.status()["job"]["record_error"]
    assert host.control("resume")["job"]["record_error"] is None
    assert host.restart("on") == START


def test_a_pause_that_cannot_be_recorded_holds_and_says_so(host):
    host.restart("on")
    obstacle = host.folder / "limit.new"
    obstacle.mkdir()
    paused = host.control("set_limit", limit=0)
    assert not paused["durable"]
    assert "cannot write the limit record" in paused["job"]["record_error"]
    assert (host.reload("renamed"), host.reload("on")) == (0, 0)

    obstacle.rmdir()
    assert host.status()["monitors"]["m"]["durable"]
    assert host.restart("broken") == 0


@pytest.mark.parametrize("record", [None, "fallback=10 manual=none until=none reason="])
def test_a_stored_pause_that_the_record_lacks_is_kept(host, record):
    host.top = STORE
    host.restart("on")
    host.control("set_limit", limit=0)
    host.record.unlink()
    if record:
        host.record.write_text(record)
    assert (host.restart("on"), host.restart("broken")) == (0, 0)
