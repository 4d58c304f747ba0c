"""Brokers that start again, on a broken file, or with other internals."""

import zipfile

import pytest
import wire
from broker import JARS, Broker
from client import Client, ClientError
from jvm import jni_complaints, until
from rules import await_commit, await_lag, await_metric, conf, expect_holds, refusing, status
from wire import Wire


def test_a_restart_opens_no_gate_and_undoes_no_commit(sdks, tmp_path):
    draining = conf(drain="once")
    with Broker(tmp_path, conf(), {"maxActiveTransactionsPerCoordinator": 1}) as broker:
        with Client(sdks["legacy"], broker, "app") as client:
            client.begin()
        # The coordinator goes on without its topic, which a standalone broker makes at each start.
        assignments = "persistent/pulsar/system/transaction_coordinator_assign"
        broker.admin("DELETE", f"{assignments}/partitions?force=true")
        broker.load(draining)
        expect_holds(broker, "once")
        assert status(broker)["drain"]["unread"].endswith("has no partitions")

        broker.kill()
        broker.start()
        # No client has connected, so Pulsar itself has not yet read the coordinator's log.
        await_lag(broker, 1)
        with Wire(broker) as connection:
            # The coordinator is full, and so never answers. That must not hold the gate for ever.
            connection.send(wire.NEW_TXN, {1: 1, 2: 1000, 3: 0})
            connection.expect_nothing_yet()
            expect_holds(broker, "once")
            assert broker.http("POST", "/admin/v3/transactions/abortTransaction/0/0")[0] == 204
            await_commit(broker, "once")

        broker.kill()
        broker.write("routers = { broken")
        broker.start()
        assert broker.metrics()["tidegate_pulsar_enforcing"] == 0
        assert "new requests are turned away" in status(broker)["note"]
        with Wire(broker) as connection:
            connection.send(wire.NEW_TXN, {1: 1, 2: 60, 3: 0})
            refusal = connection.receive()[1]
        assert refusal[4] == wire.SERVICE_NOT_READY
        assert refusal[5] == b"tidegate: the rules are not loaded; try again"

        broker.write(draining)
        await_metric(broker, "pulsar_enforcing", 1)
        # A broker that joins later must be able to read this one, though no client has connected.
        stats = "/admin/v3/transactions/coordinatorStats?coordinatorId=0"
        until(lambda: broker.http("GET", stats)[0] == 200, lambda: broker.http("GET", stats))
        with Client(sdks["legacy"], broker, "app") as client:
            with pytest.raises(ClientError, match="tidegate: legacy has ended"):
                client.begin()
            client.send(client.new_topic(), "x")
    assert jni_complaints(broker.log()) == []


def rename_in_broker(old, new, folder):
    """Writes the broker's classes that use that name, with another of the same length."""
    (jar,) = JARS.glob("pulsar-broker-[0-9]*.jar")
    with zipfile.ZipFile(jar) as archive:
        for name in archive.namelist():
            if old in (code := archive.read(name)):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(code.replace(old, new))


def test_a_broker_with_other_internals_runs_as_stock_and_says_so(sdks, tmp_path):
    rename_in_broker(b"sendNewTxnErrorResponse", b"sendNewTxnFaultResponse", tmp_path / "renamed")
    broker = Broker(tmp_path, conf(refusing("never said", role="app")))
    broker.class_path = f"{tmp_path}/renamed:{broker.class_path}"
    with broker:
        (line,) = (each for each in broker.log().splitlines() if "tidegate: " in each)
        assert "ERROR" in line
        assert "nothing is enforced" in line
        assert "sendNewTxnErrorResponse" in line
        metrics = broker.metrics()
        assert metrics["tidegate_pulsar_enforcing"] == 0
        assert [series for series in metrics if "router" in series] == []
        code, answer = broker.command("status")
        assert (code, answer["error"]["message"] in line) == (1, True)
        with Client(sdks["legacy"], broker, "app") as client:
            client.transact(client.new_topic(), "x")
