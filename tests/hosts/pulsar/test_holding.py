"""Requests that wait for a backend that is connecting."""

import pytest
import wire
from client import Client, ClientError
from jvm import PATIENCE
from rules import NO_ROUTER, await_queue, conf, request, set_backend
from wire import Wire


@pytest.fixture
def topic(broker, v4):
    """A regular topic that the broker has loaded. The backend `legacy` is then connecting."""
    name = v4.new_topic()
    v4.send(name, "first")
    set_backend(broker, "legacy", "connecting")
    return name


def publishers(broker, topic):
    return broker.admin("GET", f"{topic.replace('://', '/')}/stats")["publishers"]


def test_held_requests_go_on_once_ready_and_hold_up_no_other(broker, either):
    topic = either.new_topic()
    earlier = either.begin()
    either.send(topic, "earlier", earlier)
    set_backend(broker, either.kind, "connecting")
    held = [
        either.start("begin", "held"),
        either.start("send", topic, "later", ""),
        either.start("read", topic, 2),
        either.start("stream", topic, 2),
    ]
    await_queue(broker, either.kind, 4)
    either.commit(earlier)
    broker.load(conf(top="# A reload keeps the queue."))
    assert not any(each.done() for each in held)
    set_backend(broker, either.kind, "ready")
    assert [each.result(PATIENCE) for each in held] == ["", "", "earlier later", "earlier later"]
    either.commit("held")


def test_a_failed_backend_fails_what_it_held(broker, v4, topic):
    held = [v4.start("begin", "held"), v4.start("read", topic, 1)]
    await_queue(broker, "legacy", 2)
    set_backend(broker, "legacy", "failed")
    for each in held:
        with pytest.raises(ClientError, match="tidegate: backend legacy: the wait failed"):
            each.result(PATIENCE)


def test_the_queue_has_bounds_on_length_size_and_time(broker, topic):
    broker.load(conf(router='queue_limit = 2; queue_timeout = "10m";'))
    with Wire(broker) as connection:
        connection.ask_producer(topic, 1, {6: {1: "key", 2: "v" * 70_000}})
        assert connection.receive()[1] == {
            1: 1,
            2: wire.SERVICE_NOT_READY,
            3: b"tidegate: backend legacy: not ready; try again",
        }
        for number in (2, 3, 4):
            connection.ask_producer(topic, number)
        full = b"tidegate: backend legacy: queue_full"
        assert connection.receive()[1] == {1: 4, 2: wire.NOT_ALLOWED, 3: full}
        broker.load(conf(router='queue_timeout = "1ms";'))
        expired = b"tidegate: backend legacy: the wait expired"
        for number in (2, 3):
            assert connection.receive()[1] == {1: number, 2: wire.NOT_ALLOWED, 3: expired}


def test_a_client_that_leaves_gives_up_its_places(sdks, broker, topic):
    with Client(sdks["legacy"], broker, "app") as leaving, Wire(broker) as connection:
        leaving.start("begin", "never")
        leaving.start("read", topic, 1)
        connection.ask_producer(topic, 1)
        await_queue(broker, "legacy", 3)
    await_queue(broker, "legacy", 0)
    set_backend(broker, "legacy", "ready")
    assert publishers(broker, topic) == []
    assert broker.metrics()['tidegate_pulsar_open_transactions{kind="legacy"}'] == 0


def test_a_producer_that_is_closed_while_held_is_never_made(broker, topic):
    with Wire(broker) as connection:
        connection.ask_producer(topic, 1, {4: "closed"})
        connection.ask_producer(topic, 2, {4: "kept"})
        connection.send(wire.CLOSE_PRODUCER, {1: 1, 2: 3})
        answers = [connection.receive() for _ in range(2)]
        assert [(kind, fields[1]) for kind, fields in answers] == [
            (wire.ERROR, 1),
            (wire.SUCCESS, 3),
        ]
        await_queue(broker, "legacy", 1)
        set_backend(broker, "legacy", "ready")
        assert connection.receive()[0] == wire.PRODUCER_SUCCESS
        assert [each["producerName"] for each in publishers(broker, topic)] == ["kept"]


def test_an_operator_may_leave_the_queue_to_the_next_sweep(broker, topic):
    with Wire(broker) as connection:
        connection.ask_producer(topic, 1)
        connection.expect_nothing_yet()
        request(
            broker, "backend", name="admission", backend="legacy", state="ready", keep_queue=True
        )
        assert connection.receive()[0] == wire.PRODUCER_SUCCESS


def test_dropping_the_router_fails_what_it_held(broker, topic):
    with Wire(broker) as connection:
        connection.ask_producer(topic, 1)
        connection.expect_nothing_yet()
        broker.load(NO_ROUTER)
        assert connection.receive()[1][3] == b"tidegate: backend legacy: the wait failed"
