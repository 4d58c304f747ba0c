"""A backlog is replayed from a broker that has half a core, beside a producer."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from jvm import QUICK_FLAGS
from monitored import FORGETTING, IN_MEMORY, on_off_keys, tick_rows
from native import POOL, QUOTA_CORES
from pacing_comparison import (
    CONTENDERS,
    UNTHROTTLED,
    Contest,
    Terms,
    best_rate,
    chosen_by,
    fixed_keys,
    judge,
)
from quota import cpu_quota
from traffic import SlowBroker, Traffic, pacing_conf

TOPIC = "persistent://public/default/backlog"
BACKLOG = 200_000
MESSAGE_BYTES = 1024
WARM_UP_SECONDS = 10
TERMS = Terms(
    "Pulsar",
    "messages/s",
    bound=25,
    tick=0.1,
    floor=100,
    ceiling=1_000_000,
    thresholds=(20,),
    phase_ticks=100,
    warm_up_rounds=2,
    # Pulsar's own limit comes in bursts, so the best is far under the unthrottled rate.
    fixed_reach=0.5,
    rival_share=0.6,
)


class Stage:
    """The consumer has a JVM of its own, so that its collector does not delay the producer."""

    def __init__(self, broker, producers, consumers):
        self.broker, self.producers, self.consumers = broker, producers, consumers
        broker.admin("PUT", "persistent/public/default/backlog/subscription/replay")
        consumers.fill(broker, TOPIC, BACKLOG, size=MESSAGE_BYTES)
        self.producer = producers.producer(broker, "costly", "costly", POOL)
        # The JVMs compile both paths before any quota holds.
        with self.job(fixed_keys(TERMS.ceiling // 20)):
            self.load(WARM_UP_SECONDS, 0)

    def load(self, seconds, rate):
        return self.producers.call("load", self.producer, seconds, rate, TERMS.bound)

    def replay(self):
        return self.consumers.consumer(self.broker, TOPIC, "replay", lap=BACKLOG)

    @contextmanager
    def job(self, keys, plugin="adaptive"):
        self.broker.load(FORGETTING)
        self.broker.load(pacing_conf(keys, plugin=plugin))
        with self.replay() as done:
            yield done

    @contextmanager
    def stock_job(self, limit):
        """No subscription is background, so Pulsar's own limiter acts alone."""
        self.broker.load("monitors = { dispatch = { enabled = false; }; };")
        self.broker.set_stock_rate(None if limit == UNTHROTTLED else limit)
        with self.replay() as done:
            yield done
        self.broker.set_stock_rate(None)

    def on_off(self, threshold):
        return self.job(on_off_keys(threshold, TERMS.floor, TERMS.ceiling), "classic")

    def history(self):
        return tick_rows(self.broker.ticks())


def compare(stage):
    """As pacing_comparison's, but also with fixed limits that the shim spreads over each second."""
    chosen = chosen_by("CONTENDERS", CONTENDERS)
    contest = Contest(stage, TERMS, stage.stock_job)
    contest.print_heading()
    no_job = contest.no_job() if "none" in chosen else None
    unthrottled = contest.unthrottled() if chosen & {"unthrottled", "fixed"} else None
    if "fixed" in chosen:
        stock = contest.fixed(unthrottled)
        even = contest.bisect(
            "Even at {:,}", lambda limit: stage.job(fixed_keys(limit)), unthrottled.rate
        )
    on_off = contest.on_off() if "on-off" in chosen else []
    adaptive = contest.adaptive() if "adaptive" in chosen else None
    if chosen != set(CONTENDERS):
        print("\nNo verdict, since some contenders were left out.")
        return True
    passed, reason = judge(no_job, unthrottled, stock, on_off, adaptive)
    print(f"\n{'Passed' if passed else 'Failed'}. {reason}")
    if best_rate(even):
        print(f"It did {adaptive.rate / best_rate(even):.2f} times the best even limit's work.")
    return passed


def pacing():
    with (
        cpu_quota(QUOTA_CORES) as quota,
        tempfile.TemporaryDirectory(prefix="tidegate-pulsar-", dir=IN_MEMORY) as folder,
        SlowBroker(Path(folder), FORGETTING, flags=QUICK_FLAGS) as broker,
        Traffic() as producers,
        Traffic() as consumers,
    ):
        stage = Stage(broker, producers, consumers)
        quota.add(broker.process.pid)
        return compare(stage)
