"""A partition's move, as Kafka's settings and the receiver's disk show it."""

import time

from cluster import until

FETCH_BYTES = 256 << 10
WINDOW_SECONDS = 3
SETTINGS = {
    # Each replica fetch waits out its time for more than it may take. That holds an unthrottled
    # copy to 12 MB/s on any machine, so a move outlasts the shim's first look.
    "replica.fetch.max.bytes": FETCH_BYTES,
    "replica.fetch.min.bytes": 4 << 20,
    "replica.fetch.wait.max.ms": 20,
    "replication.quota.window.num": WINDOW_SECONDS,
}
UNBOUND = 1_000_000_000
LEADER_RATE = "leader.replication.throttled.rate"
FOLLOWER_RATE = "follower.replication.throttled.rate"


class Move:
    """A partition on the source and the stayer, which may be one. It goes to the last two."""

    def __init__(self, cluster, topic, order=(1, 2, 3), megabytes=40):
        self.cluster = cluster
        self.topic = topic
        self.source, self.stayer, self.target = (cluster.nodes[number] for number in order)
        replicas = list(dict.fromkeys(order[:2]))
        cluster.create(topic, [replicas], record_bytes=20_000, records=50 * megabytes)

    def call(self, op, **fields):
        return self.cluster.call(op, topic=self.topic, **fields)

    def start(self):
        self.call("move", to=[self.stayer.id, self.target.id])
        until(self.copy().exists, self.cluster.logs)

    def lists(self):
        found = self.cluster.throttles("TOPIC", self.topic)
        return {side: set(value.split(",")) for side, value in found.items()}

    def set_list(self, side, value):
        key = f"{side}.replication.throttled.replicas"
        self.cluster.call("alter", type="TOPIC", name=self.topic, key=key, value=value)

    def await_settings(self, lists, rates):
        """`rates` maps each broker that matters to its own."""

        def look():
            return self.lists(), {broker: broker.rates() for broker in rates}

        until(lambda: look() == (lists, rates), lambda: f"{look()}\n{self.cluster.logs()}")

    def our_lists(self):
        leaders = {f"0:00{self.source.id}", f"0:00{self.stayer.id}"}
        return {"leader": leaders, "follower": {f"0:00{self.target.id}"}}

    def await_rate(self, rate):
        sending, receiving = {"leader": f"00{rate}"}, {"follower": f"00{rate}"}
        rates = {self.source: sending, self.stayer: sending, self.target: receiving}
        self.await_settings(self.our_lists(), rates)

    def await_nothing_left(self):
        self.await_settings({}, {broker: {} for broker in self.cluster.brokers})

    def await_records(self, count):
        self.cluster.await_records(self.topic, count)

    def copy(self):
        return self.target.folder / f"data/{self.topic}-0"

    def copied(self):
        return sum(log.stat().st_size for log in self.copy().glob("*.log"))

    def await_progress(self):
        before = self.copied()
        until(lambda: self.copied() > before, self.cluster.logs)

    def assert_at_most(self, rate):
        """Kafka allows a window's worth at once, and a fetch may be under way at either end."""
        started, before = time.monotonic(), self.copied()
        self.cluster.await_replication()
        grown = self.copied() - before
        seconds = time.monotonic() - started + WINDOW_SECONDS + 1
        assert grown <= rate * seconds + 2 * FETCH_BYTES, self.cluster.logs()
        assert self.call("moves") == 1

    def assert_paced(self, rate):
        self.await_progress()
        self.assert_at_most(rate)

    def cancel(self):
        if self.call("moves"):
            self.call("move")
        until(lambda: not self.copy().exists(), self.cluster.logs)

    def await_end(self):
        until(lambda: self.call("moves") == 0, self.cluster.logs)
        until(lambda: self.call("isr") == sorted([self.stayer.id, self.target.id]))

    def assert_nothing_lost(self):
        self.call("produce", rate=0)
        assert self.call("counts")["failures"] == []
        assert self.call("read_back", client_id="audit")["lost"] == 0
