"""The gate that waits for the legacy coordinator."""

import random
import time

import pytest
import wire
from client import ClientError
from driver import ROOT
from jvm import PATIENCE, until
from pacing_comparison import repeating
from rules import (
    after_state,
    await_commit,
    await_lag,
    await_open,
    await_queue,
    conf,
    expect_holds,
    holds,
    refusing,
    request,
    set_backend,
    status,
)
from shipped import adapted
from wire import Wire


def migrate(broker, topic, path="/admin/v2/scalable/{}/migrate"):
    return broker.http("POST", path.format(topic.partition("://")[2]))


def test_the_shipped_file_commits_only_after_the_last_legacy_transaction(broker, v4, v5):
    topic, regular = v4.new_topic(), v4.new_topic()
    first, last, other = v4.begin(), v4.begin(), v5.begin()
    changes = {
        '"tidegate-state"': '"state"',
        "# drain_id": 'drain_interval = "100ms"; drain_id',
        'settle = "1m"': 'settle = "0s"',
    }
    broker.load(adapted(ROOT / "conf/pulsar.conf", changes))
    await_lag(broker, 2)
    v4.commit(first)
    await_lag(broker, 1)
    expect_holds(broker, "to-scalable")
    shown = status(broker)["drain"]
    assert (shown["id"], shown["verdict"], shown["lag"]) == ("to-scalable", "hold", 1)
    code, text = migrate(broker, regular)
    assert (code, "tidegate: wait for the drain" in text) == (409, True)

    v4.send(topic, "last", last)
    v4.commit(last)
    await_commit(broker, "to-scalable")
    with pytest.raises(ClientError, match="tidegate: legacy transactions have ended"):
        v4.begin()
    assert v4.read(topic, 1) == ["last"]
    assert migrate(broker, regular)[0] == 204
    v5.commit(other)
    assert status(broker)["drain"]["verdict"] == "commit"


def test_a_transaction_that_no_coordinator_has_yet_holds_the_gate(broker, v4):
    set_backend(broker, "legacy", "connecting")
    held = v4.start("begin", "held")
    with Wire(broker) as leaving:
        leaving.send(wire.NEW_TXN, {1: 1, 2: 60, 3: 0})
        await_queue(broker, "legacy", 2)
        broker.load(conf(drain="held"))
        await_lag(broker, 2)
    await_lag(broker, 1)
    set_backend(broker, "legacy", "ready")
    held.result(PATIENCE)
    expect_holds(broker, "held")
    v4.abort("held")
    await_commit(broker, "held")


def test_a_client_that_keeps_being_refused_does_not_hold_the_gate(broker):
    rule = refusing("over", command="transaction", kind="legacy")
    command = wire.encode({1: wire.NEW_TXN, wire.NEW_TXN: {1: 1, 2: 60, 3: 0}})
    broker.load(conf(rule, drain="refused", gate='approval = "manual";'))
    with Wire(broker) as connection:

        def ask_many():
            connection.send_bytes(command, times=500)
            assert all(connection.receive()[1][5] == b"tidegate: over" for _ in range(500))

        lagging = holds(broker, "lagging")
        with repeating(ask_many):
            expect_holds(broker, "refused", 30)
        assert holds(broker, "lagging") == lagging
    request(broker, "approve", name="drain", id="refused")
    await_commit(broker, "refused")


def test_an_id_stays_text_in_a_label(broker):
    # The file and Prometheus have the same escapes.
    drain = r"\"é\\ \\\""
    broker.load(conf(drain=drain))
    await_commit(broker, drain)
    page = broker.http("GET", "/metrics/")[1]
    assert "# TYPE tidegate_cutover_verdicts_total counter\n" in page
    assert 'tidegate_pulsar_enforcing{cluster="standalone",} 1.0\n' in page


def test_none_is_admitted_across_the_commit(broker, v4):
    """Each begins at about the moment when the gate would commit."""
    dice = random.Random(20)
    for attempt in range(5):
        drain = f"race-{attempt}"
        transaction = v4.begin()
        broker.load(conf(drain=drain))
        while transaction:
            assert broker.metrics()[f"tidegate_{after_state(drain, 'waiting')}"] == 1
            v4.commit(transaction)
            time.sleep(dice.uniform(0, 0.3))
            begun = v4.start("begin", transaction)
            if refusal := begun.exception(PATIENCE):
                assert "legacy has ended" in str(refusal)
                transaction = None
        broker.load(conf())
    await_open(broker, legacy=0, scalable=0)


def test_an_operator_approves_or_aborts_it(broker, v4):
    broker.load(conf(drain="aborted", gate='approval = "manual";'))
    expect_holds(broker, "aborted")
    request(broker, "abort", name="drain", id="aborted")
    until(lambda: status(broker)["drain"]["verdict"] == "rollback")
    v4.commit(v4.begin())
    broker.load(conf(drain="approved", gate='approval = "manual";'))
    expect_holds(broker, "approved")
    request(broker, "approve", name="drain", id="approved")
    await_commit(broker, "approved")


def test_a_migration_is_judged_however_its_path_is_written(broker, v4):
    topic = v4.new_topic()
    broker.load(conf(refusing("not yet", command="migration", namespace="public/default")))
    for path in ("{}/migrate?force=true", "{}/migrate/", "{}/migrate;x=1", "{}/./migrate"):
        code, text = migrate(broker, topic, f"/admin/v2/scalable/{path}")
        assert (code, "tidegate: not yet" in text) == (409, True), path
    broker.load(conf())
    set_backend(broker, "scalable", "connecting")
    assert migrate(broker, topic)[0] == 503
    v4.send(topic, "still-regular")
