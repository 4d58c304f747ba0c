"""The paced delete in a cluster, through slot migrations."""

import random
import re
import shlex
import subprocess

import pytest
from cluster import id_of, move_keys, open_slot, start_node, store, tag_in
from daemon import eventually
from driver import PATIENCE, ROOT
from helpers import await_agreement, await_job, refused
from server import fields

only_valkey = pytest.mark.parametrize("cluster", ["valkey"], indirect=True)


def advance(node, number, percent):
    """Leaves the job paused, once it is that far."""
    node("TIDEGATE", "LIMIT", 500)
    eventually(lambda: node.job(number)["percent"] >= percent, lambda: node.job(number))
    node("TIDEGATE", "PAUSE")


def paused_job(node, percent=0, *options):
    node("TIDEGATE", "PAUSE")
    number = node("TIDEGATE", "DELETE", "old:*", *options)
    if percent:
        advance(node, number, percent)
    return number


def finish(node, number, state="done"):
    node("TIDEGATE", "RESUME")
    return await_job(node, number, state)


def fill_slot(cluster, node, count=300):
    """Its lowest, which a job in Valkey scans first."""
    slot = min(cluster.slots_of(node))
    tag = tag_in(slot)
    store(node, (f"{kind}:{tag}{number}" for number in range(count) for kind in ("old", "kept")))
    return slot


def test_it_deletes_on_its_own_shard_and_reaches_the_replica_and_the_aof(cluster):
    first, second = cluster.primaries
    cluster.fill("old", 2000)
    cluster.fill("kept", 200)
    own, others, kept = len(first("KEYS", "old:*")), second("DBSIZE"), cluster.keys("kept:*")
    first("ACL", "SETUSER", "ops", "on", ">secret", "~old:*", "+@all", "-cluster")
    ops = first.connect(username="ops", password="secret").execute_command
    job = await_job(first, ops("TIDEGATE", "DELETE", "old:*"))
    assert (job["matched"], job["deleted"], job["note"]) == (own, own, "")
    await_agreement(first, cluster.replica)
    first("DEBUG", "LOADAOF")
    assert (first("KEYS", "old:*"), second("DBSIZE"), cluster.keys("kept:*")) == ([], others, kept)
    with refused("read only replica|only on a primary"):
        cluster.replica("TIDEGATE", "DELETE", "*")
    with refused("use CLUSTER FAILOVER"):
        first("TIDEGATE", "FAILOVER")


def test_the_manuals_command_clears_every_shard(cluster):
    cluster.fill("session", 200)
    (line,) = re.findall("redis-cli --cluster call.*", (ROOT / "docs/redis.md").read_text())
    words = shlex.split(line.replace("7000", str(cluster.first.port)))
    subprocess.run(words, check=True, timeout=PATIENCE)
    eventually(lambda: not cluster.keys("*"))


def test_progress_follows_the_keys(cluster):
    cluster.fill("old", 2000)
    keys = cluster.second("DBSIZE")
    job = cluster.second.job(paused_job(cluster.second, 10))
    assert abs(job["percent"] - 100 * job["deleted"] / keys) < 5


def test_it_finds_keys_that_migrate_in_behind_it_and_tells_of_those_that_leave(cluster):
    source, target = cluster.primaries
    cluster.fill("old", 2000)
    slot = fill_slot(cluster, source)
    kept = cluster.keys("kept:*")
    leaving, arriving = paused_job(source), paused_job(target, 10)
    cluster.migrate(slot, source, target)
    assert "run it there too" in finish(source, leaving)["note"]
    assert finish(target, arriving)["note"] == ""
    assert cluster.keys("*") == kept


def test_a_dry_run_counts_once_though_it_scans_twice(cluster):
    source, target = cluster.primaries
    cluster.fill("old", 2000)
    slot = fill_slot(cluster, source)
    number = paused_job(target, 5, "DRYRUN")
    cluster.migrate(slot, source, target)
    assert finish(target, number)["matched"] == len(target("KEYS", "old:*"))


def test_a_half_moved_slot_is_cleared_on_both_sides(cluster):
    source, target = cluster.primaries
    slot = fill_slot(cluster, source)
    kept = cluster.keys("kept:*")
    open_slot(slot, source, target)
    assert await_job(target, target("TIDEGATE", "DELETE", "old:*"))["note"] == ""
    move_keys(slot, source, target, 300)
    assert "run it there too" in await_job(source, source("TIDEGATE", "DELETE", "old:*"))["note"]
    assert source("KEYS", "old:*") == []
    moved = len(target("KEYS", "old:*"))
    number = target("TIDEGATE", "DELETE", "old:*")
    assert f"slot {slot} is being imported" in await_job(target, number, "waiting")["note"]
    cluster.finish_migration(slot, source, target)
    job = await_job(target, number)
    assert (job["matched"], job["deleted"], job["note"]) == (moved, moved, "")
    assert moved > 0
    assert cluster.keys("*") == kept


def test_it_tells_of_keys_that_an_abandoned_migration_left(cluster):
    source, target = cluster.primaries
    slot = fill_slot(cluster, source, 7)
    open_slot(slot, source, target)
    move_keys(slot, source, target)
    for node in cluster.primaries:
        node("CLUSTER", "SETSLOT", slot, "STABLE")
    cluster.fill("old:later", 100)
    stranded = target("KEYS", "old:{*")
    job = await_job(target, target("TIDEGATE", "DELETE", "old:*"))
    assert job["note"] == "7 matching keys remain in slots that this shard does not serve"
    assert sorted(target("KEYS", "old:*")) == sorted(stranded)


def test_no_key_escapes_random_migrations(cluster):
    chance = random.Random(16)
    cluster.fill("old", 4000)
    homes = {fill_slot(cluster, node, 100): node for node in cluster.primaries}
    kept = cluster.keys("kept:*")
    numbers = {node: paused_job(node) for node in cluster.primaries}
    for step in range(1, 5):
        slot = chance.choice(sorted(homes))
        source = homes[slot]
        (target,) = set(cluster.primaries) - {source}
        open_slot(slot, source, target)
        move_keys(slot, source, target, chance.randrange(1, 200))
        node = chance.choice(cluster.primaries)
        advance(node, numbers[node], step)
        cluster.finish_migration(slot, source, target)
        homes[slot] = target
    for node in cluster.primaries:
        node("TIDEGATE", "RESUME")
    for node, number in numbers.items():
        await_job(node, number)
    assert cluster.keys("*") == kept
    await_agreement(cluster.first, cluster.replica)


def test_it_finds_keys_that_return_when_a_migration_is_rolled_back(cluster):
    source, target = cluster.primaries
    cluster.fill("old", 2000)
    slot = fill_slot(cluster, source)
    number = paused_job(source)
    open_slot(slot, source, target)
    move_keys(slot, source, target)
    advance(source, number, 10)
    source("CLUSTER", "SETSLOT", slot, "STABLE")
    move_keys(slot, target, source)
    target("CLUSTER", "SETSLOT", slot, "STABLE")
    finish(source, number)
    assert source("KEYS", "old:*") == []


def begin_atomic_migration(cluster, slot, source, target):
    cluster.await_gossip(cluster.primaries)
    source("DEBUG", "SLOTMIGRATION", "PREVENT-PAUSE", 1)
    source("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", slot, slot, "NODE", id_of(target))
    eventually(lambda: latest_migration(source)["state"] == "waiting-to-pause")


def end_atomic_migration(source, target):
    source("DEBUG", "SLOTMIGRATION", "PREVENT-PAUSE", 0)
    eventually(
        lambda: all(latest_migration(node)["state"] == "success" for node in (source, target))
    )


def latest_migration(node):
    return fields(node("CLUSTER", "GETSLOTMIGRATIONS")[0])


@only_valkey
def test_its_deletes_follow_an_atomic_migration(cluster):
    cluster.fill("old", 200)
    begin_atomic_migration(cluster, fill_slot(cluster, cluster.first), *cluster.primaries)
    kept = cluster.keys("kept:*")
    for node in cluster.primaries:
        assert await_job(node, node("TIDEGATE", "DELETE", "old:*"))["note"] == ""
    end_atomic_migration(*cluster.primaries)
    assert sorted(cluster.second("KEYS", "*")) == kept


@only_valkey
def test_it_finds_keys_that_an_atomic_migration_brings(cluster):
    source, target = cluster.primaries
    cluster.fill("old", 2000)
    begin_atomic_migration(cluster, fill_slot(cluster, source), source, target)
    leaving, arriving = paused_job(source), paused_job(target, 10)
    end_atomic_migration(source, target)
    assert "run it there too" in finish(source, leaving)["note"]
    finish(target, arriving)
    assert (cluster.keys("old:*"), len(cluster.keys("kept:*"))) == ([], 300)


@only_valkey
def test_it_finds_a_slot_that_leaves_and_returns_atomically(cluster):
    home, away = cluster.primaries
    cluster.fill("old", 2000)
    slot = fill_slot(cluster, home)
    number = paused_job(home)
    begin_atomic_migration(cluster, slot, home, away)
    end_atomic_migration(home, away)
    advance(home, number, 5)
    begin_atomic_migration(cluster, slot, away, home)
    end_atomic_migration(away, home)
    finish(home, number)
    assert home("KEYS", "old:*") == []


@only_valkey
def test_it_never_goes_on_in_a_flushed_slot(cluster):
    node = cluster.first
    number = paused_job(node)
    node("CLUSTER", "FLUSHSLOT", fill_slot(cluster, node))
    fill_slot(cluster, node)
    assert "FLUSHSLOT" in finish(node, number, "interrupted")["note"]
    assert node("DBSIZE") == 600


def test_it_waits_while_the_cluster_is_down(cluster):
    node = cluster.second
    cluster.fill("old", 200)
    keys = node("DBSIZE")
    slot = max(cluster.slots_of(node))
    number = paused_job(node)
    node("CLUSTER", "DELSLOTS", slot)
    eventually(lambda: "state:fail" in node("CLUSTER", "INFO"))
    assert "down" in finish(node, number, "waiting")["note"]
    node("CLUSTER", "ADDSLOTS", slot)
    job = await_job(node, number)
    assert (job["matched"], job["deleted"], node("DBSIZE")) == (keys, keys, 0)
    cluster.await_up()


def test_a_failover_ends_it(cluster):
    old, new = cluster.first, cluster.replica
    cluster.fill("old", 2000)
    number = paused_job(old, 2)
    old("TIDEGATE", "LIMIT", 100)
    cluster.fail_over()
    assert "replica" in await_job(old, number, "interrupted")["note"]
    await_job(new, new("TIDEGATE", "DELETE", "old:*"))
    await_agreement(old, new)
    assert old("DBSIZE") == 0


def test_a_job_is_refused_if_it_cannot_see_the_slots(start):
    node = start_node(start, "--rename-command", "CLUSTER", "")
    with refused("a job needs CLUSTER NODES"):
        node("TIDEGATE", "DELETE", "*")
    assert node("TIDEGATE", "JOBS") == []
