import os

import pytest
from daemon import Daemon
from driver import BUILD, Pipe
from installed import run
from jobs import WAYS, Jobs, public_programs
from sources import website

# tidegate refuses world-writable files, so the caller's umask must not reach the tests.
os.umask(0o022)


@pytest.fixture
def pipe(tmp_path):
    """pipe(text) starts `tidegate pipe` on that configuration. Each must end cleanly."""
    started = []

    def start(text):
        started.append(Pipe(tmp_path / f"tidegate{len(started) or ''}.conf", text))
        return started[-1]

    yield start
    assert [each.stop() for each in started] == [0] * len(started)


@pytest.fixture
def serve(tmp_path):
    """serve(text) starts `tidegate serve` on that configuration. Each must end cleanly."""
    started = []

    def start(text, **popen_options):
        config = tmp_path / f"serve{len(started) or ''}.conf"
        started.append(Daemon(config, text, **popen_options))
        return started[-1]

    yield start
    assert [each.log() for each in started if each.stop()] == []


@pytest.fixture
def site():
    with website() as server:
        yield server


@pytest.fixture(scope="session")
def programs():
    with public_programs() as folder:
        yield folder


@pytest.fixture(params=WAYS)
def jobs(request, site, programs):
    """Starts `tidegate run`, once for each way to hold a job and each kind of user."""
    runner = Jobs(request.param, site, programs)
    yield runner
    runner.close()


@pytest.fixture(scope="session")
def old_prefix(tmp_path_factory):
    return tmp_path_factory.mktemp("installed") / "prefix"


@pytest.fixture(scope="session")
def prefix(old_prefix, tmp_path_factory):
    """The build, installed and then moved."""
    run("cmake", "--install", BUILD, "--prefix", old_prefix)
    return old_prefix.rename(tmp_path_factory.mktemp("moved") / "tidegate")
