"""What goes wrong in a seeded run. Each fault is a context: leaving it repairs the damage."""

import contextlib
import itertools
import json
import threading

from daemon import eventually
from etcd import encoded
from network import HUB
from relay import Relay


@contextlib.contextmanager
def killed(*victims):
    for victim in victims:
        victim.crash()
    yield
    for victim in victims:
        victim.start()


@contextlib.contextmanager
def frozen(*victims):
    for victim in victims:
        victim.freeze()
    try:
        yield
    finally:
        for victim in victims:
            victim.thaw()


@contextlib.contextmanager
def severed(scene, side, other_side=()):
    scene.network.sever(*([scene.machines[each] for each in part] for part in (side, other_side)))
    yield
    scene.network.heal()


def hold_next_write(fleet, leader, relays):
    """Cuts the relays as the leader writes the limit, and returns that transaction."""
    key = encoded(fleet.prefix + "common/limits/job").encode()
    held, is_held = [], threading.Event()
    signals = itertools.cycle([2, 3, 4])

    def look(piece):
        if b'"compare"' in piece and key in piece and not is_held.is_set():
            # A request that came in several pieces is let through.
            with contextlib.suppress(ValueError):
                held.append(json.loads(piece[piece.index(b"{") :]))
                for relay in relays:
                    relay.cut()
                is_held.set()

    for relay in relays:
        relay.on_request = look
    eventually(lambda: leader.set_signal(next(signals)) or is_held.wait(0.5))
    leader.set_signal(1)
    # A share ends with its member's lease, which would be reason enough to refuse the whole.
    return held[0] | {"success": held[0]["success"][:1]}


@contextlib.contextmanager
def delayed(scene):
    """The other faults seldom catch a write on its way. This one delivers it to the next term."""
    leader, etcd = scene.leader, scene.fleet.etcd
    relays = [Relay(node, HUB) for node in etcd.nodes]
    direct = text = leader.config.read_text()
    for node, relay in zip(etcd.nodes, relays, strict=True):
        text = text.replace(node.url, relay.url)
    assert "error" not in leader.reload(text)
    write = hold_next_write(scene.fleet, leader, relays)
    yield
    scene.late_writes.append(etcd.call("kv/txn", **write))
    for relay in relays:
        relay.heal()
    assert "error" not in leader.reload(direct)
    for relay in relays:
        relay.close()


def other_nodes(scene):
    return [node for node in scene.nodes if node is not scene.node]


# By name: whether the fleet must find another leader meanwhile, and the fault. A scene has the
# `fleet`, its `leader`, another `member`, etcd's `nodes`, and among those the `node` to harm.
# Every third deposes the leader, so each run has a takeover.
FAULTS = {
    "kill the leader": (True, lambda scene: killed(scene.leader)),
    "freeze a member": (False, lambda scene: frozen(scene.member)),
    "partition a node from all": (False, lambda scene: severed(scene, [scene.node])),
    "freeze the leader": (True, lambda scene: frozen(scene.leader)),
    "kill two nodes": (False, lambda scene: killed(*other_nodes(scene))),
    "partition a member": (False, lambda scene: severed(scene, [scene.member])),
    "delay the leader's write": (True, delayed),
    "kill a node": (False, lambda scene: killed(scene.node)),
    "partition a node from its peers": (
        False,
        lambda scene: severed(scene, [scene.node], other_nodes(scene)),
    ),
    "partition the leader": (True, lambda scene: severed(scene, [scene.leader])),
    "kill a member": (False, lambda scene: killed(scene.member)),
    "freeze a node": (False, lambda scene: frozen(scene.node)),
    "partition the leader, a member and a node": (
        True,
        lambda scene: severed(scene, [scene.leader, scene.member, scene.node]),
    ),
    "freeze two nodes": (False, lambda scene: frozen(*other_nodes(scene))),
    "kill every member": (False, lambda scene: killed(*scene.fleet.members)),
}
