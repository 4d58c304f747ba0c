"""`./run bench fleet`. PARTS chooses among chaos and scale.

SEEDS counts the runs of chaos, and SIZES lists the fleets of scale."""

import contextlib
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from chaos import run_isolated
from checks import TOLERANCE
from etcd import Etcd
from scale import measure_fleet
from summary import heading, row, spread, summarise_runs

RUNS_AT_ONCE = 4
FAULTS_IN_A_RUN = 9
SIZES = [int(each) for each in os.environ.get("SIZES", "10 25 50").split()]
PAUSE_AIM = 1


def bench_chaos(folder):
    """Returns what it found wrong, as does bench_scale."""
    seeds = range(int(os.environ.get("SEEDS", "8")))
    with ThreadPoolExecutor(RUNS_AT_ONCE) as pool:
        reports = list(
            pool.map(lambda seed: run_isolated(seed, FAULTS_IN_A_RUN, folder / str(seed)), seeds)
        )
    summarise_runs(reports)
    return [problem for report in reports for problem in report["problems"]]


def bench_scale(folder):
    with contextlib.closing(Etcd(folder / "etcd")) as etcd:
        results = {size: measure_fleet(etcd, folder / f"size{size}", size) for size in SIZES}
    problems = []
    costs = ("requests/s", "for each member", "writes/s", "etcd's cores", "members' cores")
    heading("load", "members", "work over limit", *costs)
    for load in results[SIZES[0]].loads:
        for size, result in results.items():
            seen = result.loads[load]
            least, most = seen["kept"]
            requests = seen["requests"]
            rates = (round(requests), f"{requests / size:.1f}", round(seen["writes"]))
            cores = (f"{seen[each]:.2f}" for each in ("etcd cores", "member cores"))
            row(load, size, f"{least:.3f} to {most:.3f}", *rates, *cores)
            if least < 1 - TOLERANCE or most > 1 + TOLERANCE:
                problems.append(f"{size} members with {load} missed the limit")

    sizes = ("leader reads, bytes", "leader writes at most, bytes", "another reads, bytes")
    heading("members", "the moving limit", "a pause, s: median, most", *sizes)
    for size, result in results.items():
        low, high = result.loads["a moving limit"]["range"]
        row(size, f"{low:.0f} to {high:.0f}", spread(result.pauses), *result.round_bytes)
        if max(result.pauses) > PAUSE_AIM:
            problems.append(f"a pause took {max(result.pauses):.2f} s to hold on {size} members")
    return problems


def main():
    os.umask(0o022)
    parts = {"chaos": bench_chaos, "scale": bench_scale}
    chosen = os.environ.get("PARTS", "chaos scale").split()
    if not set(chosen) <= set(parts):
        sys.exit(f"PARTS may name only these: {' '.join(parts)}")
    folder = Path(tempfile.mkdtemp(prefix="fleet-"))
    if problems := [problem for part in chosen for problem in parts[part](folder)]:
        sys.exit("\n".join([*problems, f"The logs are in {folder}."]))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
