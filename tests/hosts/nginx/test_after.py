"""`after` rules, on a store that `tidegate serve` owns."""

import sqlite3
from contextlib import closing, contextmanager

import pytest
from daemon import Daemon, eventually, replace
from driver import PATIENCE
from rules import rejection, web

GATE = 'state_dir = "state"; gates = { move = { kind = "cutover"; }; };'
REPLICAS = [
    {"id": role, "role": role, "collections": {"c": {"frontier": 5}}}
    for role in ["outgoing", "target"]
]
BLIND = "`after` rules see no new commit"


def after(id="x", **options):
    return web(
        f'{{ after = {{ gate = "move"; id = "{id}"; }}; to = "canary"; }}', top=GATE, **options
    )


def let_read(nginx, may_read):
    """Mode 0 also stops workers that run as the store's owner."""
    (nginx.folder / "state").chmod(0o755)
    (nginx.folder / "state/tidegate.db").chmod(0o644 if may_read else 0)


@pytest.fixture
def commit(unstarted):
    """The daemon runs on nginx's file, and commit() has its gate commit."""

    def commit():
        assert daemon.call("cutover", name="move", id="x", replicas=REPLICAS)["verdict"] == "commit"

    daemon = Daemon(unstarted.rules, after())
    let_read(unstarted, True)
    yield commit
    assert daemon.stop() == 0


def answers(nginx):
    return {nginx.get("/", client).text for client in nginx.each_worker()}


def rule_is(nginx, state):
    labels = f'router="web",gate="move",id="x",state="{state}"'
    return nginx.metrics().get(f"tidegate_router_after_state{{{labels}}}") == 1


def warnings(nginx):
    return "\n".join(nginx.call("status")["warnings"])


def test_a_commit_reaches_all_workers_at_once_and_needs_the_store_no_more(start, commit):
    nginx = start(None, workers=4)
    clients = nginx.each_worker()
    assert (answers(nginx), rule_is(nginx, "waiting")) == ({"stable"}, True)
    commit()
    eventually(lambda: nginx.get("/", clients[0]).text == "canary")
    assert {nginx.get("/", each).text for each in clients} == {"canary"}

    let_read(nginx, False)
    nginx.kill_workers()
    assert answers(nginx) == {"canary"}
    assert "error" not in nginx.reload(after(keys="queue_limit = 5;"))
    assert (answers(nginx), rule_is(nginx, "committed"), warnings(nginx)) == ({"canary"}, True, "")


def test_a_store_that_cannot_be_read_is_reported_until_it_can(start, commit):
    nginx = start(None)
    assert answers(nginx) == {"stable"}
    let_read(nginx, False)
    commit()
    eventually(lambda: BLIND in warnings(nginx))
    nginx.kill_workers()
    assert "error" not in nginx.reload(after(keys="queue_limit = 5;"))
    assert nginx.reload(after("unseen"))["error"]["code"] == "store_failed"
    nginx.reload(after())
    assert (answers(nginx), rule_is(nginx, "unknown")) == ({"stable"}, True)
    assert all(BLIND in nginx.call("status", each)["warnings"][0] for each in nginx.each_worker())
    assert nginx.log().count(BLIND) == 1

    let_read(nginx, True)
    eventually(lambda: not warnings(nginx))
    assert answers(nginx) == {"canary"}


def test_a_damaged_store_is_reported(start):
    nginx = start(after(), workers=1)
    assert nginx.get().text == "stable"
    (nginx.folder / "state").mkdir()
    replace(nginx.folder / "state/tidegate.db", "not a store" * 100)
    eventually(lambda: BLIND in nginx.log())
    assert ("is damaged" in warnings(nginx), nginx.get().text) == (True, "stable")


def test_a_restart_never_undoes_a_commit_that_it_cannot_read(start, unstarted, commit):
    commit()
    let_read(unstarted, False)
    nginx = start(None)
    assert rejection(nginx.get()) == (503, "unavailable")
    checked = nginx.check()
    assert (checked.returncode, "cannot open the store" in checked.stderr) == (0, True)
    let_read(nginx, True)
    assert eventually(lambda: (got := nginx.get()).status == 200 and got.text) == "canary"


@contextmanager
def locked(path):
    path.touch()
    with closing(sqlite3.connect(path)) as database:
        database.execute("BEGIN EXCLUSIVE")
        yield


def test_no_worker_waits_for_the_stores_lock(start, commit):
    nginx = start(None)
    assert answers(nginx) == {"stable"}
    with locked(nginx.folder / "state/tidegate.db"):
        nginx.kill_workers()
        refusals = []

        def refuse_many():
            # Waiting a second or two for each would outlast the tests' patience.
            refusals.append(nginx.reload(after("unseen"))["error"]["code"])
            return len(refusals) == 2 * PATIENCE

        eventually(refuse_many)
        assert set(refusals) == {"busy"}
        assert "error" not in nginx.reload(after())
        eventually(lambda: "is locked" in warnings(nginx))
        assert answers(nginx) == {"stable"}
    eventually(lambda: not warnings(nginx))
