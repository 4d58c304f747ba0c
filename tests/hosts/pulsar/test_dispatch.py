"""Pacing background subscriptions. A slow machine lowers a rate, so no rate has a lower bound."""

import shutil
import time
from contextlib import ExitStack

import pytest
from client import Client
from daemon import text_of
from jvm import jni_complaints, until
from pacing_comparison import fixed_keys
from rules import await_metric
from traffic import NAMES, SlowBroker, Traffic, pacing_conf

TYPES = ("Exclusive", "Failover", "Shared", "Key_Shared")
CAUGHT_UP = "dispatchThrottlingOnNonBacklogConsumerEnabled"
SENT = "tidegate_pulsar_background_messages_total"
LIMIT = 'monitor_limit{monitor="dispatch"}'
SIGNAL = 'monitor_signal{monitor="dispatch"}'
FAST = 100_000
# A read is of this many seconds' worth of the limit, and 20 ms of credit may be kept.
BATCH_SECONDS = 0.05


@pytest.fixture(scope="module")
def traffic():
    with Traffic() as running:
        yield running


@pytest.fixture(scope="module")
def misconfigured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dispatch")
    with SlowBroker(folder, pacing_conf(fixed_keys(FAST)), {CAUGHT_UP: "false"}) as running:
        yield running
    shutil.rmtree(folder / "data")
    assert jni_complaints(running.log()) == []
    assert "a timer failed" not in running.log()


@pytest.fixture
def broker(misconfigured):
    misconfigured.admin("POST", f"brokers/configuration/{CAUGHT_UP}/true")
    misconfigured.load(pacing_conf(fixed_keys(FAST)))
    await_metric(misconfigured, "pulsar_pacing", 1)
    return misconfigured


def control(broker, *words):
    code, answer = broker.command(*words)
    assert code == 0, answer


@pytest.fixture
def paused(broker):
    control(broker, "pause")
    yield broker
    control(broker, "resume")


def new_topic():
    return f"persistent://public/default/paced{next(NAMES)}"


def backlog(traffic, broker, count, batch=1, topic=None):
    """A subscription that reads nothing keeps the messages."""
    topic = topic or new_topic()
    broker.admin("PUT", f"{topic.replace('://', '/')}/subscription/keeper")
    traffic.fill(broker, topic, count, batch)
    return topic


def expect_all(count, *counters):
    until(lambda: sum(each() for each in counters) >= count, lambda: [c() for c in counters])
    assert sum(each() for each in counters) == count


def expect_foreground_to_read(traffic, broker, topic, count):
    """Once it has, a background consumer that came before it has had its chance."""
    with traffic.consumer(broker, topic, f"live{next(NAMES)}") as live:
        expect_all(count, live)


def test_a_broker_that_exempts_some_subscriptions_says_so_at_start(misconfigured):
    """It comes first, since `broker` mends the setting."""
    assert f"{CAUGHT_UP} is false" in misconfigured.log()
    assert misconfigured.metrics()["tidegate_pulsar_pacing"] == 0
    code, answer = misconfigured.command("pause")
    assert code == 1
    assert CAUGHT_UP in answer["error"]["message"]
    assert CAUGHT_UP in misconfigured.command("resume")[1]["job"]["note"]


def test_a_pause_with_no_router_says_that_it_holds_nothing(broker):
    broker.load(f"monitors = {{ dispatch = {{ {fixed_keys(FAST)} }}; }};")
    await_metric(broker, "pulsar_pacing", 0)
    assert 'no router named "subscriptions"' in broker.command("pause")[1]["error"]["message"]
    control(broker, "resume")


@pytest.mark.parametrize("batch", [1, 50])
def test_every_type_shares_one_budget_of_messages(traffic, broker, batch):
    limit, count = 2000, 1000
    topic = backlog(traffic, broker, count, batch)
    broker.load(pacing_conf(fixed_keys(limit)))
    await_metric(broker, LIMIT, limit)
    before, began = broker.metrics()[SENT], time.monotonic()
    with ExitStack() as stack:
        replays = [
            stack.enter_context(traffic.consumer(broker, topic, f"replay-{kind}", kind))
            for kind in TYPES
        ]
        expect_all(len(TYPES) * count, *replays)
        seconds = time.monotonic() - began
        assert broker.metrics()["tidegate_pulsar_background_subscriptions"] == len(TYPES)
    assert len(TYPES) * count <= limit * (seconds + (len(TYPES) + 1) * BATCH_SECONDS)
    assert broker.metrics()[SENT] - before == len(TYPES) * count
    await_metric(broker, "pulsar_background_subscriptions", 0)


def test_a_refused_dispatcher_is_woken(traffic, broker):
    """Pulsar alone would ask again once a second, and each would outlast the test's patience."""
    limit, reads = 2000, 100
    count = int(reads * limit * BATCH_SECONDS)
    topic = backlog(traffic, broker, count, batch=20)
    broker.load(pacing_conf(fixed_keys(limit)))
    for kind in ("Failover", "Shared"):
        with traffic.consumer(broker, topic, f"replay-{kind}", kind) as replay:
            expect_all(count, replay)


def test_an_endless_replay_leaves_room_for_others(traffic, broker):
    topic = backlog(traffic, broker, 500)
    broker.load(pacing_conf(fixed_keys(2000)))
    with traffic.consumer(broker, topic, "replay-endless", lap=500) as endless:
        until(lambda: endless() > 500)
        with traffic.consumer(broker, topic, "replay-late", "Shared") as late:
            expect_all(500, late)


def test_a_pause_stops_each_type_even_once_it_has_caught_up(traffic, broker):
    topic = backlog(traffic, broker, 10)
    with ExitStack() as stack:
        replays = [
            stack.enter_context(traffic.consumer(broker, topic, f"replay-{kind}", kind))
            for kind in TYPES
        ]
        expect_all(10 * len(TYPES), *replays)
        control(broker, "pause")
        replays.append(stack.enter_context(traffic.consumer(broker, topic, "replay-new")))
        traffic.fill(broker, topic, 500)
        expect_foreground_to_read(traffic, broker, topic, 510)
        counts = [replay() for replay in replays]
        control(broker, "resume")
        assert counts == [10, 10, 10, 10, 0]
        expect_all(510 * len(replays), *replays)


def test_a_raised_limit_ends_a_long_wait(traffic, broker):
    topic = backlog(traffic, broker, 2000, batch=1000)
    broker.load(pacing_conf(fixed_keys(1)))
    await_metric(broker, LIMIT, 1)
    with traffic.consumer(broker, topic, "replay") as replay:
        expect_all(1000, replay)
        expect_foreground_to_read(traffic, broker, topic, 2000)
        assert replay() == 1000
        until(lambda: broker.ticks()[-1]["used"] == pytest.approx(1, rel=0.1), broker.ticks)
        await_metric(broker, 'monitor_work_remaining{monitor="dispatch"}', 1000)
        broker.load(pacing_conf(fixed_keys(FAST)))
        expect_all(2000, replay)


def test_an_edit_catches_and_frees_a_connected_subscription(traffic, paused):
    paused.admin("PUT", "persistent/public/default/parts/partitions", 2)
    topic = "persistent://public/default/parts"
    named = 'equals = { subscription = "audit"; topic = "public/default/parts"; };'
    with traffic.consumer(paused, topic, "audit", "Shared") as audit:
        backlog(traffic, paused, 100, topic=topic)
        expect_all(100, audit)
        paused.load(pacing_conf(fixed_keys(FAST), named))
        await_metric(paused, "pulsar_background_subscriptions", 2)
        control(paused, "pause")
        traffic.fill(paused, topic, 100)
        expect_foreground_to_read(traffic, paused, topic, 200)
        assert audit() == 100
        paused.load(pacing_conf(fixed_keys(FAST)))
        expect_all(200, audit)


def test_a_scalable_topic_is_paced_under_its_own_name(sdks, paused):
    with Client(sdks["scalable"], paused, "app") as v5:
        topic = v5.new_topic()
        named = f'equals = {{ topic = "{topic.removeprefix("topic://")}"; }};'
        paused.load(pacing_conf(fixed_keys(FAST), named))
        v5.send(topic, "first")
        before = paused.metrics()[SENT]
        reading = v5.start("read", topic, 1)
        until(lambda: paused.metrics()["tidegate_pulsar_background_subscriptions"])
        v5.send(topic, "second")
        assert (reading.done(), paused.metrics()[SENT]) == (False, before)
        control(paused, "resume")
        until(reading.done)
        assert reading.result() in ("first", "second")
        assert paused.metrics()[SENT] > before


def test_a_rate_of_pulsars_own_still_holds(traffic, broker):
    rate = 100
    topic = backlog(traffic, broker, 3 * rate)
    stats = f"{topic.replace('://', '/')}/subscriptionDispatchRate?applied=true"
    control(broker, "pause")
    with traffic.consumer(broker, topic, "replay") as replay:
        broker.set_stock_rate(rate)
        until(lambda: broker.admin("GET", stats)["dispatchThrottlingRateInMsg"] == rate)
        began = time.monotonic()
        control(broker, "resume")
        expect_all(3 * rate, replay)
        broker.set_stock_rate(None)
    assert time.monotonic() - began > 1


def test_a_monitor_that_is_off_holds_nothing_back(traffic, broker):
    topic = backlog(traffic, broker, 1000)
    broker.load(pacing_conf("enabled = false; min_limit = 1; max_limit = 1;"))
    with traffic.consumer(broker, topic, "replay") as replay:
        expect_all(1000, replay)
    assert broker.metrics()["tidegate_pulsar_pacing"] == 0


def test_the_signal_is_the_time_that_publishes_take(traffic, broker):
    producer = traffic.producer(broker, new_topic(), "costly", window=50)
    traffic.call("load", producer, 0.5, 0, 0)
    assert any(tick.get("demand") and tick["signal"] >= 50 for tick in broker.ticks()), (
        broker.ticks()
    )
    await_metric(broker, SIGNAL, 0)


def test_a_publish_that_is_stuck_counts_and_holds_the_limit_at_its_floor(traffic, broker):
    producer = traffic.producer(broker, new_topic(), "stuck")
    broker.load(pacing_conf(f"enabled = true; busy = 40; min_limit = 1000; max_limit = {FAST};"))
    (broker.folder / "stuck").touch()
    try:
        traffic.call("send", producer)
        until(lambda: broker.metrics()[f"tidegate_{SIGNAL}"] >= 1000)
        await_metric(broker, LIMIT, 1000)
    finally:
        (broker.folder / "stuck").unlink()
    await_metric(broker, SIGNAL, 0)


def test_a_pause_outlasts_a_restart_with_a_broken_file(traffic, broker):
    topic = backlog(traffic, broker, 100)
    control(broker, "pause")
    with traffic.consumer(broker, topic, "replay-kept") as replay:
        until(lambda: "replay-kept" in text_of(broker.folder / "tidegate.background"))
        broker.process.terminate()
        broker.process.wait()
        broker.write("broken {")
        broker.start()
        await_metric(broker, "pulsar_background_subscriptions", 1)
        expect_foreground_to_read(traffic, broker, topic, 100)
        assert replay() == 0
        assert broker.metrics()["tidegate_pulsar_pacing"] == 0
        broker.load(pacing_conf(fixed_keys(FAST)))
        control(broker, "resume")
        expect_all(100, replay)
