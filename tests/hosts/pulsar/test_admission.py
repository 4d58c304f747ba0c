"""Rules, as real clients meet them."""

import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import wire
from client import Client, ClientError
from driver import BUILD
from jvm import until
from rules import NO_ROUTER, await_metric, await_open, conf, refusing, set_backend, status
from wire import Wire


def test_both_kinds_commit_side_by_side(broker, v4, v5):
    topics = {client: client.new_topic() for client in (v4, v5)}
    dropped, kept = v4.begin(), {client: client.begin() for client in topics}
    v4.send(topics[v4], "dropped", dropped)
    for client, topic in topics.items():
        client.send(topic, client.kind, kept[client])
    await_open(broker, legacy=2, scalable=1)
    assert status(broker) == {
        "enforcing": True,
        "note": None,
        "open_transactions": {"legacy": 2, "scalable": 1},
        "drain": None,
    }
    v4.abort(dropped)
    for client, topic in topics.items():
        client.commit(kept[client])
        assert client.read(topic, 1) == [client.kind]
    await_open(broker, legacy=0, scalable=0)


def test_a_rule_refuses_one_kind_for_one_role_and_an_edit_admits_it(sdks, broker, v5):
    broker.load(conf(refusing("not your turn", kind="scalable", role="late")))
    with (
        Client(sdks["scalable"], broker, "late") as late,
        Client(sdks["legacy"], broker, "late") as old,
    ):
        topic = v5.new_topic()
        for attempt in (late.begin, lambda: late.send(topic, "x"), lambda: late.read(topic, 0)):
            with pytest.raises(ClientError, match="tidegate: not your turn"):
                attempt()
        old.transact(old.new_topic(), "another-kind")
        v5.transact(topic, "another-role")
        broker.load(conf())
        late.transact(topic, "admitted")
        assert sorted(late.read(topic, 2)) == ["admitted", "another-role"]


def test_rules_see_every_attribute(broker, either):
    broker.admin("PUT", f"tenants/{either.kind}", {"allowedClusters": ["standalone"]})
    broker.admin("PUT", f"namespaces/{either.kind}/space")
    topic = either.new_topic(f"{either.kind}/space")
    version = "Pulsar-Java-v4.2" if either.kind == "legacy" else "Pulsar-Java-v5."
    attributes = {
        "kind": either.kind,
        "role": "app",
        "scheme": "persistent" if either.kind == "legacy" else "segment",
        "tenant": either.kind,
        "namespace": f"{either.kind}/space",
    }
    rules = "".join(
        refusing(f"no {command}", command=command, **attributes).replace(
            "reject", f'prefix = {{ client_version = "{version}"; }}; reject'
        )
        for command in ("producer", "subscription")
    )
    broker.load(conf(rules))
    with pytest.raises(ClientError, match="tidegate: no producer"):
        either.send(topic, "x")
    with pytest.raises(ClientError, match="tidegate: no subscription"):
        either.read(topic, 0)
    either.transact(either.new_topic(), "elsewhere")


def test_the_v5_client_is_scalable_on_a_regular_topic_too(broker, v4, v5):
    topic = v4.new_topic()
    broker.load(conf(refusing("v4 only", kind="scalable", scheme="persistent")))
    v4.send(topic, "x")
    with pytest.raises(ClientError, match="tidegate: v4 only"):
        v5.send(topic, "x")


def test_a_stream_consumer_is_refused_before_it_is_given_segments(broker, v5):
    topic = v5.new_topic()
    broker.load(conf(refusing("no streams", command="subscription", scheme="topic")))
    v5.send(topic, "x")
    with pytest.raises(ClientError, match="tidegate: no streams"):
        v5.call("stream", topic, 1)
    broker.load(conf())
    assert v5.call("stream", topic, 1) == "x"


def test_an_admitted_transaction_ends_though_all_else_is_refused(broker, either):
    topic = either.new_topic()
    transaction = either.begin()
    either.send(topic, "last", transaction)
    set_backend(broker, "legacy", "closing")
    set_backend(broker, "scalable", "closing")
    # Loading the topic again makes the broker a client of its own system topics.
    broker.admin("PUT", "namespaces/public/default/unload")
    with pytest.raises(ClientError, match=f"tidegate: backend {either.kind}: closing"):
        either.begin()
    either.commit(transaction)
    set_backend(broker, either.kind, "ready")
    assert either.read(topic, 1) == ["last"]


def test_reloads_refused_reloads_and_swaps_under_load_fail_no_request(broker, v4, v5):
    has_ended = threading.Event()
    sent = {(client, client.new_topic()): [] for client in (v4, v5, v4, v5)}

    def load(client, topic):
        values = sent[client, topic]
        while not has_ended.is_set():
            client.transact(topic, len(values))
            values.append(str(len(values)))

    def await_progress():
        before = {key: len(values) for key, values in sent.items()}
        until(
            lambda: any(run.done() for run in runs) or all(len(sent[k]) > before[k] for k in sent)
        )

    policy = broker.folder / "policy.so"
    swapped = conf(top=f'plugin = "{policy}";')
    with ThreadPoolExecutor(len(sent)) as pool:
        runs = [pool.submit(load, *key) for key in sent]
        try:
            for name in ("classic", "adaptive", "classic"):
                await_progress()
                broker.load(conf(refusing(name, role="nobody")))
                await_progress()
                broker.write("routers = { broken")
                await_metric(broker, "last_reload_ok", 0)
                await_progress()
                shutil.copyfile(BUILD / f"lib/tidegate/{name}.so", policy)
                broker.load(swapped)
                assert any(f'"{name}"' in series for series in broker.metrics())
            # The same file, with other code at the policy's path.
            shutil.copyfile(BUILD / "lib/tidegate/adaptive.so", policy)
            assert broker.command("reload")[1]["plugin"] == "adaptive"
            await_progress()
        finally:
            has_ended.set()
    for run in runs:
        run.result()
    for (client, topic), values in sent.items():
        assert sorted(client.read(topic, len(values))) == sorted(values)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (conf().replace('"offsets"', '"ms"'), 'must be "offsets" in this host'),
        (conf().replace("drain_interval", "drain_intervl"), "drain_intervl"),
        (conf().replace('"100ms";', '"100ms"; drain_id = "";'), "must have 1 to 256 bytes"),
        (NO_ROUTER + 'pulsar = { drain_id = "x"; };', 'needs a gate named "drain"'),
    ],
    ids=["unit", "misspelt", "empty", "gateless"],
)
def test_a_bad_file_is_refused_and_the_rules_stand(broker, text, complaint):
    broker.load(conf(refusing("still here", role="anonymous")))
    broker.write(text)
    until(lambda: complaint in broker.log(), broker.last_words)
    with Wire(broker) as connection:
        connection.ask_producer("any", 1)
        assert connection.receive() == (
            wire.ERROR,
            {1: 1, 2: wire.NOT_ALLOWED, 3: b"tidegate: still here"},
        )


def test_a_file_with_no_router_admits_all_and_says_so(broker, v4):
    broker.load(NO_ROUTER)
    await_metric(broker, "pulsar_enforcing", 0)
    assert status(broker)["note"] == 'the file has no router named "admission"'
    v4.transact(v4.new_topic(), "x")


def test_the_order_of_a_frames_fields_does_not_matter(broker):
    broker.load(conf(refusing("né", role="anonymous")))
    dice = random.Random(20)

    def shuffled(fields):
        return dict(dice.sample(list(fields.items()), len(fields)))

    with Wire(broker) as connection:
        for _ in range(200):
            number = dice.getrandbits(dice.choice([3, 20, 62]))
            kind, fields, answer, text = dice.choice(
                [
                    (wire.PRODUCER, {1: "any", 2: 1, 3: number}, wire.ERROR, 3),
                    (wire.NEW_TXN, {1: number, 2: 60, 3: 0}, wire.NEW_TXN_RESPONSE, 5),
                ]
            )
            connection.send_bytes(wire.encode(shuffled({1: kind, kind: shuffled(fields)})))
            got, refusal = connection.receive()
            assert (got, refusal[1], refusal[text].decode()) == (answer, number, "tidegate: né")


def test_the_broker_answers_malformed_frames_itself(broker):
    with Wire(broker) as connection:
        connection.ask_producer("nonsense://a/b/c", 1)
        kind, error = connection.receive()
        assert (kind, b"Invalid topic name" in error[3]) == (wire.ERROR, True)
    for command in (b"", b"\x08", b"\x08\x05", b"\x08\x05\x2a\x7f", b"\xff\xff\xff"):
        with Wire(broker) as connection:
            connection.send_bytes(command)
            assert connection.receive() is None
