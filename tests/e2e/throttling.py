"""Runs `tidegate throttle`, and watches what comes out of it."""

import contextlib
import os
import subprocess
import threading
import time

from daemon import eventually, replace, text_of
from driver import PATIENCE, TIDEGATE


def level_file(folder, level=0):
    """The options of a source that reads the file `level`, where 100 is busy."""
    replace(folder / "level", level)
    return ["--file", folder / "level", "--busy", "100"]


def throttle(*options, **streams):
    if "stdin" not in streams:
        streams.setdefault("input", b"data")
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    return subprocess.run([TIDEGATE, "throttle", *options], timeout=PATIENCE, **streams)


@contextlib.contextmanager
def started(*options, **streams):
    with subprocess.Popen([TIDEGATE, "throttle", *options], **streams) as process:
        try:
            yield process
        finally:
            process.kill()


class Flow:
    """Counts the bytes that a throttle lets through."""

    def __init__(self, process, log_file):
        self.process, self.log_file, self.bytes = process, log_file, 0
        self.reader = threading.Thread(target=self.read)
        self.reader.start()

    def read(self):
        while got := os.read(self.process.stdout.fileno(), 1 << 16):
            self.bytes += len(got)

    def rate(self, seconds=0.3):
        began, before = time.monotonic(), self.bytes
        time.sleep(seconds)
        return (self.bytes - before) / (time.monotonic() - began)

    def await_rate(self, least, most):
        eventually(lambda: least <= self.rate() <= most, lambda: f"{self.rate()}: {self.log()}")

    def log(self):
        return text_of(self.log_file)


@contextlib.contextmanager
def flowing(folder, *options):
    """A throttle with endless input."""
    log_file = folder / "throttle.log"
    with (
        open("/dev/zero") as zeros,
        log_file.open("w") as log,
        started(*options, stdin=zeros, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        flow = Flow(process, log_file)
        try:
            yield flow
        finally:
            process.kill()
            flow.reader.join()
