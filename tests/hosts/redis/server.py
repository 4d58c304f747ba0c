"""Starts a real Redis or Valkey with the module, on loopback and never as root."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import redis
from daemon import eventually, replace, text_of
from driver import BUILD, PATIENCE

NOBODY = 65534
AS_USER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def install(folder):
    """Copies the module and the servers to where an unprivileged user can read them."""
    folder.chmod(0o755)
    shutil.copytree(BUILD / "lib", folder / "lib", symlinks=True)
    # The program chooses what to be by its name.
    (folder / "redis").symlink_to(shutil.which("redis-check-rdb"))
    if valkey := os.environ.get("VALKEY_PREFIX"):
        shutil.copytree(valkey, folder / "conda", symlinks=True)
        (folder / "valkey").symlink_to("conda/bin/valkey-server")
    return folder


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def fields(reply):
    """A RESP2 map as a dict."""
    return dict(zip(reply[::2], reply[1::2], strict=True))


class Server:
    """With no `text` for tidegate's file, the module is not loaded."""

    def __init__(self, program, folder, text, *options):
        self.folder = Path(folder)
        self.folder.chmod(0o755)
        if AS_USER:
            os.chown(folder, NOBODY, NOBODY)
        self.port = free_port()
        self.config = self.folder / "tidegate.conf"
        self.module = program.parent / "lib/tidegate_redis.so"
        self.command = [program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.command += ["--enable-debug-command", "yes", "--enable-module-command", "yes"]
        self.command += ["--repl-diskless-sync-delay", "0", "--logfile", "log", *map(str, options)]
        if text is not None:
            replace(self.config, text)
            self.command += ["--loadmodule", self.module, self.config]
        self.client = self.connect()

    def start(self):
        self.client.connection_pool.disconnect()
        # Python ignores SIGXFSZ. So must the server, for a limit on files to act as a full disk.
        self.process = subprocess.Popen(
            self.command, cwd=self.folder, start_new_session=True, restore_signals=False, **AS_USER
        )
        eventually(self.answers, self.log)
        return self

    def answers(self):
        assert self.process.poll() is None, self.log()
        try:
            return self("PING")
        except redis.ConnectionError:
            return False

    def connect(self, **options):
        client = redis.Redis(
            "127.0.0.1",
            self.port,
            socket_timeout=PATIENCE,
            decode_responses=True,
            encoding_errors="surrogateescape",
            **options,
        )
        client.response_callbacks = {"INFO": client.response_callbacks["INFO"]}
        return client

    def __call__(self, *words):
        return self.client.execute_command(*words)

    def log(self):
        return text_of(self.folder / "log")

    def info(self, field, section="tidegate"):
        return self("INFO", section)[f"tidegate_{field}" if section == "tidegate" else field]

    def status(self):
        return fields(self("TIDEGATE", "STATUS"))

    def job(self, number):
        return fields(self("TIDEGATE", "JOBS", number))

    def reload(self, text):
        replace(self.config, text)
        return fields(self("TIDEGATE", "RELOAD"))

    def limit_files(self, size):
        command = ["prlimit", "--pid", str(self.process.pid), f"--fsize={size}:"]
        subprocess.run(command, check=True, **AS_USER)

    def stop(self):
        """Ends its forked children too. Returns whether it was still running."""
        was_running = self.process.poll() is None
        if was_running:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        return was_running


class Sentinel(Server):
    def __init__(self, primary):
        program = primary.command[0]
        super().__init__(program, tempfile.mkdtemp(dir=program.parent), None)
        own_file = self.folder / "sentinel.conf"
        own_file.write_text(
            f"bind 127.0.0.1\nport {self.port}\nlogfile log\n"
            f"sentinel monitor main 127.0.0.1 {primary.port} 1\n"
        )
        own_file.chmod(0o666)
        self.command = [program, own_file, "--sentinel"]
