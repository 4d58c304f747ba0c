import contextlib
import functools
import tempfile
from pathlib import Path

import pytest
from cluster import Cluster
from helpers import conf
from server import Server, install

PROGRAMS = ["redis", "valkey"]


@pytest.fixture(scope="session")
def prefix():
    with tempfile.TemporaryDirectory(prefix="tidegate-redis-") as folder:
        yield install(Path(folder))


@contextlib.contextmanager
def starting(program):
    """Starts servers, and fails if one has died by the end."""
    servers = []

    def start_one(text=None, *options):
        folder = tempfile.mkdtemp(dir=program.parent)
        servers.append(Server(program, folder, text or conf(), *options))
        return servers[-1].start()

    try:
        yield start_one
    finally:
        assert [server.log() for server in servers if not server.stop()] == []


@pytest.fixture(params=PROGRAMS)
def start(request, prefix):
    with starting(prefix / request.param) as start_one:
        yield start_one


@pytest.fixture(scope="session")
def cluster_of(prefix):
    """One for each program, since a cluster takes seconds to form."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda name: Cluster(stack.enter_context(starting(prefix / name))))


@pytest.fixture(params=PROGRAMS)
def cluster(request, cluster_of):
    shared = cluster_of(request.param)
    shared.empty()
    return shared
