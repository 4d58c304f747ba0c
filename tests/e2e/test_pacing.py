"""What `run` and `throttle` share, seen through `throttle`: options, sources and the limit."""

import json
import os
import random
import socket
import threading
import time
import urllib.parse
from subprocess import PIPE

import pytest
from daemon import AWKWARD, eventually, is_running, replace, text_of
from driver import PATIENCE
from throttling import flowing, level_file, started, throttle

FLOOR, CEILING = 20_000, 2_000_000
BOUNDS = ("--min", str(FLOOR), "--max", str(CEILING))
AT_FLOOR = (1, 1.5 * FLOOR)
AT_CEILING = (CEILING / 2, 1.2 * CEILING)


def refusal(*options):
    result = throttle(*options)
    assert result.stdout == b""
    assert result.stderr.count(b"\n") == 1
    return result.returncode, result.stderr.decode()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--max 1M", "give a source: --pressure, --file, --command, --probe, --prometheus"),
        ("--file f --pressure io --busy 1", "give only one source"),
        ("--file f", "--busy is required"),
        ("--file f --busy 0", "--busy: must be above 0"),
        ("--file f --busy nan", '--busy must be a number with no unit, not "nan"'),
        ("--file f --busy 1e999", "--busy must be a number"),
        ("--file f --busy 1;observe=true", "--busy must be a number"),
        ("--file f --busy 5 --stop-at 4", "--stop-at: must be at least busy"),
        ("--file f --busy 1 --max 0", "--max must be bytes a second"),
        ("--file f --busy 1 --max 50Mb", "--max must be bytes a second"),
        ("--file f --busy 1 --min 2M --max 1M", "--min is above --max"),
        ("--file f --busy 1 --interval 5", "--interval must be a duration"),
        ("--file f --busy 1 --interval 1ms", "--interval: must be at least 10ms"),
        ("--file f --busy 1 --timestamps 2", "--timestamps must be yes or no"),
        ("--file f --busy 1 --demand q", "--demand goes with --query"),
        ("--prometheus URL --busy 1 --query q --demand=", "--demand: is empty"),
        ("--prometheus URL --busy 1 --query q --labels a=1", "--labels: cannot go with query"),
        ("--file f --busy 1 --metric m", "--metric: does not apply to a file source"),
        ("--file f --busy 1 extra", 'unexpected argument "extra"'),
        ("--prbe=http://user:secret@127.0.0.1/ --busy 1", "unknown option --prbe=... ("),
        ("--file= --busy 1", "--file: is empty"),
        ("--pressure disk --busy 1", '--pressure: must be "io"'),
        ("--probe localhost --busy 1", "--probe: must be an http:// or https:// URL"),
        ("--probe URL --busy 100 --timeout 50ms", "--timeout: is under --busy"),
        ("--prometheus URL --busy 1", "--metric: is required"),
        ("--prometheus URL --busy 1 --metric m --labels a", "--labels must be NAME=VALUE"),
        ("--prometheus URL --busy 1 --metric m --labels a=1 --labels a=2", "--labels: "),
    ],
)
def test_a_bad_option_is_named_and_nothing_is_read_or_copied(site, options, message):
    code, said = refusal(*options.replace("URL", site.url).split())
    assert (code, site.authorizations) == (2, [])
    assert message in said


def test_a_dead_source_is_an_error_and_nothing_is_copied(site, tmp_path):
    def why(*source):
        code, said = refusal(*source, "--busy", "100")
        assert code == 1
        return said

    assert "no reading from --file: " in why("--file", tmp_path / "absent")
    replace(tmp_path / "old", 0)
    os.utime(tmp_path / "old", (0, time.time() - 1000))
    assert "has not been written" in why("--file", tmp_path / "old")
    assert throttle("--file", tmp_path / "old", "--max-age", "1h", "--busy", "1").stdout == b"data"
    assert "exited with 3: broken" in why("--command", "echo broken >&2; exit 3")
    assert "not one number" in why("--command", "echo fine")
    site.answer = lambda: (401, "")
    assert "HTTP 401; see --token-file" in why("--probe", site.url)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/"
        assert "Connection refused" in why("--probe", url)
        silent.listen()
        assert "no answer in 200ms" in why("--probe", url, "--timeout", "200ms")


def test_any_text_reaches_the_source_as_it_was_typed(tmp_path):
    letters = [*"\\\"';{}#*=%x0 \t\r\n\x01\x7fé", "\\x00", "\\n", "@include"]
    draw = random.Random(7)
    for name in ["".join(draw.choices(letters, k=12)) for _ in range(15)]:
        (tmp_path / name).write_text("1")
        result = throttle("--file", tmp_path / name, "--busy", "100")
        assert (result.returncode, result.stdout) == (0, b"data"), (name, result.stderr)


def test_labels_choose_the_series_and_stay_text(site):
    value = AWKWARD.replace("\x1b", "")
    page = f'lag{{a={json.dumps(value, ensure_ascii=False)},b="1"}} 1\nlag{{a="x",b="2"}} NaN\n'
    site.answer = lambda: (200, page)
    source = ("--prometheus", site.url, "--metric", "lag", "--busy", "100")
    assert throttle(*source, "--labels", f"a={value}", "--labels", "b=1").stdout == b"data"
    assert throttle(*source, "--labels", "b!=2").stdout == b"data"
    assert "several series" in refusal(*source)[1]


def test_the_limits_on_labels_and_text(site):
    def labelled(count, value=""):
        labels = [f"--labels=l{index}!=x{value}" for index in range(count)]
        return ("--prometheus", site.url, "--metric", "lag", "--busy", "9", *labels)

    assert throttle(*labelled(32)).stdout == b"data"
    assert "--labels is given too often" in refusal(*labelled(33))[1]
    assert throttle(*labelled(1, "y" * 4093)).stdout == b"data"
    assert "--labels: is longer than 4096" in refusal(*labelled(1, "y" * 4094))[1]
    assert "--labels: is not UTF-8" in refusal(*labelled(1, os.fsdecode(b"\xff")))[1]


def test_a_counter_is_read_twice_before_the_start(tmp_path):
    replace(tmp_path / "pressure", "some avg10=0.00 avg60=0.00 avg300=0.00 total=5\n")
    with flowing(tmp_path, "--pressure", tmp_path / "pressure", "--busy", "10", *BOUNDS) as flow:
        flow.await_rate(*AT_CEILING)
        assert flow.log() == ""


def test_a_busy_start_is_at_the_floor_and_the_limit_then_follows_the_signal(site, tmp_path):
    site.answer = lambda: (200, "lag 150\n")
    source = ("--prometheus", site.url, "--metric", "lag", "--fresh", "--interval", "50ms")
    began = time.monotonic()
    with flowing(tmp_path, *source, "--busy", "100", *BOUNDS) as flow:
        flow.await_rate(*AT_FLOOR)
        assert flow.bytes <= FLOOR * (time.monotonic() - began + 0.05)
        site.answer = lambda: (200, "lag 5\n")
        flow.await_rate(*AT_CEILING)
        site.answer = lambda: (200, "lag 300\n")
        flow.await_rate(*AT_FLOOR)


def test_a_calm_start_is_at_the_ceiling(tmp_path):
    # With one read an hour, the limit cannot have climbed.
    with flowing(tmp_path, *level_file(tmp_path, 99), "--interval", "1h", *BOUNDS) as flow:
        flow.await_rate(*AT_CEILING)


def test_a_job_far_under_its_ceiling_is_cut_from_its_real_rate(tmp_path):
    with started(*level_file(tmp_path), "--min", "1K", stdin=PIPE, stdout=PIPE) as process:
        process.stdin.write(b"x")
        process.stdin.flush()
        assert process.stdout.read(1) == b"x"
        replace(tmp_path / "level", 101)
        time.sleep(1)
        began = time.monotonic()
        assert len(process.communicate(bytes(500))[0]) == 500
        assert 1024 * (time.monotonic() - began + 0.05) >= 500


def test_stop_at_holds_every_byte_until_a_reading_is_lower(tmp_path):
    with flowing(tmp_path, *level_file(tmp_path, 200), "--stop-at", "200", *BOUNDS) as flow:
        time.sleep(0.3)
        (tmp_path / "level").unlink()
        eventually(lambda: "the job waits: no reading from --file" in flow.log(), flow.log)
        assert flow.bytes == 0
        replace(tmp_path / "level", 0)
        eventually(lambda: flow.bytes)


def test_a_source_that_dies_gives_the_floor_and_says_so_once(site, tmp_path):
    with flowing(tmp_path, "--probe", site.url, "--busy", "2000", *BOUNDS) as flow:
        flow.await_rate(*AT_CEILING)
        site.answer = lambda: (503, "")
        flow.await_rate(*AT_FLOOR)
        site.answer = lambda: (200, "")
        flow.await_rate(2 * FLOOR, CEILING)
        assert flow.log().splitlines() == [
            "tidegate: the job is held at its floor: no reading from --probe: "
            "the request was answered with HTTP 503",
            "tidegate: pacing works again",
        ]


def test_a_stall_counts_while_the_probe_is_still_waiting(site, tmp_path):
    over = threading.Event()
    options = ("--probe", site.url, "--busy", "300", "--stop-at", "900", "--timeout", "1h")
    with flowing(tmp_path, *options, *BOUNDS) as flow:
        eventually(lambda: flow.bytes)
        site.answer = lambda: over.wait(PATIENCE) and (200, "")
        flow.await_rate(0, 0)
        over.set()
        flow.await_rate(1, CEILING)


def test_quick_probes_do_not_hide_a_slow_one(site, tmp_path):
    def answer():
        time.sleep(0.06 * (len(site.authorizations) % 3 == 0))
        return 200, ""

    site.answer = answer
    with flowing(tmp_path, "--probe", site.url, "--busy", "30", *BOUNDS) as flow:
        flow.await_rate(*AT_FLOOR)


def test_a_command_runs_once_a_second_and_does_not_outlive_the_copy(tmp_path):
    script = "if [ -e ran ]; then echo $$ >pid; exec sleep 100; fi; touch ran; echo 0"
    options = ("--command", script, "--busy", "1", "--timeout", "1h")
    began = time.monotonic()
    with started(*options, stdin=PIPE, stdout=PIPE, cwd=tmp_path) as process:
        pid = eventually(lambda: text_of(tmp_path / "pid"))
        assert time.monotonic() - began >= 1
        assert process.communicate(b"data", PATIENCE)[0] == b"data"
    eventually(lambda: not is_running(pid))


def test_the_services_full_quota_slows_the_job_under_a_calm_signal(tmp_path):
    cgroup = tmp_path / "slice/service"
    cgroup.mkdir(parents=True)
    options = [*level_file(tmp_path), "--cgroup", cgroup, *BOUNDS]
    assert "is not a cgroup with a CPU quota" in refusal(*options)[1]
    replace(cgroup.parent / "cpu.max", "50000 100000\n")
    replace(cgroup.parent / "cpu.stat", "usage_usec 0\n")

    def is_slowed():
        replace(cgroup.parent / "cpu.stat", f"usage_usec {time.monotonic() * 600_000:.0f}\n")
        counts.append(flow.bytes)
        return len(counts) > 100 and counts[-1] - counts[-100] < FLOOR * 3

    with flowing(tmp_path, *options) as flow:
        flow.await_rate(*AT_CEILING)
        counts = []
        eventually(is_slowed)


def test_a_querys_nan_is_idle_only_if_demand_or_idle_says_so(site):
    query, answers = 'p99{job="a&b\\"}"}\n# x', {}

    def answer():
        asked = urllib.parse.parse_qs(urllib.parse.urlsplit(site.paths[-1]).query)["query"][0]
        data = {"resultType": "vector", "result": answers[asked]}
        return 200, json.dumps({"status": "success", "data": data})

    def give(signal, demand):
        for asked, value in ((query, signal), ("requests", demand)):
            answers[asked] = [{"metric": {}, "value": [1, value]}] if value else []

    site.answer = answer
    source = ("--prometheus", site.url, "--query", query, "--busy", "1")
    give("NaN", "0")
    assert "give --demand or --idle" in refusal(*source)[1]
    assert throttle(*source, "--idle", "0").stdout == b"data"
    assert throttle(*source, "--demand", "requests").stdout == b"data"
    assert "whatever the demand" in refusal(*source, "--demand", "requests", "--backlog")[1]
    give("NaN", "7")
    assert "may be stalled" in refusal(*source, "--demand", "requests")[1]
    give("0.5", None)
    assert throttle(*source).stdout == b"data"
    assert "--demand: " in refusal(*source, "--demand", "requests")[1]
