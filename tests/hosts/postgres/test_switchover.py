"""The example of a switchover, run as it is shipped."""

import contextlib
import os
import shutil
import signal

import pytest
from cluster import Server, Session
from daemon import eventually, text_of
from driver import BUILD, PATIENCE, ROOT
from helpers import frozen

EXAMPLE = ROOT / "examples" / "postgres-switchover"


@pytest.fixture(scope="module")
def programs(installed):
    """A copy of `tidegate` that the server's user can run."""
    prefix = installed[0] / "prefix"
    shutil.copytree(BUILD / "lib", prefix / "lib", symlinks=True)
    shutil.copytree(BUILD / "bin", prefix / "bin")
    return prefix


class Pair:
    def __init__(self, installed, name, prefix):
        self.primary = Server(installed, f"{name}-primary")
        self.standby = Server(installed, f"{name}-standby")
        self.prefix = prefix
        self.log = self.primary.folder / "switchover.log"
        self.script = None

    def start(self):
        primary, standby = self.primary, self.standby
        primary.create(fsync="off", autovacuum="off", unix_socket_directories=primary.folder)
        primary.set(shared_preload_libraries="")
        primary.start()
        standby.follow(primary, "standby")
        standby.start()
        primary.sql("CREATE TABLE written AS SELECT 1 n")
        eventually(lambda: standby.sql("SELECT to_regclass('written')"))

    def switch(self, *environment):
        folder = self.primary.folder
        shipped = (ROOT / "conf" / "cutover.conf").read_text()
        (folder / "cutover.conf").write_text(shipped.replace('settle = "10s"', 'settle = "0s"'))
        for script in EXAMPLE.iterdir():
            shutil.copy(script, folder)
        with self.log.open("w") as log:
            self.script = self.primary.spawn(
                "/usr/bin/env",
                f"PATH={self.prefix}/bin:{self.primary.programs}:/usr/bin:/bin",
                f"LD_LIBRARY_PATH={self.prefix}/lib",
                f"PRIMARY=host={folder}",
                f"STANDBY=host={self.standby.folder}",
                f"PRIMARY_DATA={self.primary.data}",
                *environment,
                "./switchover.sh",
                stdout=log,
            )

    def await_shutdown(self):
        eventually(lambda: "fast shutdown request" in self.primary.log(), self.log.read_text)

    def end(self):
        """The script's exit code and its last line."""

        def has_ended():
            # Until it is reaped, pg_ctl takes the old server for one that runs.
            self.primary.process.poll()
            return self.script.poll() is not None

        eventually(has_ended, self.log.read_text)
        return self.script.returncode, self.log.read_text().splitlines()[-1]

    def stop(self):
        if self.script:
            self.script.kill()
            self.script.wait(PATIENCE)
        self.standby.stop()
        self.primary.stop()
        if text_of(self.primary.data / "postmaster.pid"):
            self.primary.run("pg_ctl", "stop", "-D", self.primary.data, "-m", "immediate")


@pytest.fixture
def pair(installed, programs, tmp_path):
    pair = Pair(installed, tmp_path.name[-12:], programs)
    try:
        pair.start()
        yield pair
    finally:
        pair.stop()


def standing(server):
    """Whether it takes writes, and the rows that it has."""
    return Session(server)("SELECT NOT pg_is_in_recovery(), count(*) FROM written")


def fork_history(standby):
    """Leaves it a standby on another timeline, far past the primary's position."""
    standby.sql("SELECT pg_promote()")
    standby.sql("CREATE TABLE elsewhere AS SELECT generate_series(1, 30000)")
    standby.stop()
    (standby.data / "standby.signal").touch()
    standby.start()


def test_it_promotes_a_standby_that_has_every_write(pair):
    pair.primary.sql("INSERT INTO written SELECT generate_series(2, 1000)")
    pair.switch()
    assert pair.end()[0] == 0, pair.log.read_text()
    assert (standing(pair.standby), pair.primary.process.poll()) == ((True, 1000), 0)


def test_a_shutdown_that_outlasts_pg_ctl_is_waited_for(pair):
    with frozen(pair.primary, "checkpointer"):
        pair.switch("PGCTLTIMEOUT=1")
        eventually(lambda: "does not shut down" in pair.log.read_text(), pair.log.read_text)
        assert standing(pair.standby) == (False, 1)
    assert pair.end()[0] == 0, pair.log.read_text()
    assert standing(pair.standby) == (True, 1)


def test_a_shutdown_with_no_checkpoint_promotes_nothing(pair):
    pair.standby.sql("SELECT pg_wal_replay_pause()")
    eventually(lambda: pair.standby.sql("SELECT pg_get_wal_replay_pause_state()") == "paused")
    pair.primary.sql("INSERT INTO written VALUES (2)")
    with contextlib.suppress(ProcessLookupError), frozen(pair.primary, "checkpointer") as pid:
        pair.switch()
        pair.await_shutdown()
        os.kill(pid, signal.SIGKILL)
    assert pair.end() == (1, "not switched: the primary did not shut down cleanly")
    assert (standing(pair.primary), standing(pair.standby)) == ((True, 2), (False, 1))


def test_a_standby_on_another_timeline_costs_no_outage(pair):
    fork_history(pair.standby)
    pair.switch()
    assert pair.end() == (1, "not switched: the standby is not streaming the primary's timeline")
    assert pair.primary.sql("SELECT count(*) FROM written") == 1


def test_a_standby_that_leaves_the_timeline_meanwhile_is_not_promoted(pair):
    with frozen(pair.primary, "checkpointer"):
        pair.switch()
        pair.await_shutdown()
        fork_history(pair.standby)
    assert pair.end() == (1, "not switched: the standby has another history")
    assert (standing(pair.primary), standing(pair.standby)) == ((True, 1), (False, 1))
