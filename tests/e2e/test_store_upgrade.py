"""A store of format 1, as release 1.0.0 wrote it. tests/abi checks what its records mean."""

import contextlib
import json
import shutil
import sqlite3

import pytest
from driver import ROOT, tidegate
from gates import replica

RELEASED = ROOT / "tests/abi/releases/1.0/store"
ROUTER = """routers = { api = { backends = { old = {}; new = {}; }; default = "old";
  rules = ( { after = { gate = "resize"; id = "ready"; }; to = "new"; } ); }; };"""
# With the released keep_records, the run that a restart interrupts would push out a record.
CONFIG = (RELEASED / "tidegate.conf").read_text().replace("keep_records = 4;", "") + ROUTER


@pytest.fixture
def store(tmp_path):
    (tmp_path / "state").mkdir(mode=0o700)
    (tmp_path / "tidegate.conf").write_text(CONFIG)
    return shutil.copyfile(RELEASED / "tidegate.db", tmp_path / "state/tidegate.db")


def query(store, sql):
    with contextlib.closing(sqlite3.connect(store, isolation_level=None)) as database:
        return database.execute(sql).fetchall()


def layout(store):
    tables = query(store, "SELECT name, sql FROM sqlite_schema ORDER BY name")
    return query(store, "PRAGMA user_version"), tables


def test_its_owner_upgrades_it_to_a_new_stores_layout_and_keeps_every_row(pipe, store, tmp_path):
    # A start ends the runs that are in progress, which changes their rows.
    for table in ("runs", "run_details", "run_units"):
        query(store, f"DELETE FROM {table} WHERE id = 'running'")
    tables = [name for name, _ in layout(store)[1] if name != "commits"]
    rows = {name: query(store, f"SELECT * FROM {name}") for name in tables}
    assert all(rows.values())

    for _ in range(2):
        pipe(CONFIG).stop()
        assert {name: query(store, f"SELECT * FROM {name}") for name in tables} == rows
    pipe(CONFIG.replace('"state"', '"new"')).stop()
    assert layout(store) == layout(tmp_path / "new/tidegate.db")
    assert layout(store)[0] == [(2,)]


def test_its_verdicts_have_the_audits_time_if_any_and_no_targets_to_compare(pipe, store):
    query(store, "DELETE FROM gate_audit WHERE id = 'forced'")
    host = pipe(CONFIG)
    other = [replica("old", "outgoing", 1000), replica("another", "target", 1)]
    answers = [
        host.call("cutover", name="resize", id=name, replicas=other)
        for name in ("ready", "forced", "aborted")
    ]
    assert [(each["verdict"], each["replayed"], each["decided"]) for each in answers] == [
        ("commit", True, 1798761604000),
        ("commit", True, None),
        ("rollback", True, 1798761607000),
    ]
    assert answers[0]["confirmed"] is False


def test_a_reader_sees_its_records_and_leaves_it_alone(store, tmp_path):
    config = tmp_path / "tidegate.conf"
    routed = tidegate("route", "api", "-c", config, "--json")
    assert json.loads(routed.stdout)["backend"] == "new", routed.stderr
    listed = tidegate("ops", "list", "compact", "-c", config)
    assert "published" in listed.stdout, listed.stderr
    assert store.read_bytes() == (RELEASED / "tidegate.db").read_bytes()


def test_one_that_is_refused_is_not_upgraded(store, tmp_path):
    query(store, "UPDATE cutovers SET verdict = 'maybe'")
    damaged = store.read_bytes()
    done = tidegate("pipe", "-c", tmp_path / "tidegate.conf", input="")
    assert (done.returncode, "is damaged" in done.stderr) == (1, True)
    assert store.read_bytes() == damaged
