import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster import Server, Session, installation
from helpers import config


@pytest.fixture(scope="session")
def installed():
    with installation() as found:
        yield found


@pytest.fixture(scope="session")
def running(installed):
    server = Server(installed, "primary")
    server.create(fsync="off", wal_receiver_status_interval="1s", wal_keep_size="256MB")
    server.write(config())
    try:
        server.start()
        server.sql("CREATE EXTENSION tidegate")
        server.sql("CREATE ROLE plain LOGIN; CREATE ROLE watcher LOGIN IN ROLE pg_monitor")
        server.sql(
            "CREATE ROLE migrator LOGIN; GRANT EXECUTE ON FUNCTION tidegate.pace TO migrator"
        )
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="module")
def standby(request, installed, running):
    standby = Server(installed, f"standby-{request.path.stem}")
    standby.follow(running, "east")
    try:
        standby.start()
        yield standby
    finally:
        standby.stop()


@pytest.fixture
def server(running):
    """With a new monitor `backfill`, and no table in the way."""
    running.configure(config().replace("backfill", "unused"))
    running.configure(config())
    running.sql("SELECT tidegate.resume('backfill')")
    running.sql("DROP SCHEMA public CASCADE")
    running.sql("CREATE SCHEMA public; GRANT ALL ON SCHEMA public TO PUBLIC")
    running.sql("TRUNCATE tidegate.backfills")
    yield running
    assert not re.search("terminated by signal [^9]", running.log())


@pytest.fixture
def sql(server):
    return server.sql


@pytest.fixture
def background(server):
    """Starts a statement in a session of its own. Gives a future with a `session`."""
    sessions = []

    def start(*statement, settings=None):
        sessions.append(Session(server))
        if settings:
            sessions[-1](settings)
        future = pool.submit(sessions[-1], *statement)
        future.session = sessions[-1]
        return future

    with ThreadPoolExecutor(100) as pool:
        yield start
        for session in sessions:
            server.sql("SELECT pg_terminate_backend(%s)", session.pid)
