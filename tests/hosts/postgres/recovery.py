"""Under stock pgbench, does the limit come back after a peak that overloads the server alone?"""

import signal
import statistics
import time
from contextlib import contextmanager

from bench_server import TERMS, under_quota
from native import POOL
from pacing_comparison import SHARES, adaptive_keys, print_history, print_row

PEAKS = 3
PEAK_SECONDS = 3
# So many that they queue inside the server. A small pool that is flat out stays within the bound.
PEAK_CLIENTS = 80
WARM_UP_SECONDS = 12
STEADY_SECONDS = 2
RECOVERED_SHARE = 0.8
# The time that `adaptive` may take to cross its whole range.
DEADLINE_SECONDS = 1000 * TERMS.tick
PGBENCH = ("pgbench", "-n", "-M", "prepared")


def flat_out(server, clients):
    """Gives pgbench's transactions a second."""
    output = server.run(*PGBENCH, "-c", clients, "-T", PEAK_SECONDS)
    return float(output.split("tps = ")[1].split()[0])


@contextmanager
def light_load(server, capacity):
    longest = round(WARM_UP_SECONDS + DEADLINE_SECONDS + 60)
    load = server.spawn(*PGBENCH, "-c", POOL, "-R", SHARES[0] * capacity, "-T", longest)
    try:
        yield
    finally:
        load.terminate()
        output = load.communicate()[0]
    assert load.returncode == -signal.SIGTERM, output


def limit_of(server):
    return server.sql('SELECT "limit" FROM tidegate.status')


def limits(server, seconds):
    """Gives the limit once a tick."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        yield limit_of(server)
        time.sleep(TERMS.tick)


def failure_of_peaks(server, capacity):
    """Prints a row for each peak, and gives what went wrong, if anything did."""
    with light_load(server, capacity):
        time.sleep(WARM_UP_SECONDS - STEADY_SECONDS)
        before = statistics.median(limits(server, STEADY_SECONDS))
    # Every peak has the same target, so that a limit cannot pass by sinking a little each time.
    target = RECOVERED_SHARE * before
    if target <= TERMS.floor:
        return "The limit stayed at its floor under the light load."
    for number in range(1, PEAKS + 1):
        peak_latency = 1000 * PEAK_CLIENTS / flat_out(server, PEAK_CLIENTS)
        after, began = limit_of(server), time.monotonic()
        with light_load(server, capacity):
            is_back = any(limit >= target for limit in limits(server, DEADLINE_SECONDS))
            seconds = f"{time.monotonic() - began:.1f}" if is_back else "never"
            print_row(str(number), f"{peak_latency:.0f}", f"{before:,.0f}", f"{after:,}", seconds)
            if after >= target:
                return "The limit did not fall in a peak."
            if not is_back:
                return f"The limit was not back within {DEADLINE_SECONDS:g} s."
            time.sleep(STEADY_SECONDS)
    return None


def recovery(installed):
    with under_quota(installed, "recovery") as stage:
        capacity = flat_out(stage.server, POOL)
        print(f"\nRecovery: pgbench has a capacity of {capacity:,.0f} transactions/s.\n")
        print_row("peak", "mean latency, ms", "limit before", "at its end", "seconds to recover")
        print("|---|---|---|---|---|")
        with stage.job(adaptive_keys(TERMS)):
            failure = failure_of_peaks(stage.server, capacity)
            print_history(stage)
    print(f"\nFailed. {failure}" if failure else "\nPassed. The limit came back after each peak.")
    return not failure
