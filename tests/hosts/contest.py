"""Compares ways of pacing one job beside a load that alternates between 10% and 70% of capacity.

A host's stage has three methods:

    load(seconds, rates)  runs a phase at each rate, 0 being flat out; gives each (throughput, p99)
    busy_for(bound, factor)  gives `busy` for a bound that is so many times the p99 with no job
    job(pacing)  is a context that runs the job, and gives a function that counts its work

PHASE_SECONDS and ROUNDS in the environment replace a benchmark's own.
"""

import os
import statistics
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass

SHARES = (0.1, 0.7)
UNTHROTTLED = 10**12
BASELINE_RUNS = 5


@dataclass(frozen=True)
class Terms:
    """Limits are in the job's unit. Each factor makes a bound from the p99 with no job."""

    title: str
    unit: str
    phase: float
    rounds: int
    ladder: tuple[int, ...]
    floor: int
    ceiling: int
    factors: tuple[float, ...] = (1.5, 3)
    policies: tuple[str, ...] = ("classic", "adaptive")
    probe: float = 0.5


@dataclass(frozen=True)
class Pacing:
    label: str
    plugin: str
    keys: str
    bound: float | None = None


def fixed(limit, label=None):
    keys = f"enabled = true; min_limit = {limit}; max_limit = {limit};"
    return Pacing(label or f"fixed at {limit:,}", "classic", keys)


def paced(terms, plugin, bound, busy):
    keys = (
        f"enabled = true; busy = {busy:f}; min_limit = {terms.floor}; max_limit = {terms.ceiling};"
    )
    if plugin == "classic":
        # Its default steps suit a range of thousands, so they are scaled to this one.
        step = terms.ceiling // 100
        keys += f"limit = {terms.floor}; healthy = {busy / 2:f}; ramp_up = {step};"
        keys += f"ramp_down = {4 * step};"
    return Pacing(f"`{plugin}` for {bound:.1f} ms", plugin, keys, bound)


def spread(values, form):
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def rates_now(stage, terms):
    """A shared machine's speed drifts, so each run has a capacity of its own."""
    capacity = min(throughput for throughput, _ in stage.load(terms.probe, [0, 0]))
    return [share * capacity for share in SHARES]


def run(stage, terms, phase, pacing):
    """Gives the work done a second, and the p99 of the quiet phase and of the busy one."""
    rates = rates_now(stage, terms)
    if not pacing:
        return 0, *(p99 for _, p99 in stage.load(phase, rates))
    with stage.job(pacing) as done:
        if pacing.bound:
            # A policy starts at its floor, and a real job is far longer than this run.
            stage.load(phase, rates)
        before, began = done(), time.monotonic()
        phases = stage.load(phase, rates)
        rate = (done() - before) / (time.monotonic() - began)
    return rate, *(p99 for _, p99 in phases)


def print_table(terms, runs):
    print(f"| pacing | {terms.unit} | p99 at 10%, ms | p99 at 70%, ms |\n|---|---|---|---|")
    for pacing, results in runs.items():
        cells = map(spread, zip(*results, strict=True), (",.0f", ".1f", ".1f"))
        print("|", " | ".join([pacing.label if pacing else "no job", *cells]), "|")
    print()


def judge(runs, bound):
    """A contender keeps the bound if its median p99 does in both phases."""
    medians = {
        pacing: [*map(statistics.median, zip(*runs[pacing], strict=True))]
        for pacing in runs
        if pacing
    }
    work = {pacing: rate for pacing, (rate, *_) in medians.items()}
    kept = [pacing for pacing, (_, *tails) in medians.items() if max(tails) <= bound]
    rungs = [pacing for pacing in medians if not pacing.bound]
    (adaptive,) = (each for each in medians if (each.plugin, each.bound) == ("adaptive", bound))
    verdict = f"For {bound:.1f} ms, `adaptive` {'kept' if adaptive in kept else 'broke'} the bound"
    best = max((rung for rung in rungs if rung in kept), key=work.get, default=None)
    if not best:
        return f"{verdict}, and no fixed limit kept it."
    verdict += f". It did {work[adaptive] / work[best]:.1f}x the work"
    verdict += f" of the best that kept it, {best.label}"
    # The truly best limit lies between two rungs.
    for above in rungs[rungs.index(best) + 1 :][:1]:
        verdict += f", and {work[adaptive] / work[above]:.1f}x that of the next"
    return verdict + "."


def compare(stage, terms):
    phase = float(os.environ.get("PHASE_SECONDS", terms.phase))
    rounds = int(os.environ.get("ROUNDS", terms.rounds))
    rates = [rates_now(stage, terms)[-1] for _ in range(BASELINE_RUNS)]
    alone = statistics.median(stage.load(phase, [rate])[0][1] for rate in rates)
    pacings = [None, *map(fixed, terms.ladder), fixed(UNTHROTTLED, "unthrottled")]
    print(
        f"\n{terms.title}: {rounds} rounds of two {phase:g} s phases; median (range). With no job,"
        f" {statistics.median(rates):,.0f} requests/s have a p99 of {alone:.2f} ms."
    )
    for factor in terms.factors:
        bound, busy = factor * alone, stage.busy_for(factor * alone, factor)
        print(f"{factor:g} times that is a bound of {bound:.2f} ms, with `busy` at {busy:.2f}.")
        pacings += [paced(terms, plugin, bound, busy) for plugin in terms.policies]
    print()

    runs = {pacing: [] for pacing in pacings}
    for turn in range(rounds):
        for pacing in pacings[:: -1 if turn % 2 else 1]:
            runs[pacing].append(run(stage, terms, phase, pacing))
    print_table(terms, runs)
    for factor in terms.factors:
        print(judge(runs, factor * alone))


@contextmanager
def on_core(place):
    """What starts in this block keeps to one core."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cores[place % len(cores)]})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@contextmanager
def load_client(*command):
    """Starts a program of load/ on the second core, and gives a stage's `load`."""
    with on_core(1):
        client = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def load(seconds, rates):
        print(seconds, *rates, file=client.stdin, flush=True)
        numbers = [float(word) for word in client.stdout.readline().split()]
        assert numbers, "the client failed"
        return list(zip(numbers[::2], numbers[1::2], strict=True))

    with client:
        # New connections are slow: their caches are empty and their pages unmapped.
        load(3, [0])
        yield load


def report_idle_cost(stock, loaded):
    """Each is a list of throughputs, taken in turn with the other's."""
    shares = [after / before for before, after in zip(stock, loaded, strict=True)]
    low, middle, high = statistics.quantiles(shares, n=4)
    print("\n| with no job | requests/s |\n|---|---|")
    print(f"| stock | {spread(stock, ',.0f')} |\n| with tidegate | {spread(loaded, ',.0f')} |")
    print(f"\nOver {len(shares)} pairs it kept {middle:.3f} (quartiles {low:.3f} to {high:.3f}).")
