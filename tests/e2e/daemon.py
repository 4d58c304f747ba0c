"""Starts a real `tidegate serve`, talks to it, and stops it."""

import http.client
import json
import signal
import socket
import subprocess
import time

from driver import PATIENCE, TIDEGATE, samples, tidegate

TOKEN = "0123456789abcdef-token"
# The keys of `serve` that open a free port on loopback.
TCP = 'listen = "127.0.0.1:0"; token_file = "token";'


def eventually(look):
    """Calls `look` until it gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, f"still {found!r} after {PATIENCE} s"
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

    def start(self):
        with self.log_file.open("wb") as log:
            command = [TIDEGATE, "serve", "-c", self.config]
            self.process = subprocess.Popen(command, stderr=log, **self.popen_options)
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
