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
SAMPLE = re.compile(r"^ *[\d.]+ +\d+ +[\d.]+ +(\d+) +([\d.]+)%$", re.MULTILINE)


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


def test_a_run_takes_an_edit_refuses_a_broken_file_swaps_and_compares(tmp_path):
    with demo(tmp_path, "--seconds", "2", TERM="xterm") as process:
        output, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, errors) == (0, "")
    assert "\x1b" not in output

    version = tidegate("--version").stdout.split()[1]
    assert re.findall(r"^daemon: (.*)", output, re.MULTILINE) == [
        f"loaded generation 1, policy classic {version}",
        f"loaded generation 2, policy classic {version}",
        "refused tidegate.conf:11: monitors.backfill.ramp_dwon: unknown key; "
        "did you mean ramp_down?",
        f"still on generation 2, policy classic {version}",
        *(f"loaded generation {n}, policy classic {version}-next" for n in (3, 4, 5)),
    ]

    limits, progress = zip(*SAMPLE.findall(output), strict=True)
    low, equal = re.findall(r"enabled = false and limit = (\d+)", output)
    assert limits[36:] == (low,) * 12 + (equal,) * 12
    assert list(progress) == sorted(progress, key=float)

    rates = dict(re.findall(r"^(paced|fixed \w+) +(\d+) +[\d.]+ +[\d.]+%$", output, re.MULTILINE))
    assert list(rates) == ["paced", "fixed low", "fixed equal"]
    assert int(equal) == pytest.approx(int(rates["paced"]), abs=1)
    total = int(re.search(r"The table has (\d+) rows", output)[1])
    copied = int(re.search(r"all (\d+) copied rows match", output)[1])
    assert copied > 0
    assert 100 * copied / total == pytest.approx(float(progress[-1]), abs=0.06)


def test_a_copy_that_differs_fails_the_run_also_on_a_narrow_terminal(tmp_path):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 50, 0, 0))
    variables = {"TERM": "xterm", "NO_COLOR": "1", "LC_ALL": "C.UTF-8"}
    lines = []
    with demo(tmp_path, "--seconds", "2", stdout=terminal, **variables) as process:
        os.close(terminal)
        # Reading a terminal that its last writer has closed is an error, not an end of file.
        with open(screen, encoding="utf-8") as text, contextlib.suppress(OSError):
            for line in text:
                lines.append(line.rstrip("\n"))
                if line.startswith("Paced:"):
                    add_stray_row(tmp_path, terminal_of=screen)
        errors = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 1
    assert "the copy differs from the source" in errors
    assert max(map(len, lines)) <= 50
    assert "█" in "".join(lines)
    assert "\x1b" not in "".join(lines)


def add_stray_row(folder, terminal_of):
    # Ctrl-S holds the demo at its next line, so that it cannot finish first.
    os.write(terminal_of, b"\x13")
    (path,) = folder.glob("*/new.db")
    with contextlib.closing(sqlite3.connect(path, timeout=PATIENCE)) as store, store:
        store.execute("INSERT INTO orders VALUES (0, 0, 0, 'stray')")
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
