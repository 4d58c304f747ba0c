"""The module under a real CPU quota. Making the cgroup takes root."""

import contextlib
import statistics
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import PROGRAMS, starting
from daemon import eventually
from helpers import await_ticks
from quota import cpu_quota
from server import fields

# Small enough that the server gets all of it on a crowded machine.
CORES = 0.1
FLOOR = 100
# No latency reaches this `busy`, so only the quota can lower the limit.
CONF = f"""
monitors = {{
  delete = {{ enabled = true; busy = 1e6; limit = 1000; min_limit = {FLOOR}; max_limit = 2000; }};
}};
redis = {{ interval = "100ms"; }};
"""
TICKS = 10


@contextlib.contextmanager
def spinning(server):
    """Keeps the server busy with short scripts."""
    done = threading.Event()

    def spin():
        with contextlib.closing(server.connect()) as client:
            while not done.is_set():
                client.execute_command("EVAL", "for i = 1, 300000 do end", 0)

    with ThreadPoolExecutor() as pool:
        spinner = pool.submit(spin)
        try:
            yield
        finally:
            done.set()
        spinner.result()


def coming_use(server):
    """The median `quota_use` of the next few ticks."""
    await_ticks(server, TICKS + 1)
    ticks = sorted(map(fields, server("TIDEGATE", "HISTORY")), key=lambda tick: tick["now"])
    return statistics.median(float(tick["quota_use"]) for tick in ticks[-TICKS:])


def monitor(server):
    return fields(fields(server.status()["monitors"])["delete"])


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_foreground_that_fills_the_quota_holds_the_job_at_the_floor(prefix, program):
    with cpu_quota(CORES) as quota, starting(prefix / program) as start:
        server = start(CONF)
        server("DEBUG", "POPULATE", 200000, "old")
        quota.add(server.process.pid)
        job = server("TIDEGATE", "DELETE", "old:*")
        eventually(lambda: "quota_use" in str(server("TIDEGATE", "HISTORY")))

        def is_held():
            status = monitor(server)
            return status["limit"] == FLOOR and "within the server's CPU quota" in status["why"]

        with spinning(server):
            eventually(is_held, lambda: monitor(server))
            assert 0.8 < coming_use(server) < 1.2

        assert 0 < coming_use(server) < 0.8
        eventually(lambda: monitor(server)["limit"] > 2 * FLOOR, lambda: monitor(server))
        assert server.job(job)["state"] == "running"
