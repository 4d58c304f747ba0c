"""Compares ways of pacing one job in a real server that is short of processor time.

An open-loop load alternates between 15% and 65% of the capacity that is measured at the start.
Harm is the share of requests that are over the host's bound, timed from when they were due.

A benchmark puts its server under a `cpu_quota` (quota.py), and exits with 1 unless
`compare(stage, terms)` is true. Its stage supplies:

    load(seconds, rate)  Runs one phase, and waits for its last reply. Gives the number of requests
                         answered, and of those over the bound. A rate of 0 is flat out.
    job(keys)            A context that runs the job under `adaptive`, with nothing learned and with
                         these keys in its monitor. Gives a function that counts the work done.
    on_off(threshold)    The same for the rule of migration tools: full speed, but wait while a
                         reading is at the threshold or over it. `repeating` can run the rule.
    history()            Gives a row for each of the monitor's ticks. It is called inside `job`.

Leaving either context ends the job, and restores what it used up. The environment may set:

    CONTENDERS     Some of: none unthrottled fixed on-off adaptive. There is then no verdict.
    HISTORY        To print `adaptive`'s ticks.
    PHASE_SECONDS  The length of a phase.
    ROUNDS         The pairs of phases over which `adaptive` is measured.
"""

import math
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

SHARES = (0.15, 0.65)
HARM_BUDGET = 0.03
REQUIRED_GAIN = 1.5
# The rest of the bound is for what the server cannot see.
BUSY_SHARE = 0.8
CAPACITY_SECONDS = 5
UNTHROTTLED = 10**12
# The best fixed limit is sought between the highest to try and this share of it.
LOWEST_SHARE = 1 / 16
CONTENDERS = ("none", "unthrottled", "fixed", "on-off", "adaptive")


@dataclass(frozen=True)
class Terms:
    title: str
    unit: str  # of the job's rate and of its limits
    bound: float  # ms
    tick: float  # seconds
    floor: int
    ceiling: int
    thresholds: tuple[float, ...]  # of the on-off rule
    phase_ticks: int = 40
    warm_up_rounds: int = 1  # not counted: a real job is far longer than its start
    rounds: int = 2  # of `adaptive`; a rival has nothing to learn, and gets one
    bisections: int = 5
    fixed_reach: float = 1  # the highest fixed limit to try, over the unthrottled rate
    rival_share: float = 1  # of a phase's length: a rival settles at once, so less will do


@dataclass(frozen=True)
class Tally:
    work: float = 0
    seconds: float = 0
    requests: int = 0
    late: int = 0

    def __add__(self, other):
        return Tally(*(mine + vars(other)[name] for name, mine in vars(self).items()))

    @property
    def rate(self):
        return self.work / self.seconds

    @property
    def harm(self):
        return self.late / self.requests

    @property
    def is_safe(self):
        return self.harm <= HARM_BUDGET


@contextmanager
def repeating(step):
    """Calls `step` again and again in a thread, until the block ends."""
    ended = threading.Event()

    def repeat():
        while not ended.is_set():
            step()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(repeat)
        try:
            yield
        finally:
            ended.set()
        running.result()


def adaptive_keys(terms):
    limits = f"min_limit = {terms.floor}; max_limit = {terms.ceiling};"
    return f"enabled = true; busy = {BUSY_SHARE * terms.bound:f}; {limits}"


def fixed_keys(limit):
    return f"enabled = true; min_limit = {limit}; max_limit = {limit};"


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_history(stage):
    if os.environ.get("HISTORY"):
        for row in stage.history():
            print(*row, file=sys.stderr)


def measure_capacity(load, seconds=CAPACITY_SECONDS):
    began = time.monotonic()
    requests, _ = load(seconds, 0)
    return requests / (time.monotonic() - began)


class Contest:
    """Each contender prints its rows of the table, and gives a tally for each."""

    def __init__(self, stage, terms, fixed_job=None):
        self.stage, self.terms = stage, terms
        self.fixed_job = fixed_job or (lambda limit: stage.job(fixed_keys(limit)))
        self.seconds = float(os.environ.get("PHASE_SECONDS", terms.phase_ticks * terms.tick))
        self.capacity = measure_capacity(stage.load)

    def phase(self, done, share, seconds):
        before, began = done(), time.monotonic()
        counts = self.stage.load(seconds, share * self.capacity)
        return Tally(done() - before, time.monotonic() - began, *counts)

    def play(self, done, rounds=1, length=1):
        return [self.phase(done, share, length * self.seconds) for share in SHARES * rounds]

    def report(self, label, phases):
        quiet, busy = sum(phases[::2], Tally()), sum(phases[1::2], Tally())
        whole = quiet + busy
        print_row(label, *(f"{t.rate:,.0f} | {t.harm:.1%}" for t in (whole, quiet, busy)))
        return whole

    def rival(self, label, job):
        """A near miss gets a second round, lest one stall of the machine flatter `adaptive`."""
        with job as done:
            phases = self.play(done, length=self.terms.rival_share)
            if HARM_BUDGET < sum(phases, Tally()).harm <= 2 * HARM_BUDGET:
                phases += self.play(done, length=self.terms.rival_share)
        return self.report(label, phases)

    def no_job(self):
        return self.rival("No job", nullcontext(lambda: 0))

    def unthrottled(self):
        return self.rival("Unthrottled", self.fixed_job(UNTHROTTLED))

    def bisect(self, label, job, high):
        """Seeks the best limit for `job(limit)`. `label` is a format with a place for the limit."""
        low = LOWEST_SHARE * high
        tallies = []
        for _ in range(self.terms.bisections):
            limit = math.ceil(math.sqrt(low * high))
            tallies.append(self.rival(label.format(limit), job(limit)))
            low, high = (limit, high) if tallies[-1].is_safe else (low, limit)
        return tallies

    def fixed(self, unthrottled):
        high = self.terms.fixed_reach * unthrottled.rate
        return self.bisect("Fixed at {:,}", self.fixed_job, high)

    def on_off(self):
        return [
            self.rival(f"On-off at {threshold:g}", self.stage.on_off(threshold))
            for threshold in self.terms.thresholds
        ]

    def learner(self, label, job):
        with job as done:
            self.play(done, self.terms.warm_up_rounds)
            phases = self.play(done, int(os.environ.get("ROUNDS", self.terms.rounds)))
            print_history(self.stage)
        return self.report(label, phases)

    def adaptive(self):
        return self.learner("`adaptive`", self.stage.job(adaptive_keys(self.terms)))

    def print_heading(self):
        print(
            f"\n{self.terms.title}: a capacity of {self.capacity:,.0f} requests/s, a bound of"
            f" {self.terms.bound:g} ms, and phases of {self.seconds:g} s.\n"
        )
        print_row("pacing", self.terms.unit, "harm", *(f"at {each:.0%} | harm" for each in SHARES))
        print("|---" * (3 + 2 * len(SHARES)) + "|")


def best_rate(tallies):
    return max((tally.rate for tally in tallies if tally.is_safe), default=0)


def judge(no_job, unthrottled, fixed, on_off, adaptive):
    """Gives whether the benchmark passes, and why."""
    if unthrottled.is_safe:
        return True, "An unthrottled job does no harm here, so there is nothing to win."
    if not no_job.is_safe:
        return False, "The load does harm with no job, so this machine is too noisy to judge."
    # If no limit was safe, the best is below all that were tried.
    gain = adaptive.rate / (best_rate(fixed) or min(tally.rate for tally in fixed))
    reason = f"`adaptive` harmed {adaptive.harm:.1%} of requests (budget {HARM_BUDGET:.0%}), at "
    reason += f"{gain:.2f} times the {'best' if best_rate(fixed) else 'lowest'} fixed rate "
    reason += f"({REQUIRED_GAIN} needed)"
    if best_rate(on_off):
        reason += f" and {adaptive.rate / best_rate(on_off):.2f} times the best on-off rule's."
    else:
        reason += ". No on-off rule kept the budget." if on_off else "."
    return adaptive.is_safe and gain >= REQUIRED_GAIN, reason


def chosen_by(variable, known):
    """The names that an environment variable lists, or else all."""
    chosen = set(os.environ.get(variable, "").split() or known)
    if unknown := chosen.difference(known):
        sys.exit(f"{variable} takes some of {', '.join(known)}, not {min(unknown)}")
    return chosen


def compare(stage, terms, fixed_job=None):
    """Prints a table and a verdict, and gives whether the benchmark passes.

    `fixed_job(limit)` is a context like `job`, for a host that has a fixed throttle of its own.
    """
    chosen = chosen_by("CONTENDERS", CONTENDERS)
    contest = Contest(stage, terms, fixed_job)
    contest.print_heading()
    no_job = contest.no_job() if "none" in chosen else None
    unthrottled = contest.unthrottled() if chosen & {"unthrottled", "fixed"} else None
    rivals = () if unthrottled and unthrottled.is_safe else chosen
    fixed = contest.fixed(unthrottled) if "fixed" in rivals else []
    on_off = contest.on_off() if "on-off" in rivals else []
    adaptive = contest.adaptive() if "adaptive" in chosen else None
    if chosen != set(CONTENDERS):
        print("\nNo verdict, since some contenders were left out.")
        return True
    passed, reason = judge(no_job, unthrottled, fixed, on_off, adaptive)
    print(f"\n{'Passed' if passed else 'Failed'}. {reason}")
    return passed
