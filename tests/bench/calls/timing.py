"""The processor time of other processes, in rounds that alternate."""

import ctypes
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

ROUNDS = 7
ROUND_SECONDS = 0.03


def processor_seconds(pids):
    # A process that is still running has time that the kernel has yet to count.
    time.sleep(0.001)
    total = 0
    for pid in pids:
        clock = ctypes.c_int()
        assert not ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)), f"{pid} ended"
        total += time.clock_gettime(clock.value)
    return total


@dataclass
class Benchmark:
    pids: list[int]
    run: Callable[[int], object]  # makes that many passes
    calls: int = 1  # in a pass
    passes: int = 1
    seconds: float = math.inf  # for a call, in the best round

    def time_round(self):
        before = processor_seconds(self.pids)
        self.run(self.passes)
        return processor_seconds(self.pids) - before

    def fit_round(self):
        """Finds how many passes fill a round. The client's time counts, to bound the wait."""
        while True:
            began = time.thread_time()
            spent = max(self.time_round(), (time.thread_time() - began) / 3)
            if spent > ROUND_SECONDS / 2:
                return
            self.passes = math.ceil(self.passes * min(ROUND_SECONDS / spent, 10))


def measure(benchmarks):
    for benchmark in benchmarks:
        benchmark.run(1)
        benchmark.fit_round()
    for _ in range(ROUNDS):
        for benchmark in benchmarks:
            benchmark.seconds = min(
                benchmark.seconds, benchmark.time_round() / benchmark.passes / benchmark.calls
            )
