"""The demo daemon: its events and its consistency, never its timings."""

import contextlib
import fcntl
import os
import pty
import re
import signal
import sqlite3
import struct
import subprocess
import termios

import pytest
from driver import BUILD, PATIENCE, tidegate

DEMO = BUILD / "bin" / "tidegate-demo"
SAMPLE = re.compile(r"^ *[\d.]+ +\d+ +[\d.]+ +(\d+) +([\d.]+)% +(\d+) (\w+)$", re.MULTILINE)


@contextlib.contextmanager
def demo(folder, *arguments, stdout=subprocess.PIPE, **variables):
    """The running demo, which must leave nothing in `folder` however it ends."""
    environment = {"TMPDIR": str(folder), **variables}
    with subprocess.Popen(
        [DEMO, *arguments],
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, **environment},
    ) as process:
        try:
            yield process
        finally:
            process.kill()
    assert not list(folder.glob("*"))


def wait_for_samples(process):
    assert any("load/s" in line for line in process.stdout)


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    with demo(tmp_path_factory.mktemp("demo"), "--seconds", "2", TERM="xterm") as process:
        text, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, errors) == (0, "")
    assert "\x1b" not in text
    return text


def figure(pattern, text):
    return int(re.search(pattern, text)[1])


def test_the_rehearsal_takes_an_edit_refuses_a_broken_file_swaps_and_compares(output):
    rehearsal = output.partition("\nMigration:")[0]
    version = tidegate("--version").stdout.split()[1]
    assert re.findall(r"^daemon: (.*)", rehearsal, re.MULTILINE) == [
        f"loaded generation 1, policy classic {version}",
        f"loaded generation 2, policy classic {version}",
        "refused tidegate.conf:11: monitors.backfill.ramp_dwon: unknown key; "
        "did you mean ramp_down?",
        f"still on generation 2, policy classic {version}",
        *(f"loaded generation {n}, policy adaptive {version}" for n in (3, 4, 5)),
    ]

    assert re.search(r"classic left the limit at (\d+), and adaptive goes on from \1\n", rehearsal)

    limits, progress, _, routes = zip(*SAMPLE.findall(rehearsal), strict=True)
    low, equal = re.findall(r"enabled = false and limit = (\d+)", rehearsal)
    assert limits[48:] == (low,) * 12 + (equal,) * 12
    assert list(progress) == sorted(progress, key=float)
    assert set(routes) == {"old"}

    rates = dict(re.findall(r"^(\w+|fixed \w+) +(\d+) +[\d.]+ +[\d.]+%$", output, re.MULTILINE))
    assert list(rates) == ["classic", "adaptive", "fixed low", "fixed equal"]
    assert int(equal) == pytest.approx(int(rates["adaptive"]), abs=1)


def test_the_gate_holds_until_the_copy_has_caught_up(output):
    migration = output.partition("\nMigration:")[2]
    reasons = " ".join(re.findall(r"^gate: \w+, (\w+): ", migration, re.MULTILINE))
    assert re.fullmatch(r"unhydrated (lagging )*settling (lagging )*ready", reasons)
    allowed = figure(r"allowed_lag = (\d+)", migration)
    assert all(int(lag) > allowed for lag in re.findall(r"new is (\d+) offsets", migration))
    assert all(int(lag) <= allowed for lag in re.findall(r"ready, (\d+) offsets", migration))

    before, after = (SAMPLE.findall(part) for part in migration.split("gate: commit"))
    assert {route for *_, route in before} == {"old"}
    assert {copied for _, copied, *_ in after} == {"100.0"}
    assert [(lag, route) for *_, lag, route in after if route != "queue"] == [("0", "new")] * 4


def test_both_kinds_of_client_cross_over_and_lose_no_write(output):
    assert figure(r"pinned to old: (\d+)", output) > 0
    assert figure(r"drained the last (\d+) changes", output) > 0
    old, new = (
        dict(zip(("old", "new", "queued", "refused"), map(int, row.split()), strict=True))
        for row in re.findall(r"^(?:old|new)-style ([ \d]+)$", output, re.MULTILINE)
    )
    assert min(old["old"], old["new"], new["old"], new["new"]) > 0
    assert old["queued"] + new["queued"] == figure(r"releasing (\d+) queued", output)
    assert old["refused"] == 0
    assert (new["refused"] > 0) == ("only the new store can keep a tip" in output)
    assert figure(r"all (\d+) acknowledged writes are in the new store", output) > 0


def test_a_lost_write_fails_the_run_also_on_a_narrow_terminal(tmp_path):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 60, 0, 0))
    variables = {"TERM": "xterm", "NO_COLOR": "1", "LC_ALL": "C.UTF-8"}
    lines = []
    with demo(tmp_path, "--seconds", "2", stdout=terminal, **variables) as process:
        os.close(terminal)
        # Reading a terminal that its last writer has closed is an error, not an end of file.
        with open(screen, encoding="utf-8") as text, contextlib.suppress(OSError):
            for line in text:
                lines.append(line.rstrip("\n"))
                if line.startswith("Rehearsal, paced:"):
                    break_change_capture(tmp_path, terminal_of=screen)
        errors = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 1
    assert "new.db differs from what was acknowledged" in errors
    assert not any("Checked" in line for line in lines)
    assert max(map(len, lines)) <= 60
    assert "█" in "".join(lines)
    assert "\x1b" not in "".join(lines)


def break_change_capture(folder, terminal_of):
    """Makes the old store log every change under one order, so that the tail misses the rest."""
    # Ctrl-S holds the demo at its next line, so that it cannot finish first.
    os.write(terminal_of, b"\x13")
    (path,) = folder.glob("*/old.db")
    with contextlib.closing(sqlite3.connect(path, timeout=PATIENCE)) as store:
        store.executescript(
            "BEGIN IMMEDIATE; DROP TRIGGER capture;"
            "CREATE TRIGGER capture AFTER UPDATE ON orders "
            "BEGIN INSERT INTO changes (id) VALUES (1); END; COMMIT"
        )
    os.write(terminal_of, b"\x11")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGPIPE])
def test_ctrl_c_or_a_closed_pipe_removes_the_folder(tmp_path, number):
    with demo(tmp_path, "--seconds", "5") as process:
        wait_for_samples(process)
        assert list(tmp_path.glob("*/tidegate.conf"))
        if number == signal.SIGPIPE:
            process.stdout.close()
        else:
            process.send_signal(number)
        assert process.wait(PATIENCE) == -number


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--help"], 0, "--seconds N"),
        (["--seconds", "1"], 2, 'from 2 to 300, not "1"'),
        (["--seconds=nan"], 2, 'not "nan"'),
        (["--seconds=5\x1b[2J"], 2, r'not "5\x1b[2J"'),
        (["--seconds"], 2, "needs a number"),
        (["--fast"], 2, 'unknown option "--fast"'),
        (["10"], 2, 'unexpected argument "10"'),
        ([], 1, "cannot make a temporary folder in"),
    ],
)
def test_usage_and_a_missing_temporary_folder(tmp_path, arguments, code, message):
    with demo(tmp_path / "missing", *arguments) as process:
        output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == code
    assert message in (errors if code else output)
