"""Producers and consumers in bulk, and the files and brokers that pace them."""

import itertools
import subprocess
from contextlib import contextmanager

from broker import Broker, java
from driver import BUILD
from jvm import QUICK_FLAGS
from monitored import ticks_of

NAMES = map(str, itertools.count())
REPLAYS = 'prefix = { subscription = "replay"; };'


def pacing_conf(keys, condition=REPLAYS, plugin="adaptive"):
    """`keys` are the monitor's, and `condition` picks the background subscriptions."""
    return f"""plugin = "{plugin}";
monitors = {{ dispatch = {{ {keys} }}; }};
routers = {{ subscriptions = {{
  backends = {{ background = {{}}; foreground = {{}}; }};
  rules = ( {{ {condition} to = "background"; }} );
  default = "foreground";
}}; }};
"""


class SlowBroker(Broker):
    """With SlowWrites.java."""

    def __init__(self, folder, conf, settings=None, **options):
        settings = {"brokerEntryPayloadProcessors": "SlowWrites", **(settings or {})}
        super().__init__(folder, conf, settings, **options)
        self.class_path += f":{BUILD}/classes/pulsar"

    def ticks(self):
        return ticks_of(self.command("history")[1])

    def set_stock_rate(self, rate):
        """Pulsar's own limit for each subscription, in messages a second. None removes it."""
        path = "namespaces/public/default/subscriptionDispatchRate"
        if rate is None:
            self.admin("DELETE", path)
        else:
            limits = {"dispatchThrottlingRateInMsg": rate, "dispatchThrottlingRateInByte": -1}
            self.admin("POST", path, {**limits, "ratePeriodInSecond": 1})


class Traffic:
    """A JVM that runs Traffic.java, for a `with` block."""

    def __init__(self, flags=QUICK_FLAGS):
        self.process = subprocess.Popen(
            java("Traffic", flags=flags), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def call(self, *words):
        print(*words, file=self.process.stdin, flush=True)
        outcome, _, text = self.process.stdout.readline().partition(" ")
        assert outcome == "ok", text or "the client ended"
        return [int(word) for word in text.split()]

    def fill(self, broker, topic, count, batch=1, size=8):
        self.call("fill", broker.url, topic, count, batch, size)

    @contextmanager
    def consumer(self, broker, topic, subscription, kind="Exclusive", lap=0):
        """Gives a function that counts what it has received. TrafficSink.java explains `lap`."""
        name = next(NAMES)
        self.call("subscribe", name, broker.url, topic, subscription, kind, lap)
        try:
            yield lambda: self.call("received", name)[0]
        finally:
            self.call("close", name)

    def producer(self, broker, topic, producer_name, window=1):
        """Gives a name for the ops `send` and `load`."""
        name = next(NAMES)
        self.call("produce", name, broker.url, topic, producer_name, window)
        return name
