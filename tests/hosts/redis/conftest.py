import tempfile
from pathlib import Path

import pytest
from server import Server, install
from stories import conf


@pytest.fixture(scope="session")
def prefix():
    with tempfile.TemporaryDirectory(prefix="tidegate-redis-") as folder:
        yield install(Path(folder))


@pytest.fixture(params=["redis", "valkey"])
def start(request, prefix):
    """Starts servers, and fails the test if one has died by its end."""
    servers = []

    def start_one(text=None, *options):
        folder = tempfile.mkdtemp(dir=prefix)
        servers.append(Server(prefix / request.param, folder, text or conf(), *options))
        return servers[-1].start()

    yield start_one
    assert [server.log() for server in servers if not server.stop()] == []
