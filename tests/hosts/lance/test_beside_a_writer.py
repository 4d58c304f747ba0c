"""Beside a stock writer that never rests. TIDEGATE_SEED chooses its deletes and the kills."""

import collections
import concurrent.futures
import contextlib
import os
import random
import subprocess
import threading
import time

import pytest
from dataset import PATIENCE, Dataset, Server, ids_of, writing

SEED = int(os.environ.get("TIDEGATE_SEED", "1"))
# Four datasets share the 200, since every commit slows as versions pile up.
DATASETS, KILLS = 4, 50
TRIES = 1000
HALTS = [f"{side} {op}" for op in ("ReserveFragments", "Rewrite") for side in ("before", "after")]


def check_writes(dataset, first_rows, writes):
    assert [each for each in writes if each["error"]] == []
    ids = set(range(first_rows)) | ids_of(writes, "append")
    dataset.check_rows(ids - ids_of(writes, "delete"))


@contextlib.contextmanager
def reading(dataset):
    """A stock reader, whose scans must have no row twice, and must agree with the index."""
    is_over = threading.Event()

    def read():
        while not is_over.wait(2):
            answer = dataset.stock("read", 0)
            assert answer["ids"] == answer["found"] == sorted(set(answer["ids"]))

    with concurrent.futures.ThreadPoolExecutor() as pool:
        reader = pool.submit(read)
        try:
            yield
        finally:
            is_over.set()
        reader.result()


def kill_after(dataset, run_id, seconds):
    """Says whether the command was still running."""
    command = dataset.command("compact", dataset.path, run_id)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            process.kill()
        assert process.stderr.read() == b""
    return process.returncode < 0


def kill_at(dataset, run_id, point):
    """Says whether the run got there."""
    with Server(dataset) as server:
        answer = server.until(point, f"compact {run_id}")
    assert "error" not in answer and not answer.get("faults"), answer
    return "at" in answer


@pytest.mark.parametrize("seed", range(SEED, SEED + DATASETS))
def test_kills_leave_true_records_every_row_and_the_index(tmp_path, seed):
    """Half come at any time in a run, and half just before or after one of its two versions."""
    # With this threshold each delete gives the runs more indexed work.
    options = {"target_rows_per_fragment": 380, "materialize_deletions_threshold": 0}
    dataset = Dataset(tmp_path).create(48, 100, **options)
    dataset.set_gate('max_hold = "20ms";')
    moments = random.Random(seed)
    points = moments.sample((HALTS * KILLS)[: KILLS // 2], KILLS // 2)
    run_ids = map(str, range(TRIES))
    run_seconds = 0.5

    with writing(dataset, seed) as writes, reading(dataset):
        for point in points:
            # A kill counts only if the run had begun, and its process had not ended.
            for run_id in run_ids:
                if not kill_after(dataset, run_id, moments.random() * run_seconds):
                    run_seconds *= 0.9
                elif dataset.has_record(run_id):
                    break
                else:
                    run_seconds *= 1.05
            while not kill_at(dataset, next(run_ids), point):
                pass
        # The last run in doubt is settled by a later write.
        deadline = time.monotonic() + PATIENCE
        while dataset.run("settle").returncode:
            assert time.monotonic() < deadline

    runs = dataset.ops("list", "compaction")["runs"]
    dataset.check_records(each["id"] for each in runs)
    check_writes(dataset, 4800, writes)
    deleted = {each for each in ids_of(writes, "delete") if each < 4800}
    assert dataset.stock("layout")["indexed_rows"] == 4800 - len(deleted)
    states = collections.Counter(each["state"] for each in runs)
    print(f"{KILLS} kills, {len(writes)} writes; runs: {dict(states)}")
    least = len(points) // len(HALTS)
    assert min(states[each] for each in ("succeeded", "failed", "interrupted")) >= least


@pytest.mark.parametrize("delete_seed", [None, SEED], ids=["appends", "appends and deletes"])
def test_bounded_runs_reach_the_fragment_count_of_one_stock_compaction(tmp_path, delete_seed):
    dataset = Dataset(tmp_path).create(64, 500, target_rows_per_fragment=3600)
    dataset.set_gate('max_hold = "50ms";')
    stock = dataset.copy(tmp_path / "stock")
    stock.stock("compact")
    goal = stock.stock("layout")["fragments"]
    run_ids = []

    with writing(dataset, delete_seed) as writes:
        while dataset.stock("layout")["indexed_fragments"] > goal:
            assert len(run_ids) < 100
            run_ids.append(dataset.compact(str(len(run_ids)))["id"])
    assert len(run_ids) > 1
    dataset.check_records(run_ids)

    # The writer's own rows, which no index covers, fit in one more fragment.
    dataset.compact_fully("rest")
    assert dataset.stock("layout")["fragments"] == goal + 1
    check_writes(dataset, 32000, writes)
    print(f"{len(run_ids)} runs beside {len(writes)} writes")
