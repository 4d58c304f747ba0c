"""A real cluster of two shards, the first of which has a replica."""

import binascii
import itertools

from daemon import eventually
from helpers import await_agreement
from server import fields, free_port

SLOTS = 16384


def slot_of(name):
    return binascii.crc_hqx(name.encode(), 0) % SLOTS


def tag_in(slot):
    return next(f"{{{tag}}}" for tag in itertools.count() if slot_of(str(tag)) == slot)


def id_of(node):
    return node("CLUSTER", "MYID")


def start_node(start, *options):
    return start(None, "--cluster-enabled", "yes", "--cluster-port", free_port(), *options)


def store(node, keys):
    pipeline = node.client.pipeline(transaction=False)
    for key in keys:
        pipeline.execute_command("SET", key, 1)
    pipeline.execute()


def open_slot(slot, source, target):
    target("CLUSTER", "SETSLOT", slot, "IMPORTING", id_of(source))
    source("CLUSTER", "SETSLOT", slot, "MIGRATING", id_of(target))


def move_keys(slot, source, target, most=10000):
    if keys := source("CLUSTER", "GETKEYSINSLOT", slot, most):
        source("MIGRATE", "127.0.0.1", target.port, "", 0, 60000, "KEYS", *keys)


class Cluster:
    def __init__(self, start):
        self.nodes = [start_node(start, "--appendonly", "yes") for _ in range(3)]
        self.first, self.second, self.replica = self.nodes
        self.first("CLUSTER", "ADDSLOTSRANGE", 0, SLOTS // 2 - 1)
        self.second("CLUSTER", "ADDSLOTSRANGE", SLOTS // 2, SLOTS - 1)
        for epoch, node in enumerate(self.nodes, 1):
            node("CLUSTER", "SET-CONFIG-EPOCH", epoch)
        for node, other in itertools.combinations(self.nodes, 2):
            bus = fields(other("CONFIG", "GET", "cluster-port"))["cluster-port"]
            node("CLUSTER", "MEET", "127.0.0.1", other.port, bus)
        self.await_up()
        self.replica("CLUSTER", "REPLICATE", id_of(self.first))
        eventually(lambda: self.replica.info("master_link_status", "replication") == "up")

    @property
    def primaries(self):
        return [self.first, self.second]

    def await_up(self):
        eventually(lambda: all("state:ok" in node("CLUSTER", "INFO") for node in self.nodes))

    def slots_of(self, node):
        ranges = node("CLUSTER", "SLOTS")
        owned = (range(low, high + 1) for low, high, owner, *_ in ranges if owner[1] == node.port)
        return set(itertools.chain(*owned))

    def fill(self, prefix, count):
        """Spreads about that many keys over each shard."""
        for node in self.primaries:
            slots = self.slots_of(node)
            keys = (f"{prefix}:{number}" for number in range(2 * count))
            store(node, (key for key in keys if slot_of(key) in slots))

    def keys(self, pattern):
        return sorted(key for node in self.primaries for key in node("KEYS", pattern))

    def migrate(self, slot, source, target):
        open_slot(slot, source, target)
        self.finish_migration(slot, source, target)

    def finish_migration(self, slot, source, target):
        move_keys(slot, source, target)
        # Otherwise the target may think its epoch the highest, and lose the slot again.
        self.await_gossip(self.primaries)
        for node in (target, source):
            node("CLUSTER", "SETSLOT", slot, "NODE", id_of(target))

    def await_gossip(self, nodes):
        def epochs(node):
            rows = (row.split() for row in node("CLUSTER", "NODES").splitlines())
            return frozenset((row[0], row[6]) for row in rows if len(row) > 8)

        eventually(lambda: len(set(map(epochs, nodes))) == 1)

    def fail_over(self):
        self.await_gossip(self.nodes)
        self.replica("CLUSTER", "FAILOVER")
        eventually(lambda: self.first("ROLE")[0] == "slave")
        self.first, self.replica = self.replica, self.first

    def empty(self):
        for node in self.primaries:
            node("FLUSHALL")
            node("TIDEGATE", "RESUME")
        await_agreement(self.first, self.replica)
