"""Bounded runs beside one stock compaction: the time to finish, and the writer's longest stall."""

import contextlib
import itertools
import os
import statistics
import tempfile
import time
from pathlib import Path

from dataset import Dataset, writing

ROUNDS = int(os.environ.get("ROUNDS", "3"))
GIVE_UP_SECONDS = 10
WRITERS = {
    "none": lambda dataset, seed: contextlib.nullcontext([]),
    "appends": lambda dataset, seed: writing(dataset),
    "appends and deletes": writing,
}


def gated(keys):
    def contender(dataset, number):
        dataset.set_gate(keys)
        dataset.run("compact", dataset.path, str(number))

    return contender


CONTENDERS = {
    "stock": lambda dataset, number: dataset.stock("compact"),
    "default bounds": gated(""),
    "max_hold of 200 ms": gated('max_hold = "200ms";'),
}


def compact_to(goal, dataset, contender):
    """Starts it again until the first rows are in `goal` fragments. Only its own time counts."""
    seconds = 0
    for runs in itertools.count(1):
        began = time.monotonic()
        contender(dataset, runs)
        seconds += time.monotonic() - began
        fragments = dataset.stock("layout")["indexed_fragments"]
        if fragments <= goal or seconds > GIVE_UP_SECONDS:
            return {"runs": runs, "seconds": seconds, "fragments": fragments}


def measure(original, goal, writer, contender, seed):
    with tempfile.TemporaryDirectory() as folder:
        dataset = original.copy(Path(folder))
        with writer(dataset, seed) as writes:
            result = compact_to(goal, dataset, contender)
    stalls = [1000 * each["seconds"] for each in writes] or [0]
    return result | {
        "median write, ms": statistics.median(stalls),
        "longest write, ms": max(stalls),
        "failed writes": sum(bool(each["error"]) for each in writes),
    }


def main(folder):
    original = Dataset(folder).create(64, 1000, target_rows_per_fragment=7600)
    stock = original.copy(folder / "stock")
    stock.stock("compact")
    goal = stock.stock("layout")["fragments"]
    print(f"The goal is {goal} fragments. Each figure is the median (and range) of {ROUNDS}.")
    for (load, writer), (name, contender) in itertools.product(WRITERS.items(), CONTENDERS.items()):
        results = [measure(original, goal, writer, contender, seed) for seed in range(ROUNDS)]
        print(f"\n{name}; writer: {load}")
        for key in results[0]:
            values = [each[key] for each in results]
            low, middle, high = min(values), statistics.median(values), max(values)
            print(f"  {key:<18} {middle:>7.4g}  ({low:.4g} to {high:.4g})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
