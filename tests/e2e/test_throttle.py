"""`tidegate throttle` as a filter: its bytes, its streams and how it ends."""

import contextlib
import fcntl
import os
import pty
import random
import signal
import socket
import struct
import subprocess
import termios
import threading
import time
from subprocess import PIPE

import pytest
from daemon import eventually
from driver import PATIENCE
from throttling import level_file, started, throttle

DATA = random.Random(1).randbytes(700_001)


@pytest.fixture
def calm(tmp_path):
    return level_file(tmp_path)


@pytest.fixture
def data_file(tmp_path):
    (tmp_path / "data").write_bytes(DATA)
    return tmp_path / "data"


def channel(kind):
    """The descriptors to read and to write."""
    return [end.detach() for end in socket.socketpair()] if kind == "socket" else os.pipe()


def feed(descriptor, data, seed):
    sizes = random.Random(seed)
    with open(descriptor, "wb", buffering=0) as stream:
        while data:
            data = data[stream.write(data[: sizes.choice([1, 100, 4096, 70_000])]) :]


@pytest.mark.parametrize("source", ["pipe", "nonblocking", "socket", "file"])
@pytest.mark.parametrize("sink", ["pipe", "nonblocking", "socket", "file", "appended"])
def test_no_byte_changes_between_any_two_streams(calm, data_file, tmp_path, source, sink):
    if source == "file":
        stdin = os.open(data_file, os.O_RDONLY)
    else:
        stdin, end = channel(source)
        os.set_blocking(stdin, source != "nonblocking")
        threading.Thread(target=feed, args=(end, DATA, source + sink)).start()
    if sink in ("file", "appended"):
        appends = os.O_APPEND if sink == "appended" else 0
        stdout = os.open(tmp_path / "out", os.O_WRONLY | os.O_CREAT | appends)
        result = os.open(tmp_path / "out", os.O_RDONLY)
    else:
        result, stdout = channel(sink)
        os.set_blocking(stdout, sink != "nonblocking")
    with started(*calm, "--max", "20M", stdin=stdin, stdout=stdout) as process:
        os.close(stdin)
        os.close(stdout)
        with open(result, "rb") as stream:
            copied = stream.read()
            assert process.wait(PATIENCE) == 0
            assert copied + stream.read() == DATA


def test_an_empty_input_ends_even_while_the_work_is_stopped(tmp_path):
    result = throttle(*level_file(tmp_path, 500), "--stop-at", "200", input=b"")
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


def test_it_goes_on_from_the_inputs_offset(calm, data_file):
    with data_file.open("rb", buffering=0) as stdin:
        stdin.seek(1000)
        assert throttle(*calm, stdin=stdin).stdout == DATA[1000:]


@pytest.mark.parametrize("copies", [1, 40])
def test_a_later_write_to_the_input_changes_nothing_in_the_pipe(calm, data_file, copies):
    data = DATA * copies
    data_file.write_bytes(data)
    with (
        data_file.open("r+b", buffering=0) as file,
        started(*calm, stdin=file, stdout=PIPE, bufsize=0) as process,
    ):
        copied, deadline = bytearray(), time.monotonic() + PATIENCE
        while process.poll() is None:
            assert time.monotonic() < deadline
            unread = len(data) - len(copied)
            if unread > fcntl.fcntl(process.stdout, fcntl.F_GETPIPE_SZ) * 0.75:
                copied += process.stdout.read(1 << 14)
        os.pwrite(file.fileno(), bytes(len(data)), 0)
        left = process.stdout.read()
        assert (process.returncode, copied + left == data, len(left) > 0) == (0, True, True)


def test_a_slow_flow_keeps_its_small_pipes(calm):
    with (
        open("/dev/zero") as zeros,
        started(*calm, "--max", "30M", stdin=zeros, stdout=PIPE) as process,
    ):
        before = fcntl.fcntl(process.stdout, fcntl.F_GETPIPE_SZ)
        assert len(process.stdout.read(10 << 20)) == 10 << 20
        assert fcntl.fcntl(process.stdout, fcntl.F_GETPIPE_SZ) == before


def test_a_stream_that_fails_is_named(calm, data_file, tmp_path):
    def complaint(**streams):
        result = throttle(*calm, **streams)
        assert result.returncode == 1
        return result.stderr.decode().removeprefix("tidegate: ").strip()

    with open("/dev/full", "wb") as full:
        assert complaint(stdout=full) == "cannot write the output: No space left on device"
    folder = os.open(tmp_path, os.O_RDONLY)
    assert complaint(stdin=folder) == "cannot read the input: Is a directory"
    os.close(folder)
    assert "read the input: Bad file" in complaint(preexec_fn=lambda: os.close(0))
    assert "write the output: Bad file" in complaint(preexec_fn=lambda: os.close(1))
    with data_file.open("rb") as stdin, data_file.open("ab") as stdout:
        assert "the same file" in complaint(stdin=stdin, stdout=stdout)
    assert data_file.read_bytes() == DATA


@pytest.mark.parametrize("level", [0, 500])
@pytest.mark.parametrize(
    ("handling", "code", "complaint"),
    [
        (signal.SIG_DFL, -signal.SIGPIPE, b""),
        (signal.SIG_IGN, 1, b"tidegate: cannot write the output: Broken pipe\n"),
    ],
)
def test_a_reader_that_has_gone_ends_it_as_it_ends_cat(tmp_path, level, handling, code, complaint):
    gone, stdout = os.pipe()
    os.close(gone)
    options = [*level_file(tmp_path, level), "--stop-at", "200"]
    result = throttle(
        *options, stdout=stdout, preexec_fn=lambda: signal.signal(signal.SIGPIPE, handling)
    )
    os.close(stdout)
    assert (result.returncode, result.stderr) == (code, complaint)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_it_and_each_byte_is_copied_or_still_unread(calm, number):
    stdin, end = os.pipe()
    os.write(end, DATA[:60_000])
    os.close(end)
    by_default = {"preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    with started(*calm, "--max", "1K", stdin=stdin, stdout=PIPE, **by_default) as process:
        first = process.stdout.read(1)
        process.send_signal(number)
        assert process.wait(PATIENCE) == -number
        with open(stdin, "rb") as unread:
            assert first + process.stdout.read() + unread.read() == DATA[:60_000]


def test_it_survives_being_stopped_and_continued(calm, data_file, tmp_path):
    with (
        data_file.open("rb") as stdin,
        (tmp_path / "out").open("wb") as stdout,
        started(*calm, "--max", "2M", stdin=stdin, stdout=stdout) as process,
    ):
        while process.poll() is None:
            for number in signal.SIGSTOP, signal.SIGCONT:
                process.send_signal(number)
                time.sleep(0.01)
    assert (process.returncode, (tmp_path / "out").read_bytes()) == (0, DATA)


@pytest.mark.parametrize(
    ("rate", "bytes_a_second"), [("200000", 200_000), ("0.2MB", 200_000), ("200k", 204_800)]
)
def test_an_idle_writer_earns_no_burst(calm, rate, bytes_a_second):
    with started(*calm, "--max", rate, stdin=PIPE, stdout=PIPE) as process:
        time.sleep(0.4)
        began = time.monotonic()
        assert process.communicate(DATA[:60_000])[0] == DATA[:60_000]
        assert bytes_a_second * (time.monotonic() - began + 0.04) >= 60_000


def test_an_idle_reader_earns_no_more_than_the_pipe_holds(calm):
    result, stdout = os.pipe()
    capacity = fcntl.fcntl(stdout, fcntl.F_SETPIPE_SZ, 4096)
    with open("/dev/zero") as zeros, started(*calm, "--max", "200KB", stdin=zeros, stdout=stdout):
        os.close(stdout)
        time.sleep(0.5)
        began = time.monotonic()
        with open(result, "rb") as stream:
            copied = len(stream.read(80_000))
        assert copied == 80_000 <= capacity + 200_000 * (time.monotonic() - began + 0.05)


@contextlib.contextmanager
def terminal(columns=80):
    """Its descriptor, and a call that gives all that it has shown."""
    screen, device = pty.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    os.set_blocking(screen, False)
    seen = bytearray()

    def shown():
        with contextlib.suppress(BlockingIOError):
            seen.extend(os.read(screen, 1 << 16))
        return seen.decode()

    try:
        yield device, shown
    finally:
        os.close(device)
        os.close(screen)


def on_terminal(device, *options):
    streams = {"stdin": PIPE, "stdout": subprocess.DEVNULL, "stderr": device, "bufsize": 0}
    return started(*options, env={**os.environ, "TERM": "xterm"}, **streams)


def test_a_terminal_shows_one_line_that_fits_and_is_erased(calm):
    with terminal(60) as (device, shown), on_terminal(device, *calm, "--max", "50M") as process:
        process.stdin.write(bytes(2048))
        eventually(lambda: "2.0 KiB in " in shown(), shown)
        process.stdin.close()
        assert process.wait(PATIENCE) == 0
        eventually(lambda: shown().endswith("\r\x1b[K"), shown)
        assert "| limit 50.0 MiB/s | file 0" in shown()
        assert "\n" not in shown()
        assert max(len(line.removesuffix("\x1b[K")) for line in shown().split("\r")) < 60


def test_no_line_is_drawn_when_quiet_or_over_a_password_prompt(calm):
    with terminal() as (quiet, quiet_shown), terminal() as (prompt, prompt_shown):
        modes = termios.tcgetattr(prompt)
        hidden = [*modes[:3], modes[3] & ~termios.ECHO, *modes[4:]]
        termios.tcsetattr(prompt, termios.TCSANOW, hidden)
        with on_terminal(quiet, *calm, "-q"), on_terminal(prompt, *calm):
            time.sleep(1.5)
            assert prompt_shown() == ""
            termios.tcsetattr(prompt, termios.TCSANOW, modes)
            eventually(lambda: "full speed" in prompt_shown(), prompt_shown)
            assert quiet_shown() == ""
