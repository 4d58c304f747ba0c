"""Deletes beside a foreground load, under each way of pacing them. `./run bench redis` runs it."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from driver import BUILD, ROOT
from server import Server, install

# The bound is this many times the p99 at the higher load with no job, measured before the runs.
BOUND_FACTOR = 2
SHARES = (0.1, 0.7)
CEILING = 2_000_000
FIXED_RATES = (25_000, 50_000, 100_000, 200_000)
IDLE = (ROOT / "conf/redis.conf").read_text()
HOT_KEYS = 100_000
OLD_KEYS = 4_000_000
PHASE_SECONDS = 1
PHASE_PAIRS = {"read": 2, "write": 1}


def conf(plugin, keys, batch):
    return (
        f'plugin = "{plugin}"; monitors = {{ delete = {{ {keys} }}; }};'
        f"redis = {{ batch = {batch}; }};"
    )


def contenders(bound, batch):
    """tidegate's file for each row. The row with none runs no job."""
    paced = f"enabled = true; busy = {bound}; min_limit = 1000; max_limit = {CEILING};"
    steps = f"healthy = {bound / 2}; ramp_up = 20000; ramp_down = 80000;"
    return {
        "no job": None,
        **{f"fixed {rate:,}": conf("classic", f"limit = {rate};", batch) for rate in FIXED_RATES},
        "unthrottled": conf("classic", "limit = 1000000000;", batch),
        "`classic`": conf("classic", paced + steps, batch),
        "`adaptive`": conf("adaptive", paced, batch),
    }


def pin(process, place):
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(process.pid, {cores[place % len(cores)]})


@contextmanager
def running(prefix, text):
    server = Server(prefix / "redis", tempfile.mkdtemp(dir=prefix), text).start()
    try:
        pin(server.process, 0)
        server("DEBUG", "POPULATE", HOT_KEYS, "hot", 16)
        yield server
    finally:
        server.stop()


def load(server, kind, seconds, rates):
    """(requests a second, p99) for each distinct rate."""
    command = [BUILD / "bin/redis_load", *map(str, [server.port, kind, seconds, *rates])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as client:
        pin(client, 1)
        lines = client.stdout.readlines()
    assert client.returncode == 0
    return [tuple(map(float, line.split())) for line in lines]


def capacity(server, kind):
    return load(server, kind, 0.5, [0])[0][0]


def spread(values, form):
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def run_once(server, kind, rates, text):
    """(deletes a second, p99 at each rate), from a policy that has learned nothing."""
    # The same names again, or each job would start on a part of the table that others have thinned.
    if server("DBSIZE") < OLD_KEYS + HOT_KEYS:
        server("DEBUG", "POPULATE", OLD_KEYS, "old")
    server("MODULE", "UNLOAD", "tidegate")
    server.config.write_text(text or IDLE)
    server("MODULE", "LOAD", str(server.module), str(server.config))
    if text:
        server("TIDEGATE", "DELETE", "old*")
    if text and "enabled" in text:
        # It starts at its floor, and a real job is far longer than this run.
        load(server, kind, PHASE_SECONDS, rates)
    before, began = server.info("deleted_keys"), time.monotonic()
    phases = load(server, kind, PHASE_SECONDS, rates * PHASE_PAIRS[kind])
    deletes = (server.info("deleted_keys") - before) / (time.monotonic() - began)
    if text:
        # This fails if the job ran out of keys.
        server("TIDEGATE", "CANCEL", 1)
    return deletes, *(p99 for _, p99 in phases)


def report(runs, bound):
    print("| pacing | deletes/s | p99 at 10%, ms | p99 at 70%, ms | keeps the bound |")
    print("|---|---|---|---|---|")
    kept = {}
    for name, rows in runs.items():
        deletes, low, high = zip(*rows, strict=True)
        keeps = max(statistics.median(low), statistics.median(high)) <= bound
        if keeps:
            kept[name] = statistics.median(deletes)
        cells = spread(deletes, ",.0f"), spread(low, ".2f"), spread(high, ".2f")
        print(f"| {name} | {' | '.join(cells)} | {'yes' if keeps else 'no'} |")
    fixed = [name for name in kept if name.startswith(("fixed", "unthrottled"))]
    if not fixed:
        print("\nNo fixed rate keeps the bound.")
    elif "`adaptive`" not in kept:
        print("\n`adaptive` does not keep the bound.")
    else:
        best = max(fixed, key=kept.get)
        ratio = kept["`adaptive`"] / kept[best]
        print(f"\n`adaptive` deletes {ratio:.2f}x the best that keeps the bound, {best}.")


def calibrate(server, kind, bound):
    """The rate of each phase, and the bound unless one is given."""
    most = statistics.median(capacity(server, kind) for _ in range(3))
    rates = [most * share for share in SHARES]
    alone = statistics.median(load(server, kind, 1, rates[-1:])[0][1] for _ in range(3))
    bound = bound or round(BOUND_FACTOR * alone, 2)
    print(f"\n{kind}: capacity {most:,.0f} requests/s; p99 alone {alone} ms; bound {bound} ms\n")
    return rates, bound


def compare(prefix, kind, options):
    with running(prefix, IDLE) as server:
        server("DEBUG", "POPULATE", OLD_KEYS, "old")
        rates, bound = calibrate(server, kind, options.bound)
        files = contenders(bound, options.batch)
        runs = {name: [] for name in files}
        for _ in range(options.repeats):
            for name, text in files.items():
                runs[name].append(run_once(server, kind, rates, text))
    report(runs, bound)


def idle_cost(prefix):
    with running(prefix, None) as bare, running(prefix, IDLE) as loaded:
        pairs = [(capacity(bare, "read"), capacity(loaded, "read")) for _ in range(9)]
    print("\n| with no job | requests/s |\n|---|---|")
    for name, values in zip(("no module", "module"), zip(*pairs, strict=True), strict=True):
        print(f"| {name} | {spread(values, ',.0f')} |")
    print(f"\nThe module's share, pair by pair: {spread([b / a for a, b in pairs], '.3f')}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bound", type=float, help="in milliseconds")
    parser.add_argument("--batch", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--parts", nargs="+", default=["read", "write", "idle"])
    options = parser.parse_args()
    print("Cells are the median and the range of the runs.")
    with tempfile.TemporaryDirectory(prefix="tidegate-redis-") as folder:
        prefix = install(Path(folder))
        for part in options.parts:
            if part == "idle":
                idle_cost(prefix)
            else:
                compare(prefix, part, options)


if __name__ == "__main__":
    main()
