"""`tidegate pipe`: framing, bad requests, time, reloads and metrics."""

import json
import math

import pytest
from driver import BUILD, error_code, tidegate

LARGEST = 2**63 - 1
REQUEST_BYTES_MAX = 16 << 20
STATUS = b'{"op":"status"}'
STEPS = "limit = 1000; max_limit = 5000; healthy = 10; ramp_up = 100; ramp_down = 400;"


def monitor(keys=STEPS, plugin="classic"):
    return f'plugin = "{plugin}"; monitors = {{ m = {{ enabled = true; {keys} }}; }};\n'


def tick(host, **fields):
    answer = host.call("tick", name="m", **fields)
    return answer["limit"], answer["action"]


def tick_line(fields):
    return b'{"op":"tick","name":"m",' + fields + b"}"


@pytest.fixture
def batch(tmp_path):
    """batch(input) gives the answers to input that arrives all at once."""

    def run(text, keys=STEPS):
        (tmp_path / "t.conf").write_text(monitor(keys))
        result = tidegate("pipe", "-c", tmp_path / "t.conf", input=text, encoding="utf-8")
        assert (result.returncode, result.stderr) == (0, "")
        return [json.loads(line) for line in result.stdout.splitlines()]

    return run


def test_a_refused_file_ends_it_before_any_answer(tmp_path):
    (tmp_path / "t.conf").write_text(monitor("bussy = 1;"))
    result = tidegate("pipe", "-c", "t.conf", input=STATUS.decode(), cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("t.conf:1: monitors.m.bussy")


def test_no_input_gets_no_answer(batch):
    assert batch("") == []


@pytest.mark.parametrize("form", ["{}", "{}\n", "{}\r\n", "{}\r", "\ufeff{}\n", " \t{} \n"])
def test_a_line_as_any_tool_writes_it_gets_one_answer(batch, form):
    assert [answer["generation"] for answer in batch(form.format(STATUS.decode()))] == [1]


def test_pipelined_lines_are_answered_in_order_across_reads(batch):
    pair = '{"op":"tick","name":"m","signal":0}\nnonsense\n'
    answers = batch(pair * 5000, "limit = 1; max_limit = 9000; ramp_up = 1;")
    assert [answer["limit"] for answer in answers[::2]] == list(range(2, 5002))
    assert [error_code(answer) for answer in answers[1::2]] == ["bad_request"] * 5000


def test_the_limit_follows_the_signal(pipe):
    host = pipe(monitor())
    assert [tick(host, signal=signal) for signal in (10, 10.5, 50, 99, 99, 99)] == [
        (1100, "up"),
        (1100, "hold"),
        (700, "down"),
        (300, "down"),
        (100, "down"),
        (100, "down"),
    ]


@pytest.mark.parametrize("reading", [b"null", b"-1", b"1e999"])
def test_an_unusable_signal_holds_the_limit_and_the_average(pipe, reading):
    host = pipe(monitor())
    tick(host, now=0, signal=5)
    answer = host.send(tick_line(b'"signal":' + reading))
    assert (answer["limit"], answer["action"], answer["smoothed"]) == (1100, "unavailable", 5)


def test_an_override_needs_no_signal(pipe):
    host = pipe(monitor(STEPS + "force_min_at = 3;"))
    assert tick(host, signal=20, override=2.9) == (1000, "hold")
    assert tick(host, override=3) == (100, "force_min")


def test_observing_answers_the_static_limit_and_the_decision(pipe):
    answer = pipe(monitor(STEPS + "observe = true;")).call("tick", name="m", signal=99)
    assert (answer["limit"], answer["action"], answer["would"]) == (1000, "observe", 600)


BAD_REQUESTS = [
    (b"", "not JSON"),
    (b"tick m 5", "not JSON"),
    (b'{"op":"tick"', "not JSON"),
    (STATUS + STATUS, "not JSON"),
    (STATUS + b"\0", "not JSON"),
    (tick_line(b'"signal":NaN'), "not JSON"),
    (b" \t", "not JSON: it is empty"),
    (b"[]", "must be an object, not an array"),
    (b"null", "must be an object, not null"),
    (b"{}", "op is required"),
    (b'{"op":5}', "op must be a string"),
    (b'{"op":"tikc"}', "the nearest known one is tick"),
    (b'{"op":"tick"}', "name is required"),
    (b'{"op":"tick","name":["m"]}', "name must be a string"),
    (b'{"op":"tick","name":"m\\u0000x"}', "NUL"),
    (b'{"op":"tick","name":"\xff"}', "not UTF-8"),
    (tick_line(b'"signal":"5"'), "signal must be a number"),
    (tick_line(b'"signal":5,"used":true'), "used must be a number"),
    (tick_line(b'"singal":5'), 'unknown field "singal"; the nearest known one is signal'),
    (tick_line(b'"signal":5,"signal":99'), "signal is given twice"),
    (tick_line(b'"signal":5,"now":-1'), "now must not be negative"),
    (tick_line(b'"signal":5,"now":1.5'), "now must be a whole number"),
    (tick_line(b'"signal":5,"now":%d' % (LARGEST + 1)), "at most 2^63-1"),
    (tick_line(b'"signal":5,"ages":{"signal":-1}'), "an age must not be negative"),
    (tick_line(b'"signal":5,"ages":{"signal":0.5}'), "an age must be a whole number"),
    (tick_line(b'"signal":5,"ages":{"signal":1,"signal":2}'), "signal is given twice"),
    (tick_line(b'"signal":5,"ages":7'), "ages must be an object"),
    (b'{"op":"reload","force":true}', 'unknown field "force"'),
    pytest.param(b"[" * 100_000, "nests more than 32 deep", id="deep"),
]


@pytest.mark.parametrize(("line", "message"), BAD_REQUESTS)
def test_a_bad_request_names_its_cause_and_changes_nothing(pipe, line, message):
    host = pipe(monitor())
    error = host.send(line)["error"]
    assert error["code"] == "bad_request"
    assert message in error["message"]
    assert tick(host, signal=20) == (1000, "hold")
    assert host.call("status")["generation"] == 1


def test_a_reading_as_old_as_stale_after_is_missing(pipe):
    host = pipe(monitor(STEPS + 'stale_after = "10s";'))
    assert tick(host, now=0, signal=1, ages={"signal": 9999, "other": 10**6}) == (1100, "up")
    assert tick(host, now=1, signal=1, ages={"signal": 10000}) == (1100, "unavailable")
    assert tick(host, now=2, signal=1, ages={"signal": None}) == (1200, "up")
    assert [entry["signal"] for entry in host.call("history", name="m")["entries"]] == [1, None, 1]


@pytest.mark.parametrize("name", ["M", "", 'a"b\\c', "café 🌊"])
def test_an_unknown_name_is_not_found_and_stays_text(pipe, name):
    error = pipe(monitor()).call("tick", name=name)["error"]
    assert error == {"code": "not_found", "message": f'there is no monitor named "{name}"'}


def test_a_long_name_is_cut_between_characters(pipe):
    assert error_code(pipe(monitor()).call("tick", name="🌊x" * 5001)) == "not_found"


@pytest.mark.parametrize("ending", [b"", b"\r"])
def test_a_request_may_be_16_mib_and_no_more(pipe, ending):
    host = pipe(monitor())
    assert host.send(STATUS.ljust(REQUEST_BYTES_MAX) + ending)["generation"] == 1
    assert error_code(host.send(STATUS.ljust(REQUEST_BYTES_MAX + 1) + ending)) == "too_large"
    assert error_code(host.send(STATUS.ljust(2 * REQUEST_BYTES_MAX) + ending)) == "too_large"
    assert tick(host, signal=20) == (1000, "hold")


def test_too_many_values_are_too_large(pipe):
    assert error_code(pipe(monitor()).send(b"[" + b"0," * 2_000_000 + b"0]")) == "too_large"


def test_limits_are_exact_up_to_the_largest_integer(pipe):
    host = pipe(monitor(f"limit = {LARGEST - 3}; max_limit = {LARGEST}; ramp_up = 2;"))
    assert [tick(host, signal=0)[0] for _ in range(3)] == [LARGEST - 1, LARGEST, LARGEST]
    assert tick(host, signal=99)[0] == LARGEST - 2000


@pytest.mark.parametrize("start", [0, 1_700_000_000_000, LARGEST - 1000])
def test_a_signal_goes_stale_at_the_exact_millisecond(pipe, start):
    host = pipe(monitor(STEPS + 'stale_after = "1s";'))
    tick(host, now=start, signal=0)
    assert tick(host, now=start + 999) == (1100, "unavailable")
    assert tick(host, now=start + 1000) == (1000, "unavailable")


def test_time_that_runs_backwards_counts_as_none(pipe):
    host = pipe(monitor(STEPS + 'stale_after = "1s"; on_stale = "min";'))
    tick(host, now=50_000, signal=0)
    assert [tick(host, now=now)[0] for now in (50_600, 10, 409, 410)] == [1100, 1100, 1100, 100]


def test_a_call_without_now_uses_the_last(pipe):
    host = pipe(monitor(STEPS + 'smoothing = "3s";'))
    tick(host, now=0, signal=20)
    assert host.call("tick", name="m", signal=100)["smoothed"] == 20
    assert host.call("tick", name="m", now=1000, signal=100)["smoothed"] == 40


def test_it_reloads_only_when_asked_and_keeps_the_limit(pipe):
    host = pipe(monitor())
    assert host.call("status")["generation"] == 1
    host.write(monitor(STEPS.replace("ramp_up = 100", "ramp_up = 7")))
    assert tick(host, signal=0) == (1100, "up")
    answer = host.call("reload")
    assert (answer["generation"], answer["plugin"]) == (2, "classic")
    assert host.call("status").items() >= answer.items()
    assert tick(host, signal=0) == (1107, "up")


def test_a_refused_reload_changes_nothing_and_shows_until_mended(pipe):
    host = pipe(monitor())
    assert host.call("status")["failed_reloads"] == 0
    error = host.reload(monitor("ramp_up = 7; healthy = 60;"))["error"]
    assert error["code"] == "bad_config"
    assert tick(host, signal=0) == (1100, "up")
    status = host.call("status")
    assert (status["generation"], status["reload_error"]) == (1, error["message"])
    assert host.metrics()["tidegate_last_reload_ok"] == 0

    assert host.reload(monitor())["generation"] == 2
    status = host.call("status")
    assert (status["failed_reloads"], status["reload_error"]) == (1, None)
    assert host.metrics()["tidegate_failed_reloads_total"] == 1


def test_a_monitor_that_leaves_the_file_is_forgotten(pipe):
    host = pipe(monitor())
    tick(host, signal=0)
    host.reload("monitors = { other = {}; };")
    assert error_code(host.call("tick", name="m")) == "not_found"
    host.reload(monitor())
    assert tick(host, signal=20) == (1000, "hold")


def test_a_half_copied_policy_never_reaches_the_running_one(pipe, tmp_path):
    whole = (BUILD / "lib" / "tidegate" / "classic.so").read_bytes()
    (tmp_path / "mine.so").write_bytes(whole)
    host = pipe(monitor(plugin="./mine.so"))
    assert tick(host, signal=0) == (1100, "up")
    (tmp_path / "mine.so").write_bytes(whole[: len(whole) // 2])
    assert error_code(host.call("reload")) == "bad_config"
    assert tick(host, signal=0) == (1200, "up")


def test_metrics_agree_with_the_answers(pipe):
    host = pipe(monitor())
    for signal in (0, 0, 0, 20, 20, 99, None):
        tick(host, signal=signal)
    metrics = host.metrics()
    gauges = {
        "active": 1,
        "limit": 900,
        "min_limit": 100,
        "max_limit": 5000,
        "smoothed_signal": 99,
    }
    assert {name: metrics[f'tidegate_monitor_{name}{{monitor="m"}}'] for name in gauges} == gauges
    ticks = {"up": 3, "hold": 2, "down": 1, "unavailable": 1, "force_min": 0}
    series = 'tidegate_monitor_ticks_total{monitor="m",action="%s"}'
    assert {action: metrics[series % action] for action in ticks} == ticks
    assert math.isnan(metrics['tidegate_monitor_signal{monitor="m"}'])
    assert metrics["tidegate_generation"] == 1


def test_each_metric_is_declared_once_above_its_samples(pipe):
    text = pipe("monitors = { a = {}; b = {}; };").call("metrics")["text"]
    declared = []
    for line in text.splitlines():
        if line.startswith("# TYPE "):
            declared.append(line.split()[2])
        elif not line.startswith("# HELP "):
            assert line.split("{")[0].split()[0] == declared[-1]
    assert len(declared) == len(set(declared)) > 0
    assert all(name.startswith("tidegate_") for name in declared)
    assert text.endswith("\n")
