"""`run` and `throttle` as clients of a daemon's monitor."""

import shutil
import subprocess
import sys
import time

import pytest
from daemon import TOKEN, eventually, replace
from driver import PATIENCE, TIDEGATE
from throttling import flowing, throttle

LIMIT = 1_000_000
SPIN = """
import time
began = last = time.monotonic()
ran = 0
while last < began + 2:
    time.sleep(0.0005)
    now = time.monotonic()
    ran, last = ran + min(now - last, 0.002), now
print(ran / 2)
"""


def static(limit=LIMIT, group=""):
    monitor = f"m = {{ limit = {limit}; min_limit = 1; max_limit = {LIMIT}; }};"
    return f"monitors = {{ {monitor} }}; serve = {{ {group} }};"


def following(daemon):
    return ("--monitor", "m", "-c", daemon.config)


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("-m m --file f", 2, "--file cannot go with --monitor"),
        ("-m m --busy 5", 2, "--busy cannot go with --monitor"),
        ("-m m --min 5", 2, "--min cannot go with --monitor"),
        ("--file f --busy 5 -s SOCKET", 2, "--socket goes with --monitor"),
        ("-m m -s SOCKET --client=", 2, "--client takes 1 to "),
        ("-m m -s SOCKET --client " + "c" * 257, 2, "--client takes 1 to 256"),
        ("-m m -s SOCKET.absent", 3, "no daemon answers at "),
        ("-m other -s SOCKET", 4, "other"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_copied(serve, options, code, message):
    result = throttle(*options.replace("SOCKET", str(serve(static()).socket)).split())
    assert (result.returncode, result.stdout) == (code, b"")
    assert message in result.stderr.decode()


def test_the_pace_token_is_enough_over_tcp(serve, tmp_path):
    replace(tmp_path / "wrong", "x" + TOKEN, 0o600)
    daemon = serve(static(group='listen = "127.0.0.1:0"; pace_token_file = "token";'))
    options = ("-m", "m", "--url", f"http://{daemon.address}", "--token-file")
    data = bytes(range(256)) * 1000
    assert throttle(*options, tmp_path / "token", input=data).stdout == data
    refused = throttle(*options, tmp_path / "wrong")
    assert (refused.returncode, refused.stdout) == (1, b"")


def test_two_throttles_keep_one_limit_and_heed_a_pause(serve, tmp_path):
    daemon = serve(static())
    began = time.monotonic()
    with (
        flowing(tmp_path, *following(daemon), "--client", 'a "b"') as first,
        flowing(tmp_path, *following(daemon), "--client", "c") as second,
    ):
        eventually(lambda: min(first.bytes, second.bytes) > LIMIT * 0.75)
        assert first.bytes + second.bytes <= LIMIT * (time.monotonic() - began + 0.4)
        assert max(first.bytes, second.bytes) < LIMIT * 1.5
        assert {each["client"] for each in daemon.monitor()["clients"]} == {'a "b"', "c"}
        daemon.call("set_limit", name="m", limit=0)
        first.await_rate(0, 0)
        second.await_rate(0, 0)
        daemon.call("resume", name="m")
        first.await_rate(1, 2 * LIMIT)


def test_max_is_a_ceiling_under_the_monitors_limit(serve, tmp_path):
    began = time.monotonic()
    with flowing(tmp_path, *following(serve(static())), "--max", "100KB") as flow:
        eventually(lambda: flow.bytes > 50_000)
        assert flow.bytes <= 100_000 * (time.monotonic() - began + 0.05)


def test_the_job_waits_for_a_daemon_that_returns_in_a_new_folder(serve, tmp_path):
    (tmp_path / "run").mkdir()
    daemon = serve(static(), cwd=tmp_path)
    daemon.stop()
    daemon.socket = tmp_path / "run/socket"
    daemon.write(static(group='socket = "run/socket";'))
    daemon.start()
    with flowing(tmp_path, *following(daemon)) as flow:
        eventually(lambda: flow.bytes)
        daemon.crash()
        eventually(lambda: "the job waits: no daemon answers at " in flow.log(), flow.log)
        flow.await_rate(0, 0)
        shutil.rmtree(tmp_path / "run")
        (tmp_path / "run").mkdir()
        daemon.start()
        flow.await_rate(1, 2 * LIMIT)
        assert flow.log().splitlines()[1:] == ["tidegate: pacing works again"]


def test_run_works_for_the_limits_share_of_the_time(serve):
    daemon = serve(static(LIMIT // 5))
    command = [TIDEGATE, "run", *following(daemon), "--", sys.executable, "-S", "-c", SPIN]
    began = time.monotonic()
    share = float(subprocess.run(command, capture_output=True, timeout=PATIENCE).stdout)
    assert 0 < share < 0.35
    assert 0 < daemon.monitor()["clients"][0]["done"] < LIMIT / 5 * (time.monotonic() - began + 0.5)
