"""Drives the built programs as a user would."""

import json
import os
import re
import select
import shutil
import signal
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TIDEGATE_BUILD", ROOT / "build" / "test")).resolve()
TIDEGATE = BUILD / "bin" / "tidegate"
PATIENCE = 30

# A background job or nohup starts with these ignored, which the programs under test would inherit.
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def tidegate(*arguments, **options):
    options.setdefault("timeout", PATIENCE)
    command = [TIDEGATE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def samples(text):
    """Prometheus text as {'name{labels}': value}."""
    rows = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    return {series: float(value) for series, value in rows}


def rows(table):
    """Each row as {heading: cell}, cut where the headings start."""
    headings, *lines = table.splitlines()
    starts = [match.start() for match in re.finditer(r"\S+", headings)]
    spans = dict(zip(headings.split(), zip(starts, [*starts[1:], None], strict=True), strict=True))
    return [{key: line[slice(*span)].strip() for key, span in spans.items()} for line in lines]


def promtool(page, arguments=("check", "metrics")):
    """Its exit code and all that it says, by default about a page of metrics."""
    program = shutil.which("promtool") or ROOT / "build" / "promtool" / "promtool"
    command = [program, *arguments]
    result = subprocess.run(command, input=page, capture_output=True, text=True, check=False)
    return result.returncode, result.stdout + result.stderr


def error_code(answer):
    return answer.get("error", {}).get("code")


class Pipe:
    """A running `tidegate pipe`."""

    def __init__(self, config, text, **popen_options):
        self.config = config
        self.popen_options = popen_options
        self.write(text)
        self.start()

    def write(self, text):
        self.config.write_bytes(text if isinstance(text, bytes) else text.encode())

    def start(self):
        command = [TIDEGATE, "pipe", "-c", self.config]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **self.popen_options
        )

    def send(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()
        assert select.select([self.process.stdout], [], [], PATIENCE)[0], "no answer"
        return json.loads(self.process.stdout.readline())

    def call(self, op, **fields):
        return self.send(json.dumps({"op": op, **fields}).encode())

    def reload(self, text):
        self.write(text)
        return self.call("reload")

    def metrics(self):
        return samples(self.call("metrics")["text"])

    def crash_and_restart(self):
        self.process.kill()
        self.process.communicate()
        self.start()

    def stop(self):
        """Ends the input, and returns the exit code."""
        if self.process.returncode is None:
            self.process.communicate(timeout=PATIENCE)
        return self.process.returncode
