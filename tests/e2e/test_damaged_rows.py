"""A store that SQLite finds sound, but whose rows someone has edited."""

import contextlib
import sqlite3

import pytest
from driver import tidegate
from gates import DURABLE, behind

CONFIG = DURABLE + 'gates = { c = { kind = "cutover"; }; g = { kind = "maintenance"; }; };'
EDITS = {
    "UPDATE cutovers SET verdict = 'maybe'": "a word that this release does not know",
    "UPDATE cutovers SET reason = 'lagging'": "a cut-over's record is unreadable",
    "UPDATE cutover_endings SET targets = 'new'": "a cut-over's record is unreadable",
    "INSERT INTO cutover_divergences VALUES ('c', 'x', 'new', 1)": "record is unreadable",
    "UPDATE runs SET state = 'paused'": "a word that this release does not know",
    "UPDATE run_units SET outcome = 'skipped'": "a word that this release does not know",
    "UPDATE run_details SET unit = 1": "a run's record is unreadable",
    "UPDATE run_details SET stopped_at = -2": "a run's record is unreadable",
    "UPDATE run_details SET unresolved = 1": "a run's record is unreadable",
    "UPDATE run_details SET nonce = hex(zeroblob(999))": "a text that is too long",
    "DELETE FROM run_units": "a run's record is unreadable",
}


@pytest.mark.parametrize("edit", EDITS)
def test_the_start_is_refused_and_the_store_is_left_alone(pipe, tmp_path, edit):
    host = pipe(CONFIG)
    assert host.call("cutover", name="c", id="x", replicas=behind(0))["verdict"] == "commit"
    host.call("submit", name="g", id="a", resource="r", units=[{"name": "t", "bytes": 1}])
    assert host.call("next", name="g", id="a")["state"] == "running"
    host.stop()
    store = tmp_path / "state" / "tidegate.db"
    with contextlib.closing(sqlite3.connect(store, isolation_level=None)) as database:
        database.execute(edit)
    edited = store.read_bytes()

    done = tidegate("pipe", "-c", host.config, input="")
    assert done.returncode == 1
    assert EDITS[edit] in done.stderr
    assert store.read_bytes() == edited
