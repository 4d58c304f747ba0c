"""The router as the replica selector, and reloads through Kafka's own configuration."""

import pytest
from cluster import until
from rules import conf


@pytest.fixture(scope="module")
def server_of(cluster):
    """Reads a topic that broker 1 leads, and gives the broker that served it."""
    cluster.load(conf())
    cluster.create("read", [[1, 2, 3]], record_bytes=10_000, records=50)

    def read(client_id, rack=""):
        result = cluster.call("read_back", topic="read", client_id=client_id, rack=rack)
        assert result["lost"] == 0
        return result["server"]

    return read


def test_each_kind_of_consumer_is_served_by_the_replica_that_its_rule_names(server_of):
    assert server_of("batch-report", rack="r3") == 2
    assert server_of("web", rack="r3") == 3
    assert server_of("web", rack="r1") == 1
    assert server_of("racked") == 2
    assert server_of("é😀") == 3


@pytest.mark.parametrize("client_id", ["no-rack", "absent", "rejected"])
def test_the_leader_serves_when_no_replica_is_named(server_of, client_id):
    assert server_of(client_id) == 1


def test_a_misspelt_backend_is_logged(cluster, server_of):
    assert server_of("misspelt") == 1
    assert cluster.brokers[0].log().count("the backend folower names no replica") == 1


def test_an_edit_moves_consumers(cluster, server_of):
    cluster.load(conf(batch="broker_3"))
    assert server_of("batch-report") == 3
    assert cluster.brokers[0].metric("last_reload_ok") == 1


def test_dynamic_configuration_reloads_one_broker_or_all(cluster):
    def generations():
        return [broker.metric("generation") for broker in cluster.brokers]

    first, second, third = generations()
    cluster.call("alter", type="BROKER", name="", key="tidegate.reload", value="1")
    until(lambda: generations() == [first + 1, second + 1, third + 1], generations)
    cluster.brokers[1].alter("tidegate.reload", "2")
    until(lambda: generations() == [first + 1, second + 2, third + 1], generations)


def test_a_controller_loads_nothing(cluster):
    def has_library(node):
        with open(f"/proc/{node.process.pid}/maps") as maps:
            return "libtidegate" in maps.read()

    assert has_library(cluster.brokers[0])
    assert not has_library(cluster.controller)
