"""What the shim costs a broker that has nothing to refuse: small publishes, flat out."""

import os
import signal
import statistics
import tempfile
from contextlib import ExitStack
from pathlib import Path

from broker import Broker
from driver import ROOT
from monitored import IN_MEMORY
from native import on_core
from pacing_comparison import measure_capacity
from traffic import Traffic

TARGET = 0.98
WINDOW = 500
# Two JVMs can compile the same code differently, so one pair of brokers is not enough.
STARTS = 2
# In turns, since a client hangs up on a broker that is frozen for 30 s.
WARM_UPS = 3
WARM_UP_SECONDS = 10
PAIRS = 20
SECONDS = float(os.environ.get("PHASE_SECONDS", "0.5"))
# As for a user, the JVMs have both of their compilers.
FLAGS = ["-XX:+UseSerialGC"]


class Side:
    """A broker that is frozen between its runs, or its timers would take from the other's."""

    def __init__(self, broker, traffic):
        self.process, self.traffic = broker.process, traffic
        self.producer = traffic.producer(broker, "small", "small", WINDOW)
        self.process.send_signal(signal.SIGSTOP)

    def rate(self, seconds):
        def load(seconds, rate):
            return self.traffic.call("load", self.producer, seconds, rate, 0)

        self.process.send_signal(signal.SIGCONT)
        rate = measure_capacity(load, seconds)
        self.process.send_signal(signal.SIGSTOP)
        return rate


def start_broker(stack, conf):
    folder = tempfile.TemporaryDirectory(prefix="tidegate-pulsar-", dir=IN_MEMORY)
    return stack.enter_context(Broker(Path(stack.enter_context(folder)), conf, flags=FLAGS))


def measure_pairs():
    """Gives the stock rate and the shim's in each pair. They take turns to go first."""
    sample = (ROOT / "conf/pulsar.conf").read_text()
    with ExitStack() as stack:
        with on_core(0):
            brokers = [start_broker(stack, conf) for conf in (None, sample)]
        with on_core(1):
            traffic = stack.enter_context(Traffic(FLAGS))
        sides = [Side(broker, traffic) for broker in brokers]
        for each in sides * WARM_UPS:
            each.rate(WARM_UP_SECONDS)
        pairs = []
        for index in range(PAIRS):
            step = -1 if index % 2 else 1
            pairs.append([each.rate(SECONDS) for each in sides[::step]][::step])
        return pairs


def idle():
    pairs = []
    print()
    for _ in range(STARTS):
        fresh = measure_pairs()
        share = statistics.median(shim / stock for stock, shim in fresh)
        print(f"A new pair of brokers: the shim keeps {share:.3f}.")
        pairs += fresh
    low, middle, high = statistics.quantiles((shim / stock for stock, shim in pairs), n=4)
    passed = middle >= TARGET or high >= 1
    print(
        f"{'Passed' if passed else 'Failed'}. With nothing to refuse, the shim keeps {middle:.3f}"
        f" (quartiles {low:.2f} to {high:.2f}) of a stock broker's"
        f" {statistics.median(stock for stock, _ in pairs):,.0f} publishes/s."
    )
    return passed
