"""`tidegate suggest`, and the history by the minute that it reads."""

import json
import math
import os
from datetime import UTC, datetime

import pytest
from daemon import eventually, paced, replace, source
from driver import error_code, rows, tidegate

START = 1_800_000_000
DAY = 1440
TWO = (
    "monitors = { m = { enabled = true; busy = 50;"
    " signals = { lag = { busy = 7; }; disk = { stop_at = 90; }; }; }; };"
)


def latency(minute):
    """From 100 at night to 400 at the peak; 95% of a day is at or under 398."""
    return round(250 - 150 * math.cos(2 * math.pi * minute / DAY), 1)


def table(minutes=DAY, **columns):
    """One row a minute. Each column is a function of the minute."""
    lines = [["time", *columns]]
    lines += [[START + 60 * n, *(each(n) for each in columns.values())] for n in range(minutes)]
    return "".join(",".join(map(str, line)) + "\n" for line in lines)


def suggested(text, *options, code=0):
    result = tidegate("suggest", "-", "--json", *options, input=text)
    assert result.returncode == code, result.stderr
    return json.loads(result.stdout)


def test_it_prints_the_line_and_says_how_it_was_chosen(tmp_path):
    def signal(n):
        return 9000 if 100 <= n < 130 else latency(n)

    (tmp_path / "day.csv").write_text(table(signal=signal, used=lambda n: int(n < 50)))
    result = tidegate("suggest", "day.csv", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == [
        "signal: set busy to 470",
        "  The ordinary peak is 398: 95% of the minutes used stayed at or under that level.",
        "  A minute's level is the 90th percentile of its readings; a typical one was 263.",
        "  To leave the job room at the peak, busy adds a quarter of the rise from a quiet 105.",
        "  Used: 1360 of the 1440 minutes with readings, all with no job running.",
        "  Left out: 50 minutes in which a job ran, or may have.",
        "  Left out: 30 minutes above 1670, taken as outages.",
        "",
        "The readings run from 2027-01-15T08:00 to 2027-01-16T07:59 UTC.",
        "Lower busy if clients already suffer at the peak. Put this in the monitor, and keep its"
        " other keys:",
        "",
        "  busy = 470;",
    ]


@pytest.mark.parametrize(
    ("columns", "busy", "words"),
    [
        ({}, 470, "Nothing says whether a job ran"),
        ({"minutes": 61}, 120, "touch only 2 of the day's 24 hours"),
        ({"signal": lambda n: 200 + n % 5}, 220, "The level hardly changed"),
        ({"signal": lambda n: 9000 if n < 300 else 100 + n % 100}, 220, "the peak is 9000"),
        ({"signal": lambda n: n % 91}, 89.5, "way from the peak to 100"),
        ({"signal": lambda n: n % 91 / 100}, 0.895, "way from the peak to 1,"),
        ({"signal": lambda n: n % 3}, 3, "moves in whole steps"),
        ({"signal": lambda n: latency(n) if 480 <= n < 960 else 0}, 440, "960 minutes in which"),
        ({"limit": lambda n: 0}, 470, "all with no job running"),
        # The job was paused only for an incident, at three times the level that it was paced at.
        (
            {"signal": lambda n: (600 if n < 30 else 200) + n % 3, "used": lambda n: int(n >= 30)},
            220,
            "even with a job",
        ),
    ],
)
def test_it_allows_for_what_the_readings_show(columns, busy, words):
    found = suggested(table(**{"signal": latency, **columns}))["signals"]["signal"]
    assert found["busy"] == busy
    assert words in " ".join(found["why"] + found["warnings"])


@pytest.mark.parametrize(
    ("columns", "refusal", "words"),
    [
        ({"minutes": 9}, "too_little", "9 usable minutes, where 10 are needed"),
        ({"signal": lambda n: 0}, "zero", "stayed at 0 in 1440 of 1440 minutes"),
        ({"signal": lambda n: 300 + n if n < 90 else 0}, "zero", "in 1350 of 1440"),
        ({"signal": lambda n: 12.5 if n % 100 else 900}, "flat", "flat at 12.5"),
        ({"signal": lambda n: min(latency(n) / 3, 100)}, "saturated", "never passes 100"),
        ({"used": lambda n: int(n > 5)}, "job_ran", "Pause the job"),
        ({"limit": lambda n: 100 + n % 7}, "limit_moved", "probably being paced"),
    ],
)
def test_it_refuses_readings_that_show_no_peak(columns, refusal, words):
    text = table(**{"signal": latency, **columns})
    answer = suggested(text, code=1)
    found = answer["signals"]["signal"]
    assert (answer["line"], found["busy"], found["refusal"]) == (None, None, refusal)
    printed = tidegate("suggest", "-", input=text)
    assert printed.returncode == 1
    assert words in printed.stdout
    assert "busy =" not in printed.stdout


@pytest.mark.parametrize("unit", [1e-9, 1, 1e8, 1e20])
def test_the_line_is_accepted_in_a_file(tmp_path, unit):
    config = tmp_path / "m.conf"
    config.write_text(TWO)
    answer = suggested(table(signal=latency, lag=lambda n: latency(n) * unit), "-c", config)
    assert list(answer["signals"]) == ["signal", "lag"]
    config.write_text(f"monitors = {{ m = {{ {answer['line']} }}; }};")
    status = tidegate("pipe", "-c", config, input='{"op":"status"}\n')
    signals = json.loads(status.stdout)["monitors"]["m"]["signals"]
    assert (signals["signal"]["busy"], signals["lag"]["busy"]) == (470, pytest.approx(470 * unit))


def test_one_signal_with_no_suggestion_needs_attention(tmp_path):
    (tmp_path / "m.conf").write_text(TWO.replace("busy = 50;", "busy = 50; stop_at = 450;"))
    answer = suggested(table(signal=latency, lag=lambda n: 0), "-c", tmp_path / "m.conf", code=5)
    assert answer["line"] == "busy = 450;"
    assert "near stop_at" in answer["signals"]["signal"]["warnings"][-1]
    assert answer["signals"]["lag"]["current"] == 7


def test_it_reads_what_replay_reads():
    def series(host, scale):
        values = [[START + 60 * n, str(scale * latency(n))] for n in range(DAY)]
        return {"metric": {"host": host}, "values": values}

    result = [series("a", 1), series("b", 2)]
    prometheus = json.dumps({"data": {"resultType": "matrix", "result": result}})
    assert suggested(prometheus, "--where", "host=b")["line"] == "busy = 940;"
    spreadsheet = "\ufeffTime;p99 (ms)\r\n" + "".join(
        f"{datetime.fromtimestamp(START + 60 * n, UTC):%d.%m.%Y %H:%M};"
        + f"{latency(n)}\r\n".replace(".", ",")
        for n in reversed(range(DAY))
    )
    answer = suggested(spreadsheet)
    assert answer["line"] == "busy = 470;"
    assert answer["notes"] == ['The signal is read from "p99 (ms)".']


def test_a_monitors_minutes_and_its_ticks_give_one_suggestion(pipe):
    host = pipe(TWO)
    for n in range(1000):
        signals = {"lag": 200 + n % 37, "disk": 5}
        now = 1000 * START + 2000 * n
        host.call("tick", name="m", now=now, signal=latency(n), signals=signals, used=int(n < 100))
    minutes = host.call("history", name="m", minutes=True)
    assert minutes["signals"]["disk"] == {"busy": None, "stop_at": 90}
    assert minutes["minutes"][0]["signals"]["lag"] == {"median": 214, "p90": 226, "max": 229}
    assert [each["job"] for each in minutes["minutes"]] == 4 * ["ran"] + 30 * ["idle"]

    from_minutes = suggested(json.dumps(minutes))
    assert from_minutes["line"] == "busy = 460; signals = { lag = { busy = 260; }; };"
    assert suggested(json.dumps(host.call("history", name="m")), "-c", host.config) == from_minutes
    replayed = tidegate("replay", "-c", host.config, "-", input=json.dumps(minutes))
    assert (replayed.returncode, "save it without --minutes" in replayed.stderr) == (1, True)
    assert error_code(host.call("history", name="m", minutes="yes")) == "bad_request"


def test_a_daemon_shows_its_minutes_and_a_new_one_has_too_few(serve, tmp_path):
    replace(tmp_path / "load", 12.5)
    daemon = serve(paced(source('file = "load";')))
    eventually(
        lambda: any(
            each["signals"]["signal"]["max"]
            for each in daemon.call("history", name="m", minutes=True)["minutes"]
        )
    )
    shown = rows(daemon.command("history", "m", "--minutes").stdout)
    assert ("signal", "12.5", "12.5") in {(r["SIGNAL"], r["MEDIAN"], r["MAX"]) for r in shown}
    assert {row["JOB"] for row in shown} == {"idle"}
    result = daemon.command("suggest", "m")
    assert result.returncode == 1
    assert "no suggestion (busy is now 50)\n  There is too little data" in result.stdout
    assert daemon.command("suggest", "absent").returncode == 4


@pytest.mark.parametrize(
    ("arguments", "text", "code", "words"),
    [
        (["m"], "", 2, "give one of -c FILE"),
        (["absent.csv"], "", 1, "absent.csv"),
        (["-s", "socket", "day.csv"], "", 2, "is taken as a recording"),
        (["-"], "time,a,b\n1,1,1\n2,2,2\n", 1, '--column can choose from "a", "b"'),
        (["-"], "time,signal\n1,\n2,\n", 1, "no readings in a column named signal"),
        (["-"], "monitor,time,signal\na,1,1\nb,2,2\n", 1, "several monitors; choose one"),
        (["-"], '{"minutes":7}', 1, "name no signal"),
        (["-", "--column=a"], '{"minutes":[]}', 1, "no columns or series"),
    ],
)
def test_a_mistake_is_named(tmp_path, arguments, text, code, words):
    environment = {key: value for key, value in os.environ.items() if key != "TIDEGATE_SOCKET"}
    result = tidegate("suggest", *arguments, input=text, cwd=tmp_path, env=environment)
    assert (result.returncode, result.stdout) == (code, "")
    assert words in result.stderr
