"""The complete host in examples/embed, built from a moved prefix."""

import contextlib
import json
import signal
import socket
import subprocess

import pytest
from daemon import eventually, replace
from driver import PATIENCE, ROOT, samples, tidegate
from installed import cmake_build, example

ROWS = 20_000_000


@pytest.fixture(scope="module")
def program(prefix, tmp_path_factory):
    return (
        cmake_build(prefix, example(prefix, "embed"), tmp_path_factory.mktemp("embed")) / "server"
    )


def fixed_at(limit):
    bounds = f"limit = {limit}; min_limit = {limit}; max_limit = {limit}; busy = 1000;"
    return f"""plugin = "adaptive"; server = {{ interval = "10ms"; }};
        monitors = {{ backfill = {{ enabled = true; {bounds} }}; }};"""


class Server:
    def __init__(self, process, folder):
        self.process, self.folder = process, folder

    def command(self, *words):
        return tidegate(*words, "-s", self.folder / "admin.sock")

    def send(self, name, text):
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(PATIENCE)
            with contextlib.chdir(self.folder):  # a socket's path must be short
                client.connect(name)
            client.sendall(text.encode())
            client.shutdown(socket.SHUT_WR)
            return client.makefile(newline="").read()

    def request(self, op, **members):
        body = json.dumps(members)
        head = f"POST /v1/{op} HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n"
        return json.loads(self.send("admin.sock", head + body).partition("\r\n\r\n")[2])

    def status(self):
        return self.request("status")["monitors"]["backfill"]

    def filled(self):
        return samples(self.request("metrics")["text"])["tidegate_server_rows_total"]

    def ticks(self):
        entries = self.request("history", name="backfill")["entries"]
        return [entry for entry in entries if entry["event"] == "tick"]

    def await_ticks(self, count):
        seen = set()
        last = max((tick["now"] for tick in self.ticks()), default=0)

        def has_ticked():
            seen.update(tick["now"] for tick in self.ticks() if tick["now"] > last)
            return len(seen) >= count

        eventually(has_ticked)


@contextlib.contextmanager
def serving(program, folder, text):
    replace(folder / "server.conf", text)
    with subprocess.Popen([program], cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("listening" in line for line in process.stderr)
            yield Server(process, folder)
            process.terminate()
            assert process.wait(PATIENCE) == 0
            assert not list(folder.glob("*.sock"))
        finally:
            process.kill()


def test_the_adapter_is_under_250_lines():
    files = [
        ROOT / "examples/embed" / f"{job}.{end}" for job in ("adapter", "admin") for end in "ch"
    ]
    assert sum(len(file.read_text().splitlines()) for file in files) < 250
    for other in set((ROOT / "examples/embed").glob("*.[ch]")) - set(files):
        assert "tidegate_" not in other.read_text()


def test_its_own_file_paces_the_job_by_the_clients_waits(program, prefix, tmp_path):
    with serving(program, tmp_path, example(prefix, "embed/server.conf").read_text()) as server:
        eventually(server.ticks)
        answers = server.send("data.sock", f"91\n19999999\n{ROWS}\nseven\n").splitlines()
        assert answers == ["7", "19999999", *[f"error: give a number from 2 to {ROWS - 1}"] * 2]
        eventually(lambda: any(tick.get("demand") for tick in server.ticks()))
        eventually(lambda: any(tick.get("used") for tick in server.ticks()))
        assert "backfill" in server.command("status").stdout


def test_an_overlong_line_gets_one_error_and_its_tail_is_no_request(program, tmp_path):
    with serving(program, tmp_path, fixed_at(700)) as server:
        answers = server.send("data.sock", "0" * 61 + "1591\n" + "1" * 5000 + "\n91").splitlines()
        assert answers == [*[f"error: give a number from 2 to {ROWS - 1}"] * 2, "7"]


def test_a_pause_stops_the_job_through_a_reload_until_a_resume(program, tmp_path):
    with serving(program, tmp_path, fixed_at(700)) as server:
        eventually(server.filled)
        assert server.command("pause", "backfill", "--reason", "peak").returncode == 0

        def is_still():
            """A batch that began before the pause may yet be reported."""
            filled = server.filled()
            server.await_ticks(10)
            return server.filled() == filled == ROWS - server.status()["forecast"]["remaining"]

        eventually(is_still)
        filled = server.filled()
        replace(tmp_path / "server.conf", fixed_at(900))
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: server.status()["max_limit"] == 900)
        server.await_ticks(10)
        assert (server.status()["reason"], server.filled()) == ("peak", filled)

        assert server.command("resume", "backfill").returncode == 0
        eventually(lambda: server.filled() > filled)
        assert server.status()["limit"] == 900


def test_a_broken_file_leaves_clients_served_and_the_job_waiting(program, tmp_path):
    with serving(program, tmp_path, 'server = { interval = "1ms"; };') as server:
        assert server.send("data.sock", "49\n") == "7\n"
        assert "interval" in server.request("status")["reload_error"]
        assert server.filled() == 0
        replace(tmp_path / "server.conf", fixed_at(700))
        assert server.command("reload").returncode == 0
        eventually(server.filled)


def test_bad_requests_and_a_second_server_are_refused(program, tmp_path):
    with serving(program, tmp_path, fixed_at(700)) as server:
        too_long = "POST /v1/status HTTP/1.1\r\nContent-Length: 9000\r\n\r\n"
        for text in ("", "GET / HTTP/1.1\r\n\r\n", too_long):
            assert server.send("admin.sock", text).startswith("HTTP/1.0 400 ")
        assert server.request("paws")["error"]["code"] == "bad_request"
        second = subprocess.run(
            [program], cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE, check=False
        )
        assert (second.returncode, "another server" in second.stderr) == (1, True)
        assert server.status()["limit"] == 700
