"""One situation at a time, with the compaction halted at chosen points."""

import shutil
from pathlib import Path

import pytest
from dataset import Dataset, Server, head_of

SHIPPED_CONFIG = Path(__file__).parents[3] / "conf" / "lance.conf"
ROWS = set(range(120))
TARGET = {"target_rows_per_fragment": 36}
RESERVING, RESERVED = "before ReserveFragments", "after ReserveFragments"
REWRITING, REWRITTEN = "before Rewrite", "after Rewrite"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Three tasks of four fragments."""
    return Dataset(tmp_path_factory.mktemp("original")).create(12, 10, **TARGET)


@pytest.fixture
def dataset(original, tmp_path):
    return original.copy(tmp_path)


def outcomes(record):
    return [each["reason"] or each["outcome"] for each in record["outcomes"].values()]


def fragments(dataset):
    return dataset.stock("layout")["fragments"]


def kill_at(dataset, point):
    with Server(dataset) as server:
        assert server.until(point, "compact a") == {"at": point}


def settled(dataset):
    done = dataset.run("settle")
    record = dataset.record("a")
    assert (done.returncode, done.stderr) == (record["unresolved"], "")
    return "unresolved" if record["unresolved"] else record["state"]


@pytest.mark.parametrize("flags", [[], ["--stable-row-ids"]])
def test_a_run_makes_the_versions_and_the_layout_of_a_stock_compaction(tmp_path, flags):
    dataset = Dataset(tmp_path).create(12, 10, *flags, **TARGET)
    dataset.stock("delete", 5, 77)
    stock = dataset.copy(tmp_path / "stock")
    assert stock.stock("compact") == {"error": None}

    assert outcomes(dataset.compact("a")) == ["optimized"] * 3
    assert dataset.stock("layout") == stock.stock("layout")
    operations = [each["operation"] for each in dataset.stock("history")]
    assert operations[-2:] == ["ReserveFragments", "Rewrite"]
    assert len(list(dataset.path.glob("_transactions/*"))) == len(operations)
    dataset.check_rows(ROWS - {5, 77})
    dataset.check_records(["a"])


def test_a_dataset_needs_no_index(tmp_path):
    dataset = Dataset(tmp_path).create(12, 10, indexed=False, **TARGET)
    assert dataset.compact("a")["state"] == "succeeded"
    assert fragments(dataset) == 3
    assert dataset.stock("read", 0)["ids"] == sorted(ROWS)


@pytest.mark.parametrize(
    ("keys", "expected", "left"),
    [
        ('max_hold = "0s";', ["optimized", "hold", "hold"], 9),
        ("max_run_bytes = 1;", ["optimized", "run_bytes", "run_bytes"], 9),
        ("max_unit_bytes = 1;", ["unit_bytes"] * 3, 12),
    ],
)
def test_the_bounds_hold_and_an_id_runs_once(dataset, keys, expected, left):
    dataset.set_gate(keys)
    record = dataset.compact("a")
    assert outcomes(record) == expected
    assert dataset.compact("a") == record
    assert fragments(dataset) == left


@pytest.mark.parametrize(
    ("point", "at_once", "after_a_write"),
    [
        (RESERVING, "interrupted", "interrupted"),
        (RESERVED, "interrupted", "interrupted"),
        (REWRITING, "unresolved", "failed"),
        (REWRITTEN, "succeeded", "succeeded"),
    ],
)
def test_a_kill_around_either_version_is_settled(dataset, point, at_once, after_a_write):
    kill_at(dataset, point)
    assert settled(dataset) == at_once
    dataset.stock("append", 500)
    assert settled(dataset) == after_a_write
    dataset.check_records(["a"])
    dataset.check_rows(ROWS | {500})


@pytest.mark.parametrize(
    ("point", "kept_from", "state"),
    [
        (REWRITTEN, 0, "succeeded"),
        (REWRITTEN, 1, "succeeded"),
        (REWRITTEN, 2, "succeeded"),
        (REWRITING, 0, "failed"),
        (REWRITING, 1, "unsettled"),
        (REWRITING, 2, "unsettled"),
    ],
)
def test_a_success_outlives_cleanup_and_a_failure_is_never_guessed(
    dataset, point, kept_from, state
):
    """`kept_from` counts versions from the run's head."""
    kill_at(dataset, point)
    dataset.stock("append", 500)
    dataset.stock("append", 501)
    dataset.stock("cleanup", head_of(dataset.record("a")) + kept_from)
    assert settled(dataset) == state
    assert dataset.compact("b")["state"] == "succeeded"
    dataset.check_rows(ROWS | {500, 501})


def test_the_next_run_settles_one_that_was_killed_before_its_commit(dataset):
    kill_at(dataset, REWRITING)
    assert dataset.compact("b")["state"] == "succeeded"
    assert dataset.record("a")["state"] == "failed"


def test_a_success_is_found_in_its_version_once_the_metadata_has_lost_it(dataset):
    kill_at(dataset, REWRITTEN)
    dataset.stock("restore", head_of(dataset.record("a")))
    assert settled(dataset) == "succeeded"


def test_neither_a_missing_dataset_nor_a_new_one_at_its_path_is_evidence(dataset):
    kill_at(dataset, REWRITTEN)
    shutil.rmtree(dataset.path)
    done = dataset.run("settle")
    assert (done.returncode, "cannot read the history" in done.stderr) == (1, True)
    assert dataset.record("a")["unresolved"]

    dataset.create(1, 1)
    while dataset.stock("layout")["version"] <= head_of(dataset.record("a")):
        dataset.stock("append", 500)
    assert settled(dataset) == "unsettled"


@pytest.mark.parametrize("point", [RESERVING, REWRITING])
def test_a_lost_race_is_tried_again_and_never_rebased(dataset, point):
    with Server(dataset) as server:
        server.until(point, "compact a")
        lost = dataset.record("a")
        dataset.stock("append", 500)
        assert server.ask("go")["state"] == "succeeded"
    assert dataset.record("a")["nonce"] != lost["nonce"]
    dataset.check_records(["a"])
    dataset.check_rows(ROWS | {500})


@pytest.mark.parametrize("flags", [[], ["--stable-row-ids"]])
def test_deletes_and_updates_during_a_run_reach_its_new_fragments(tmp_path, flags):
    dataset = Dataset(tmp_path).create(12, 10, *flags, **TARGET)
    dataset.stock("delete", 42, 50, 53)
    with Server(dataset) as server:
        server.until(RESERVING, "compact a")
        dataset.stock("delete", 0, 41, 43, 119)
        server.until(REWRITING)
        dataset.stock("delete", 54, 79)
        server.until(REWRITING)
        dataset.stock("update", 51)
        assert server.ask("go")["state"] == "succeeded"
    assert outcomes(dataset.record("a")) == ["optimized"] * 3
    dataset.check_records(["a"])
    dataset.check_rows(ROWS - {0, 41, 42, 43, 50, 51, 53, 54, 79, 119} | {1051})
    # No file of a lost try is left.
    owners = [int(each.name.partition("-")[0]) for each in dataset.path.glob("_deletions/*")]
    assert sorted(each for each in owners if each > 11) == [12, 13, 14]


def test_deletes_reach_each_fragment_of_a_task_that_writes_several(tmp_path):
    options = {"target_rows_per_fragment": 30, "materialize_deletions_threshold": 0}
    dataset = Dataset(tmp_path).create(1, 120, **options)
    dataset.stock("delete", 7)
    late = {6, 8, 29, 30, 31, 60, 61, 119}
    with Server(dataset) as server:
        server.until(REWRITING, "compact a")
        dataset.stock("delete", *late)
        assert server.ask("go")["state"] == "succeeded"
    assert fragments(dataset) > 2
    dataset.check_rows(ROWS - {7} - late)


@pytest.mark.parametrize("point", [RESERVING, RESERVED, REWRITING])
def test_a_dropped_fragment_defers_only_its_own_unit(dataset, point):
    gone = {5, *range(50, 60), 100}
    with Server(dataset) as server:
        server.until(point, "compact a")
        dataset.stock("delete", *gone)
        assert server.ask("go")["state"] == "succeeded"
    assert outcomes(dataset.record("a")) == ["optimized", "conflict", "optimized"]
    dataset.check_records(["a"])
    dataset.check_rows(ROWS - gone)


def test_a_row_that_a_restore_brings_back_is_kept(dataset):
    version = dataset.stock("layout")["version"]
    dataset.stock("delete", 50)
    with Server(dataset) as server:
        server.until(REWRITING, "compact a")
        dataset.stock("restore", version)
        assert server.ask("go")["state"] == "succeeded"
    assert outcomes(dataset.record("a")) == ["optimized", "conflict", "optimized"]
    dataset.check_rows(ROWS)


def test_a_stock_compaction_that_comes_first_stands(dataset):
    with Server(dataset) as server:
        server.until(REWRITING, "compact a")
        assert dataset.stock("compact") == {"error": None}
        assert server.ask("go")["state"] == "failed"
    assert fragments(dataset) == 3
    dataset.check_rows(ROWS)


def test_a_delete_whose_version_was_cleaned_up_stays_deleted(dataset):
    with Server(dataset) as server:
        server.until(RESERVED, "compact a")
        dataset.stock("delete", 50)
        dataset.stock("append", 500)
        dataset.stock("cleanup", 1000)
        assert server.ask("go")["state"] == "succeeded"
    dataset.check_rows(ROWS - {50} | {500})


def test_a_commit_into_a_gap_that_cleanup_left_is_no_success(dataset):
    with Server(dataset) as server:
        server.until(REWRITING, "compact a")
        dataset.stock("append", 500)
        dataset.stock("append", 501)
        dataset.stock("cleanup", 1000)
        assert server.ask("go")["state"] == "unsettled"
    assert dataset.compact("b")["state"] == "succeeded"
    dataset.check_rows(ROWS | {500, 501})


def test_a_change_of_schema_defers_every_unit(dataset):
    with Server(dataset) as server:
        server.until(REWRITING, "compact a")
        dataset.stock("drop-vectors")
        assert server.ask("go")["state"] == "failed"
    assert outcomes(dataset.record("a")) == ["conflict"] * 3
    assert outcomes(dataset.compact("b")) == ["optimized"] * 3
    dataset.check_rows(ROWS)


@pytest.mark.parametrize("flags", [[], ["--stable-row-ids"]])
def test_a_vector_index_keeps_its_coverage_and_its_answers(tmp_path, flags):
    dataset = Dataset(tmp_path).create(12, 10, *flags, indexed=False, **TARGET)
    dataset.stock("index-vectors")
    dataset.stock("delete", 51)
    with Server(dataset) as server:
        server.until(REWRITING, "compact a")
        dataset.stock("delete", 52)
        assert server.ask("go")["state"] == "succeeded"
    layout = dataset.stock("layout")
    assert (layout["fragments"], layout["indexed_rows"]) == (3, 118)
    assert dataset.stock("nearest", 51.9) == [53, 50, 54]


def test_a_new_index_keeps_its_coverage(dataset):
    with Server(dataset) as server:
        server.until(REWRITING, "compact a")
        dataset.stock("index")
        assert server.ask("go")["state"] == "failed"
    assert outcomes(dataset.record("a")) == ["conflict"] * 3
    assert dataset.stock("layout")["indexed_rows"] == len(ROWS)
    dataset.check_rows(ROWS)


def test_a_run_out_of_retries_fails_and_leaves_no_files(dataset):
    dataset.set_gate("max_retries = 0;")
    before = dataset.files()
    with Server(dataset) as server:
        server.until(REWRITING, "compact a")
        dataset.stock("delete", 50)
        assert server.ask("go")["state"] == "failed"
    assert dataset.files() == before
    dataset.check_rows(ROWS - {50})


def test_a_commit_whose_answer_is_lost_succeeds(dataset):
    with Server(dataset) as server:
        server.until(REWRITTEN, "compact a")
        assert server.ask("fail")["state"] == "succeeded"
    dataset.check_records(["a"])
    dataset.check_rows(ROWS)


def test_a_commit_that_may_yet_land_keeps_its_files_and_stays_in_doubt(dataset):
    with Server(dataset) as server:
        server.until(REWRITING, "compact a")
        written = dataset.files()
        answer = server.ask("fail")
    assert "the store timed out" in answer["faults"][0]
    assert settled(dataset) == "unresolved"
    assert dataset.files() == written


def test_fragments_stranded_between_runs_are_merged(dataset):
    dataset.set_gate('max_hold = "0s";')
    for number in range(3):
        dataset.stock("append", 500 + number)
        dataset.compact(f"a{number}")
    stock = dataset.copy(dataset.folder / "stock")
    stock.stock("compact")
    dataset.compact_fully("b")
    assert (fragments(dataset), fragments(stock)) == (4, 6)
    dataset.check_rows(ROWS | {500, 501, 502})


def test_a_monitor_defers_the_run_while_queries_are_slow(dataset):
    shutil.copyfile(SHIPPED_CONFIG, dataset.config)
    before = dataset.files()
    with Server(dataset) as server:
        server.ask("latency 400")
        assert "the monitor queries sees overload" in server.ask("compact a")["deferred"]
        assert dataset.files() == before
        for _ in range(50):
            server.ask("latency 2")
        assert server.ask("compact b")["state"] == "succeeded"
    assert dataset.record("a")["state"] == "cancelled"
    assert fragments(dataset) == 3


def test_the_command_is_deferred_while_another_process_has_the_store(dataset):
    shutil.copyfile(SHIPPED_CONFIG, dataset.config)
    with Server(dataset) as server:
        server.ask("latency 2")
        done = dataset.run("compact", dataset.path, "a")
    assert (done.returncode, "another process owns it" in done.stderr) == (75, True)
    assert dataset.compact("a")["state"] == "succeeded"
    assert fragments(dataset) == 3


def test_a_task_that_cannot_be_read_fails_alone(dataset):
    dataset.files()[-1].write_bytes(b"")
    done = dataset.run("compact", dataset.path, "a")
    assert (done.returncode, done.stderr.count("tidegate-lance: from-fragment-")) == (1, 1)
    assert sorted(outcomes(dataset.record("a"))) == ["failed", "optimized", "optimized"]
    assert fragments(dataset) == 6


def test_bad_input_is_named(dataset, tmp_path):
    deferring = Dataset(tmp_path / "deferring").create(2, 1, defer_index_remap="true")
    other = dataset.copy(tmp_path / "other")
    assert dataset.run("compact", other.path, "used").returncode == 0
    for arguments, cause in [
        (["compact", dataset.path, "used"], f"the id used was used for {other.path}"),
        (["compact", "unknown://table", "a"], "no commit handler that is safe"),
        (["compact", tmp_path / "nowhere", "a"], "nowhere was not found"),
        (["compact", deferring.path, "a"], "defer_index_remap must be off"),
        (["compact", dataset.path, ""], "the id"),
        (["--gate", "other", "compact", dataset.path, "a"], "other"),
    ]:
        done = dataset.run(*arguments)
        assert (done.returncode, done.stdout) == (1, "")
        assert cause in done.stderr
    assert fragments(dataset) == 12
