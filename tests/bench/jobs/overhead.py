"""What `run` and `throttle` cost while the signal is calm."""

import shlex
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from native import on_core
from service import serving

JOB_SECONDS = 60
MOST_ADDED = 0.03
# Its work is a fixed amount of processor time, so that drift in the machine's speed cancels out.
SPIN = f"import time\nwhile time.process_time() < {JOB_SECONDS}: sum(range(10000))"
PIPED_BYTES = 2 * 10**9
PAIRS = 21
LEAST_SPEED = 0.9


def seconds_for(script):
    began = time.monotonic()
    subprocess.run(["bash", "-o", "pipefail", "-c", script], stdin=subprocess.DEVNULL, check=True)
    return time.monotonic() - began


def run_cost(installed):
    """tidegate and the service share the paced job's core, so all that they use delays it."""
    job = shlex.join([sys.executable, "-c", SPIN])

    def seconds_on(core, script):
        with on_core(core):
            return seconds_for(script)

    with ThreadPoolExecutor(1) as pool:
        # The pool's thread starts here, while it can still inherit every core.
        pool.submit(int).result()
        with on_core(0), serving(installed, "run") as service:
            beside = pool.submit(seconds_on, 1, job)
            paced, bare = seconds_for(f"{service.tidegate('run')} -- {job}"), beside.result()
    added = paced / bare - 1
    print(
        f"\n{'Passed' if added < MOST_ADDED else 'Failed'}. The job took {bare:.2f} s alone and"
        f" {paced:.2f} s under `run`, which adds {added:.1%} (under {MOST_ADDED:.0%} needed)."
    )
    return added < MOST_ADDED


def throttle_speed(installed):
    def speed(middle):
        script = f"head -c {PIPED_BYTES} /dev/zero | {middle} | cat >/dev/null"
        return PIPED_BYTES / seconds_for(script)

    with serving(installed, "throttle") as service:
        throttle = f"{service.tidegate('throttle')} --max {10**12}"
        pairs = [(speed("pv -q"), speed(throttle)) for _ in range(PAIRS)]
    low, middle, high = statistics.quantiles((ours / pv for pv, ours in pairs), n=4)
    print(
        f"\n{'Passed' if middle >= LEAST_SPEED else 'Failed'}. `throttle` ran at {middle:.2f}"
        f" (quartiles {low:.2f} to {high:.2f}) of pv's"
        f" {statistics.median(pv for pv, _ in pairs) / 1e6:,.0f} MB/s ({LEAST_SPEED} needed)."
    )
    return middle >= LEAST_SPEED
