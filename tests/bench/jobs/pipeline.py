"""Runs a shell pipeline for as long as a block lasts, and counts its work."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from daemon import eventually
from driver import PATIENCE

# cpulimit needs a few of its periods to find its duty cycle.
SETTLING_SECONDS = 1


def family_of(pid):
    yield pid
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(FileNotFoundError, ProcessLookupError):
            for child in children.read_text().split():
                yield from family_of(int(child))


def descendant_named(name, pid):
    for member in family_of(pid):
        with suppress(FileNotFoundError, ProcessLookupError):
            if Path(f"/proc/{member}/comm").read_text().strip() == name:
                return member
    return None


def kilobytes_read(pid):
    counts = dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
    return int(counts["rchar"]) / 1000


@contextmanager
def pipeline(script, folder, reader=None):
    """The work is what the program named `reader` has read, or else what the pipeline has written.

    The output is thrown away, so that no run waits for a disk.
    """
    job = subprocess.Popen(
        ["bash", "-c", script],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    with job.stdout:
        sink = subprocess.Popen(["cat"], stdin=job.stdout, stdout=subprocess.DEVNULL)
    try:
        time.sleep(SETTLING_SECONDS)
        counted = eventually(lambda: descendant_named(reader, job.pid)) if reader else sink.pid
        yield lambda: kilobytes_read(counted)
        assert job.poll() is None, f"the job ended early: {script}"
    finally:
        for number in (signal.SIGTERM, signal.SIGCONT):
            with suppress(ProcessLookupError):
                os.killpg(job.pid, number)
        job.wait(PATIENCE)
        sink.wait(PATIENCE)
