"""The git example, built from a moved prefix and killed as it works.

TIDEGATE_KILLS sets how many random kills there are.
"""

import collections
import contextlib
import itertools
import json
import os
import random
import shutil
import signal
import sqlite3
import statistics
import subprocess
import time

import pytest
from driver import PATIENCE, ROOT, rows, tidegate
from installed import cmake_build, example
from kvlog import Logs, build_kvlog

KILLS = int(os.environ.get("TIDEGATE_KILLS", "8"))
FILES = {
    "a.log": "k=1\nkk=2\nno key\nk=3=4\n\nno key\nkk=5",
    "b.log": "k=1\n",
    "notes": "k=1\nk=2\n",
}


@pytest.fixture(scope="module")
def program(prefix, tmp_path_factory):
    halting = [ROOT / "tests/e2e/halt.c", "-rdynamic"]
    return build_kvlog(prefix, tmp_path_factory.mktemp("kvlog"), *halting)


@pytest.fixture
def logs(program, tmp_path):
    return Logs(program, tmp_path, FILES)


def halts(process):
    """Waits until it halts or ends."""
    return os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code == (
        os.CLD_STOPPED
    )


def ops(logs, *arguments):
    return tidegate("ops", *arguments, "-c", logs.config)


def record(logs, run_id):
    return json.loads(ops(logs, "show", "compaction", run_id, "--json").stdout)


def stored_state(logs, run_id):
    """What a kill left on disk. It is read from a copy, so that the restart recovers by itself."""
    copy = shutil.copytree(logs.folder / "state", logs.folder / "copy")
    with contextlib.closing(sqlite3.connect(copy / "tidegate.db")) as store:
        found = store.execute("SELECT state FROM runs WHERE id = ?", [run_id]).fetchone()
    shutil.rmtree(copy)
    return found[0] if found else "absent"


class Audit:
    """Restarts after each kill, and holds the record against git's history."""

    def __init__(self, logs):
        self.logs = logs
        self.paths = collections.Counter()
        self.published = []
        self.commits = []

    def restart(self, run_id):
        logs = self.logs
        path = [stored_state(logs, run_id)]
        logs.compact(run_id)
        run = record(logs, run_id)
        if run["unresolved"]:
            assert run["nonce"] not in [nonce for _, nonce in logs.history().values()]
            path.append("unresolved")
        self.commits.append(logs.append("a.log", "k=0\n"))
        if run["unresolved"]:
            logs.compact(run_id)
            run = record(logs, run_id)
        if run["state"] == "succeeded":
            self.published.append((run["head"], run["nonce"]))
        history = logs.history()
        assert sorted(each for each in history.values() if each[1]) == sorted(self.published)
        assert history.keys() >= set(self.commits)
        self.paths[" ".join([*path, run["state"]])] += 1


PATHS = {
    "absent succeeded",
    "accepted interrupted",
    "running interrupted",
    "publishing unresolved failed",
    "publishing succeeded",
    "succeeded succeeded",
}


def test_it_builds_with_cmake_and_compacts_once_for_each_id(prefix, tmp_path):
    source = example(prefix, "git-maintenance")
    logs = Logs(cmake_build(prefix, source, tmp_path / "build") / "kvlog", tmp_path, FILES)
    shutil.copyfile(source / "kvlog.conf", logs.config)
    logs.append("a.log", "j=6\n")
    first = logs.compact("one")
    assert first.startswith("succeeded: its commit was made (1 optimized, ")
    assert logs.git("show", "main:a.log") == "no key\nk=3=4\n\nno key\nkk=5\nj=6"
    assert logs.git("diff", "--name-only", "main^", "main") == "a.log"
    head = logs.append("a.log", "j=7\n")
    assert logs.compact("one") == first
    assert logs.git("rev-parse", "main") == head
    logs.git("fsck", "--strict")


def test_a_kill_before_any_sync_or_step_of_the_swap_leaves_a_true_record(logs):
    audit = Audit(logs)
    assert logs.compact("first").startswith("succeeded")
    audit.restart("first")
    for step in map(str, itertools.count(1)):
        with logs.compacting(step, HALT_IN="fdatasync linkat renameat", HALT_AT=step) as process:
            halted = halts(process)
        audit.restart(step)
        if not halted:
            break
    assert audit.paths.keys() == PATHS


@contextlib.contextmanager
def from_its_first_sync(logs, run_id):
    """Starting up takes longer than the run, and a kill there shows little."""
    with logs.compacting(run_id, HALT_IN="fdatasync", HALT_AT="1") as process:
        assert halts(process)
        process.send_signal(signal.SIGCONT)
        yield process


def test_random_kills_beside_a_writer_lose_nothing_and_publish_nothing_twice(logs):
    audit = Audit(logs)
    moments = random.Random(6)
    with logs.writing("b.log", pause=0.02) as written:
        spans = []
        for whole in "abc":
            with from_its_first_sync(logs, whole) as process:
                began = time.monotonic()
                process.stdout.read()
                spans.append(time.monotonic() - began)
            audit.restart(whole)
        audit.paths.clear()
        for kill in map(str, range(KILLS)):
            with from_its_first_sync(logs, kill):
                time.sleep(moments.uniform(0, statistics.median(spans)))
            audit.restart(kill)
    print(f"{len(written)} commits by the writer; {dict(audit.paths)}")
    assert audit.paths.keys() <= PATHS | {"publishing failed"}
    assert logs.history().keys() >= {commit for _, commit, _ in written}
    latest = dict(line.split("=") for line in logs.git("show", "main:b.log").splitlines())
    assert latest == {"k": "1"} | dict(line.split("=") for line, _, _ in written)
    logs.git("fsck", "--strict")


def test_a_writer_that_ignores_the_lock_fails_the_run_and_loses_nothing(logs):
    with logs.compacting("one", HALT_IN="linkat", HALT_AT="1") as process:
        assert halts(process)
        commit = logs.commit_without_the_lock()
        process.send_signal(signal.SIGCONT)
        said = process.communicate(timeout=PATIENCE)[0]
    assert "ignores the lock moved the branch\nfailed: its commit was not made" in said
    assert logs.git("rev-parse", "main") == commit
    assert logs.compact("two").startswith("succeeded: its commit was made")


def test_it_clears_its_own_stale_lock_and_never_anothers(logs):
    lock = logs.path / "refs/heads/main.lock"
    # The first rename makes the store.
    with logs.compacting("one", HALT_IN="renameat", HALT_AT="2") as process:
        assert halts(process)
    assert lock.exists()
    logs.append("a.log", "k=9\n")
    assert not lock.exists()

    with logs.compacting("two", HALT_IN="linkat", HALT_AT="1") as process:
        assert halts(process)
    lock.write_text("git's")
    assert "main.lock: File exists\nfailed" in logs.compact("three")
    assert lock.read_text() == "git's"


def test_ops_follows_a_run_beside_its_host_and_after_it_dies(logs):
    with logs.compacting("one", HALT_IN="linkat", HALT_AT="1") as process:
        assert halts(process)
        assert [row["STATE"] for row in rows(ops(logs, "list").stdout)] == ["publishing"]
    [row] = rows(ops(logs, "list").stdout)
    assert (row["STATE"], row["RESOURCE"]) == ("unresolved", f"{logs.path}/")
    assert f"the commit after {logs.git('rev-parse', 'main')} settles it" in row["WHY"]


def test_ops_names_a_change_that_a_kill_left_half_written(logs):
    logs.compact("one")
    # The third sync of a commit is the database's own, with the journal still in place.
    with logs.compacting("two", HALT_IN="fdatasync", HALT_AT="3") as process:
        assert halts(process)
    assert "died in the middle of a change; start that host" in ops(logs, "list").stderr
    logs.compact("one")
    assert [row["RUN"] for row in rows(ops(logs, "list").stdout)] == ["one"]


def test_it_names_what_is_wrong_with_a_repository(logs, tmp_path):
    def complaint(path):
        command = [logs.program, "compact", path, logs.config, "one"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 1
        return done.stderr

    assert "absent" in complaint(tmp_path / "absent")
    logs.git("clone", logs.path, tmp_path / "clone")
    assert "must be bare" in complaint(tmp_path / "clone")
    logs.git("branch", "-m", "main", "other")
    assert "refs/heads/main" in complaint(logs.path)
