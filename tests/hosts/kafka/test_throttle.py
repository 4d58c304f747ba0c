"""Partition moves between real brokers."""

import json
import subprocess

import pytest
from cluster import BEAN, QUICK_JAVA, REPORTERS, SHIM, TEST_JAVA, until
from daemon import replace
from monitored import FORGETTING
from moves import FETCH_BYTES, FOLLOWER_RATE, LEADER_RATE, UNBOUND, Move
from rules import CEILING, FLOOR, conf, fixed

OFF = "enabled = false;"
OBSERVING = "enabled = true; observe = true;"


@pytest.fixture(scope="module")
def standing(cluster):
    return Move(cluster, "standing")


@pytest.fixture
def move(cluster, standing):
    """A move that is never let finish. At a steady rate the shim writes nothing to race with."""
    cluster.load(fixed(FLOOR))
    yield standing
    standing.cancel()
    standing.await_nothing_left()


def command(broker, *words):
    line = [*QUICK_JAVA, "-jar", SHIM, str(broker.process.pid), *words]
    return json.loads(subprocess.run(line, capture_output=True, check=True, timeout=120).stdout)


def test_the_throttle_follows_the_load_and_goes_with_the_move(cluster):
    cluster.load(conf())
    # The brokers must compress these records, which takes measurable time.
    cluster.create("load", [[1], [2], [3]], record_bytes=100_000, compression="gzip")
    move = Move(cluster, "paced")

    def set_load(is_on):
        cluster.call("produce", topic="load", rate=30 * is_on)
        move.call("produce", rate=10 * is_on)

    set_load(True)
    move.start()
    move.await_rate(FLOOR)
    set_load(False)
    move.await_rate(CEILING)
    assert move.source.metric("monitor_limit.reassignment") == CEILING
    # Kafka counts only what it throttles, so it has understood the lists.
    for broker, quota in ((move.source, "Leader"), (move.target, "Follower")):
        bean = f"kafka.server:type={quota}Replication"
        until(lambda broker=broker, bean=bean: broker.jmx("attribute", bean, "byte-rate") > 0)
    set_load(True)
    move.await_rate(FLOOR)

    cluster.load(conf(floor=2 * FLOOR))
    move.await_rate(2 * FLOOR)
    cluster.write(conf(keys="enabeld = true;"))
    until(lambda: move.source.metric("last_reload_ok") == 0)
    assert "enabeld" in move.source.log()
    move.await_rate(2 * FLOOR)
    cluster.load(conf(plugin="adaptive"))
    assert json.loads(move.source.jmx("attribute", BEAN, "Status"))["plugin"] == "adaptive"
    move.await_rate(FLOOR)

    cluster.load(fixed(UNBOUND))
    move.await_end()
    move.await_nothing_left()
    set_load(False)
    move.assert_nothing_lost()
    assert cluster.call("counts", topic="load")["failures"] == []


def test_a_lower_limit_leaves_no_debt_from_the_higher_one(cluster, move):
    """Kafka copies nothing while this average is over the limit."""

    def average():
        return move.target.jmx("attribute", "kafka.server:type=FollowerReplication", "byte-rate")

    cluster.load(fixed(1_500_000))
    move.start()
    move.await_rate(1_500_000)
    until(lambda: average() > 1_000_000)
    assert "error" not in move.target.request("set_limit", name="reassignment", limit=10_000)
    assert average() < 500_000
    move.target.control("resume")


def test_a_pause_holds_the_move_but_not_the_replicas_in_sync(cluster, move):
    move.start()
    assert "error" not in command(move.source, "pause", "drill é")
    for broker in (move.stayer, move.target):
        broker.invoke("pause", "drill")
    move.await_rate(1)
    move.call("produce", rate=50)
    move.await_records(100)
    move.call("produce", rate=0)
    assert (move.call("isr"), move.call("moves")) == ([1, 2], 1)
    assert move.source.metric("monitor_manual.reassignment") == 1
    history = move.source.request("history", name="reassignment")["entries"]
    assert "drill é" in [entry.get("reason") for entry in history]
    for broker in cluster.brokers:
        broker.invoke("resume", "done")
    move.await_rate(FLOOR)


@pytest.mark.parametrize("side", ["source", "target"])
def test_a_pause_holds_a_move_from_its_start(cluster, move, side):
    cluster.load(conf(keys=OFF))
    broker = getattr(move, side)
    broker.control("pause")
    move.start()
    cluster.await_replication()
    assert move.copied() <= 2 * FETCH_BYTES
    move.cancel()
    broker.control("resume")


@pytest.mark.parametrize(("topic", "keys"), [("off", OFF), ("observed", OBSERVING)])
def test_a_monitor_that_stops_pacing_leaves_the_move_unthrottled(cluster, topic, keys):
    """At the floor, this move would outlast the test's patience."""
    cluster.load(fixed(FLOOR))
    move = Move(cluster, topic, megabytes=15)
    move.start()
    move.await_rate(FLOOR)
    cluster.load(conf(keys=keys))
    move.await_end()
    move.await_nothing_left()
    assert move.target.metric("kafka_pacing") == 0


def test_a_renamed_monitor_leaves_its_floor_or_its_pause(cluster, move):
    move.start()
    move.await_rate(FLOOR)
    cluster.load(FORGETTING)
    move.assert_paced(FLOOR)
    move.await_rate(FLOOR)
    assert "no accepted file has a monitor" in move.target.job()["held"]
    assert move.target.metric("kafka_pacing") == 0

    cluster.load(fixed(FLOOR))
    move.target.control("pause")
    replace(move.source.conf, conf(keys=OFF))
    replace(move.target.conf, FORGETTING)
    until(lambda: move.target.job()["held"] and not move.source.rates())
    move.assert_at_most(0)
    assert move.target.rates() == {"follower": "001"}
    cluster.load(fixed(FLOOR))
    assert move.target.metric("monitor_manual.reassignment") == 1
    move.target.control("resume")


def test_a_pause_holds_under_an_operators_throttle_and_then_gives_it_back(cluster, move):
    rate = 6 * FLOOR
    cluster.load(conf(keys=OFF))
    cluster.await_replication()
    key = "follower.replication.throttled.replicas"
    cluster.call("alter", type="TOPIC", name="witness", key=key, value="*")
    move.set_list("follower", "0:3")
    move.target.alter(FOLLOWER_RATE, str(rate))
    until(move.target.rates)
    move.target.control("pause")
    move.start()
    # This also needs the witness, which the operator has listed, to go on replicating.
    cluster.await_replication()
    assert move.copied() == 0
    assert move.target.rates() == {"follower": str(rate)}

    cluster.call("alter", type="TOPIC", name="witness", key=key, value=None)
    move.target.control("resume")
    move.assert_paced(rate)
    cluster.load(fixed(FLOOR))
    until(lambda: f"{FOLLOWER_RATE} of {rate} applies" in (move.target.job()["note"] or ""))
    assert move.target.metric("kafka_pacing") == 0
    move.set_list("follower", None)
    move.target.alter(FOLLOWER_RATE, None)


@pytest.mark.parametrize("entries", ["0:1", "*"])
def test_an_operators_entries_with_no_rate_do_not_defeat_the_limit(move, entries):
    for side in ("leader", "follower"):
        move.set_list(side, entries)
    move.start()
    move.assert_paced(FLOOR)
    move.target.control("pause")
    move.assert_at_most(0)
    move.target.control("resume")
    assert move.target.metric("kafka_pacing") == 1
    for side in ("leader", "follower"):
        move.set_list(side, None)


def test_a_move_is_paced_though_its_topics_lists_are_full(cluster, move):
    """Other brokers' entries fill the lists, as they do when a thousand partitions move."""
    move.start()
    move.await_rate(FLOOR)
    full = ",".join(f"0:00{broker}" for broker in range(1000, 1000 + 2**15 // len("0:001000,")))
    full += ",0:00999"
    assert len(full) == 2**15 - 1
    for side in ("leader", "follower"):
        move.set_list(side, full)
    for broker in (move.source, move.target):
        until(lambda broker=broker: "no room for more" in broker.log(), cluster.logs)
    move.assert_paced(FLOOR)
    assert "0:003" not in move.lists()["follower"]


def test_an_operators_throttle_from_before_the_move_is_left_alone(move):
    lists = {"leader": {"0:1", "0:2"}, "follower": {"*"}}
    rates = {move.source: {"leader": "5000"}, move.stayer: {}, move.target: {"follower": "6000"}}
    for side, entries in lists.items():
        move.set_list(side, ",".join(entries))
    move.source.alter(LEADER_RATE, "5000")
    move.target.alter(FOLLOWER_RATE, "6000")
    move.await_settings(lists, rates)
    move.start()
    for broker in move.cluster.brokers:
        until(lambda broker=broker: "throttled.replicas on standing" in broker.log())
    move.await_settings(lists, rates)

    for side in lists:
        move.set_list(side, None)
    move.await_settings(move.our_lists(), {**rates, move.stayer: {"leader": f"00{FLOOR}"}})
    move.call("move")
    move.await_settings({}, rates)
    move.source.alter(LEADER_RATE, None)
    move.target.alter(FOLLOWER_RATE, None)


def test_an_operators_throttle_from_midway_is_left_alone(cluster, move):
    move.start()
    move.await_rate(FLOOR)
    move.source.alter(LEADER_RATE, str(FLOOR))
    until(lambda: move.source.rates() == {"leader": str(FLOOR)})
    cluster.call("alter", type="BROKER", name="", key=FOLLOWER_RATE, value="7000")
    cluster.load(fixed(CEILING))
    rates = {move.source: {"leader": str(FLOOR)}, move.target: {}}
    move.await_settings(move.our_lists(), {**rates, move.stayer: {"leader": f"00{CEILING}"}})

    move.set_list("leader", "0:1")
    move.await_settings({**move.our_lists(), "leader": {"0:1"}}, {**rates, move.stayer: {}})
    move.call("move")
    move.await_settings({"leader": {"0:1"}}, rates)
    move.set_list("leader", None)
    move.source.alter(LEADER_RATE, None)
    cluster.call("alter", type="BROKER", name="", key=FOLLOWER_RATE, value=None)


def test_a_broker_that_stops_pacing_midway_clears_its_own(move):
    move.start()
    move.await_rate(FLOOR)
    replace(move.source.conf, conf(keys=OBSERVING))
    move.stayer.alter("metric.reporters", REPORTERS.split(",")[0])
    move.await_settings({"follower": {"0:003"}}, {move.source: {}, move.stayer: {}})
    assert "metric.reporters lacks" in move.stayer.invoke("pause", "drill")["error"]["message"]
    move.stayer.control("resume")
    replace(move.source.conf, fixed(FLOOR))
    move.stayer.alter("metric.reporters", REPORTERS)
    move.await_rate(FLOOR)


def test_a_removed_reporter_clears_its_own_after_a_failure(cluster, move):
    login = cluster.folder / "admin.properties"
    move.start()
    move.await_rate(FLOOR)
    replace(login, "request.timeout.ms=soon\n")
    until(lambda: "Invalid value soon" in move.target.log(), cluster.logs)
    move.target.alter("metric.reporters", REPORTERS.split(",")[0])
    until(lambda: "the reporter has stopped" in move.target.log(), cluster.logs)
    replace(login, "")
    move.await_settings({"leader": move.our_lists()["leader"]}, {move.target: {}})
    move.target.alter("metric.reporters", REPORTERS)
    move.await_rate(FLOOR)


def test_a_topic_that_the_shim_may_not_read_is_paced_and_holds_up_no_other(cluster, move):
    secret = Move(cluster, "secret")
    deny = [*TEST_JAVA, "Deny", f"127.0.0.1:{move.source.port}", secret.topic]
    subprocess.run(deny, check=True, timeout=120)
    secret.start()
    until(lambda: "TopicAuthorizationException" in move.source.log(), cluster.logs)
    secret.assert_paced(FLOOR)
    secret.cancel()
    move.start()
    move.await_rate(FLOOR)
    assert "cannot keep the throttle settings of secret" in move.source.log()


def test_an_old_replica_catches_up_through_a_pause_and_with_no_native_library(cluster, move):
    move.start()
    move.await_rate(FLOOR)
    for broker in (move.source, move.target):
        broker.invoke("pause", "drill")
    # This keeps the old replica behind for as long as the test needs.
    move.set_list("follower", "0:2")
    move.stayer.alter(FOLLOWER_RATE, "1")
    until(lambda: "follower" in move.stayer.rates())
    move.stayer.kill()
    until(lambda: move.call("isr") == [1])
    move.call("produce", rate=50)
    move.await_records(50)

    move.stayer.start(f"-Dtidegate.native.dir={cluster.folder}/absent")
    gap = "sends standing-0 unthrottled while an old replica catches up"
    until(lambda: gap in (move.source.job()["note"] or ""), cluster.logs)
    assert move.source.metric("kafka_pacing") == 0
    assert gap in move.source.invoke("pause", "again")["error"]["message"]
    move.assert_at_most(0)
    move.set_list("follower", None)
    move.stayer.alter(FOLLOWER_RATE, None)
    until(lambda: move.call("isr") == [1, 2], cluster.logs)
    assert "cannot load the native library" in move.stayer.log()
    rates = {move.source: {"leader": "001"}, move.stayer: {"leader": f"00{FLOOR}"}}
    move.await_settings(move.our_lists(), rates)
    until(lambda: move.source.job()["note"] is None)
    assert move.call("moves") == 1
    move.assert_nothing_lost()
    for broker in (move.source, move.target):
        broker.invoke("resume", "done")
    move.stayer.record.unlink()
    move.await_settings({**move.our_lists(), "leader": {"0:001"}}, {move.stayer: {}})


def test_nothing_is_left_after_the_source_and_the_target_are_killed(cluster):
    """Broker 2 may lack its library by now, so only the others' settings are awaited."""
    cluster.write(fixed(FLOOR))
    cluster.create("idle", [[1, 2]], record_bytes=10_000, records=20)
    move = Move(cluster, "killed")
    move.call("produce", rate=10)
    move.start()
    until(lambda: "0:001" in move.lists().get("leader", ()) and move.source.rates())
    until(move.target.rates)
    move.source.alter("tidegate.config", str(move.target.conf))
    # Kafka replays this at each start, which reloads.
    move.source.alter("tidegate.reload", "before the kill")
    move.source.kill()
    move.target.kill()
    cluster.write(fixed(UNBOUND))
    move.target.start()
    move.await_end()
    move.await_settings({}, {move.stayer: {}, move.target: {}})

    # As if every broker had been down when a move of this topic ended.
    key = "leader.replication.throttled.replicas"
    cluster.call("alter", type="TOPIC", name="idle", key=key, value="0:002,0:1")
    replace(move.source.conf, "monitors = {")
    move.source.start()
    cluster.await_brokers(cluster.brokers)
    move.await_nothing_left()
    until(lambda: cluster.throttles("TOPIC", "idle") == {"leader": "0:1"})
    move.assert_nothing_lost()
    complaint = f"{move.source.conf}:1:"
    until(lambda: f"cleared {LEADER_RATE}" in move.source.log().partition(complaint)[2])
    assert move.source.metric("generation") == 0
    assert move.source.log().count(complaint) == 1

    cluster.create("stock", [[1, 3]], record_bytes=10_000, records=20)
    served = cluster.call("read_back", topic="stock", client_id="batch-report")
    assert served == {"lost": 0, "server": 1}
    replace(move.source.conf, conf())
    until(lambda: move.source.metric("generation") == 1)
