"""Starts a real `tidegate serve`, talks to it, and stops it."""

import http.client
import json
import signal
import socket
import subprocess
import time
from pathlib import Path

from driver import PATIENCE, TIDEGATE, samples, tidegate

TOKEN = "0123456789abcdef-token"
# The keys of `serve` that open a free port on loopback.
TCP = 'listen = "127.0.0.1:0"; token_file = "token";'
CLASSIC = 'plugin = "classic";'
STEPS = "limit = 1000; min_limit = 100; max_limit = 2000; ramp_up = 500; ramp_down = 500;"
AWKWARD = 'a "b" \\ $(touch made) {limit} %s\nerror: forged\x1b[2J é'
# Notes its child's id in the file `hung`, and never ends.
HANG = ("sh", "-c", "sleep 120 & echo $! >> hung; wait")


def paced(job="", keys="", group="", top=""):
    """A file with the enabled monitor `m`. `job` is its part of the `serve` group."""
    if "plugin" not in top:
        top += CLASSIC
    return (
        f"{top}\nmonitors = {{ m = {{ enabled = true; {STEPS} {keys} }}; }};\n"
        f'serve = {{ {group} monitors = {{ m = {{ interval = "20ms"; {job} }}; }}; }};\n'
    )


def source(keys, role="signal"):
    """A source that a loaded machine does not time out."""
    return f'{role} = {{ timeout = "{PATIENCE}s"; {keys} }};'


def words(*command):
    return f"command = {json.dumps(command, ensure_ascii=False)};"


def is_running(pid):
    """False for a zombie too."""
    try:
        return Path(f"/proc/{int(pid)}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def text_of(path):
    return path.read_text() if path.exists() else ""


def eventually(look, explain=lambda: "it never happened"):
    """Calls `look` until it gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.005)
    return found


def replace(path, text, mode=0o644):
    """Writes a file so that a reader never sees part of it."""
    draft = path.with_name(path.name + ".draft")
    draft.write_bytes(text if isinstance(text, bytes) else str(text).encode())
    draft.chmod(mode)
    draft.rename(path)


class Daemon:
    """A running `tidegate serve`. Its file, socket, token and log are in `folder`."""

    def __init__(self, config, text, **popen_options):
        self.config = config
        self.folder = config.parent
        self.socket = config.with_name(config.name + ".sock")
        self.log_file = config.with_suffix(".log")
        self.popen_options = popen_options
        if not (self.folder / "token").exists():
            replace(self.folder / "token", TOKEN + "\n", 0o600)
        self.write(text)
        self.start()

    def write(self, text):
        replace(self.config, text)

    def open_log(self):
        return self.log_file.open("wb")

    def command_line(self):
        return [TIDEGATE, "serve", "-c", self.config]

    def start(self):
        with self.open_log() as log:
            self.process = subprocess.Popen(self.command_line(), stderr=log, **self.popen_options)
        try:
            eventually(lambda: "listening on" in self.log() or self.process.poll() is not None)
            assert self.process.poll() is None, self.log()
            self.address = self.call("status")["listen"]
        except BaseException:
            self.crash()
            raise

    def log(self):
        return self.log_file.read_text()

    def connect(self, tcp=False):
        """A bare connection, to the Unix socket unless `tcp` is set."""
        if tcp:
            host, port = self.address.rsplit(":", 1)
            return socket.create_connection((host, int(port)), PATIENCE)
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(PATIENCE)
        connection.connect(str(self.socket))
        return connection

    def http(self, method, path, body=None, headers=None, tcp=False):
        """Returns the response, with its whole body in `text`."""
        client = http.client.HTTPConnection("localhost")
        with self.connect(tcp) as client.sock:
            client.request(method, path, body, headers or {})
            response = client.getresponse()
            response.text = response.read().decode()
        return response

    def call(self, op, **fields):
        return json.loads(self.http("POST", f"/v1/{op}", json.dumps(fields)).text)

    def monitor(self, name="m"):
        return self.call("status", name=name)["monitors"][name]

    def await_monitor(self, name="m", **wanted):
        """Returns the monitor's status once it has these values."""
        seen = []

        def look():
            seen[:] = [self.monitor(name)]
            return wanted.items() <= seen[0].items()

        eventually(look, lambda: f"wanted {wanted}, saw {seen[0]}")
        return seen[0]

    def ticks(self, name="m"):
        series = f'tidegate_monitor_ticks_total{{monitor="{name}"'
        return sum(count for key, count in self.metrics().items() if key.startswith(series))

    def await_ticks(self, count=3, name="m"):
        wanted = self.ticks(name) + count
        eventually(lambda: self.ticks(name) >= wanted)

    def reload(self, text):
        self.write(text)
        return self.call("reload")

    def metrics(self):
        return samples(self.http("GET", "/metrics").text)

    def command(self, *arguments):
        """Runs a client command, such as `status`, against it."""
        return tidegate(*arguments, "-c", self.config)

    def crash(self):
        self.process.kill()
        self.process.wait()

    def crash_and_restart(self):
        self.crash()
        self.start()

    def stop(self, how=signal.SIGTERM):
        """Returns the exit code."""
        self.process.send_signal(how)
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.crash()
