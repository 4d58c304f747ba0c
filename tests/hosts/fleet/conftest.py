import os

import pytest
from cluster import Fleet
from etcd import Etcd
from summary import summarise_runs

# tidegate refuses world-writable files, so the caller's umask must not reach the tests.
os.umask(0o022)


def pytest_terminal_summary(terminalreporter):
    for outcome in ("passed", "failed"):
        for test in terminalreporter.getreports(outcome):
            if reports := dict(getattr(test, "user_properties", ())).get("runs"):
                summarise_runs(reports)


@pytest.fixture(scope="session")
def etcd(tmp_path_factory):
    """Three nodes that the tests share. A test that harms etcd uses `own_fleet`."""
    cluster = Etcd(tmp_path_factory.mktemp("etcd"))
    yield cluster
    cluster.close()


@pytest.fixture
def fleet(etcd, tmp_path):
    """A fleet with no members yet. Each that the test does not crash must end cleanly."""
    fleet = Fleet(etcd, tmp_path)
    yield fleet
    assert fleet.close() == []


@pytest.fixture
def own_fleet(tmp_path):
    """own_fleet(size=1, tls=False, flags=()) gives a fleet on an `etcd` of its own."""
    fleets = []

    def start(size=1, **options):
        folder = tmp_path / f"f{len(fleets)}"
        fleets.append(Fleet(Etcd(folder / "etcd", size, **options), folder))
        return fleets[-1]

    yield start
    try:
        for each in fleets:
            each.etcd.thaw()
        assert [log for each in fleets for log in each.close()] == []
    finally:
        for each in fleets:
            each.etcd.close()
