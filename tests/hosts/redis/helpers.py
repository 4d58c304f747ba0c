"""Steps that several tests share."""

import contextlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
from daemon import eventually
from server import fields


def conf(plugin="adaptive", gate="", monitor="", top=""):
    return f"""plugin = "{plugin}"; {top}
monitors = {{ delete = {{ enabled = true; min_limit = 50000; max_limit = 500000; {monitor} }}; }};
gates = {{ failover = {{ kind = "cutover"; unit = "bytes"; allowed_lag = 100000; {gate} }}; }};
redis = {{ interval = "10ms"; failover_pause = "30s"; }};
"""


def refused(words):
    return pytest.raises(redis.ResponseError, match=words)


def await_job(server, number, state="done"):
    eventually(lambda: server.job(number)["state"] == state, lambda: server.job(number))
    return server.job(number)


def slow_job(server, keys=100000):
    """A job that is under way, and far from its end until RESUME."""
    server("DEBUG", "POPULATE", keys, "old")
    server("TIDEGATE", "LIMIT", 500)
    number = server("TIDEGATE", "DELETE", "old:*")
    eventually(lambda: server.job(number)["deleted"])
    return number


def await_ticks(server, count=5):
    def ticks():
        lines = server("TIDEGATE", "METRICS").splitlines()
        name = "tidegate_monitor_ticks_total"
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))

    goal = ticks() + count
    eventually(lambda: ticks() >= goal)


def add_replica(start, primary):
    replica = start(None, "--replicaof", "127.0.0.1", primary.port)
    eventually(lambda: replica.info("master_link_status", "replication") == "up")
    eventually(lambda: primary.info("slave0", "replication")["state"] == "online")
    return replica


def await_agreement(first, second):
    eventually(lambda: first("DEBUG", "DIGEST") == second("DEBUG", "DIGEST"))


def await_failover(server, state, why=""):
    def look():
        return fields(server.status()["failover"])

    eventually(lambda: look()["state"] == state and why in look()["why"], look)
    return look()


@contextlib.contextmanager
def frozen(server):
    os.kill(server.process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(server.process.pid, signal.SIGCONT)


@contextlib.contextmanager
def writing(server, until_demoted=False):
    """Counts up in a key meanwhile, and fails if a request does. Gives the replies."""
    counts, going = [], True

    def write():
        client = server.connect()
        with contextlib.suppress(*([redis.ReadOnlyError] if until_demoted else [])):
            while going:
                counts.append(client.execute_command("INCR", "count"))

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            eventually(lambda: counts)
            yield counts
        finally:
            going = False
        writer.result()
    assert counts == list(range(1, len(counts) + 1))
