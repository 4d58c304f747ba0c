"""What the monitor is told of real brokers."""

from itertools import pairwise

import pytest
from cluster import until
from monitored import FORGETTING, freeze

WATCHING = "monitors = { reassignment = { enabled = true; observe = true; %s }; };"


@pytest.fixture(scope="module")
def costly(cluster):
    cluster.create("costly", [[1], [2], [3]], record_bytes=1000)


@pytest.fixture
def watched(cluster):
    cluster.load(FORGETTING)
    cluster.load(WATCHING % "")
    return cluster


@pytest.fixture
def loaded(watched, costly):
    watched.call("produce", topic="costly", rate=30)
    for broker in watched.brokers:
        until(lambda broker=broker: any(tick["demand"] for tick in broker.ticks()))
    yield watched
    watched.call("produce", topic="costly", rate=0)


def test_a_stall_counts_though_no_request_is_timed_through_it(loaded):
    broker = loaded.brokers[0]
    freeze(broker.process, seconds=1.5)
    until(lambda: any(tick["signal"] >= 1000 for tick in broker.ticks()), broker.ticks)


def test_a_stuck_request_counts_while_others_finish(loaded):
    def has_seen_it(broker):
        return any(tick["signal"] >= 1000 and tick["demand"] for tick in broker.ticks())

    with pytest.raises(AssertionError, match="UnknownTopicOrPartition"):
        loaded.throttles("TOPIC", "stuck")
    until(lambda: any(map(has_seen_it, loaded.brokers)))


def test_an_idle_broker_reads_0(watched):
    until(lambda: [0, 0] in ([t["signal"], t["demand"]] for t in watched.brokers[0].ticks()))


@pytest.mark.parametrize("name", ["mean_time", "handlers_busy"])
def test_a_further_signal_can_set_the_pace_alone(loaded, name):
    def governs():
        status = loaded.brokers[0].request("status")["monitors"]["reassignment"]
        return status["governing"] == name and (status["signal"] or 0) > 0.01

    loaded.load(WATCHING % f"signals = {{ {name} = {{ busy = 0.01; }}; }};")
    until(governs)


def test_used_adds_up_to_what_was_copied_and_ends_with_the_move(watched):
    size = 20_000_000
    # Kafka counts the header of every answer to a follower against the limit.
    header_rate = 20_000

    def copied(ticks):
        return sum(
            tick["used"] * (tick["now"] - last["now"]) / 1000 for last, tick in pairwise(ticks)
        )

    def has_ended(broker):
        ticks = broker.ticks()
        return copied(ticks) > size / 2 and ticks[-1]["used"] < header_rate

    watched.create("counted", [[1]], record_bytes=20_000, records=size // 20_000)
    until(lambda: all(broker.ticks() for broker in watched.brokers))
    watched.call("move", topic="counted", to=[1, 2])
    until(lambda: watched.call("isr", topic="counted") == [1, 2])
    for broker in watched.brokers[:2]:
        until(lambda broker=broker: has_ended(broker))
        assert copied(broker.ticks()) == pytest.approx(size, rel=0.25)
    assert max(tick["used"] for tick in watched.brokers[2].ticks()) < header_rate
