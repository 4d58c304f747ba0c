"""Two brokers that replicate over SASL and TLS. One is the controller too."""

import shutil
import socket
import struct
import subprocess
from contextlib import ExitStack

import pytest
from cluster import CONTROLLER, PATIENCE, Cluster, until
from daemon import replace
from driver import ROOT
from moves import FOLLOWER_RATE, LEADER_RATE, SETTINGS, UNBOUND, Move
from rules import FLOOR, conf, fixed

PASSWORD = "for-tests"
PROTOCOLS = "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,INNER:SASL_SSL,TLS:SSL"
PLAIN_LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"


class SecuredCluster(Cluster):
    """The plain listener is for the tests' own client."""

    def __init__(self, folder):
        self.login = folder / "admin.properties"
        self.login.touch()
        options = ["-Dtidegate.interval.ms=300", f"-Dtidegate.admin.config={self.login}"]
        super().__init__(folder, 1, fixed(FLOOR), SETTINGS, options)
        self.brokers = self.nodes
        self.quorum_port = self.ports.pop()
        self.tls_ports = [self.ports.pop() for _ in self.nodes]
        keys = folder / "keys.p12"
        command = ["keytool", "-genkeypair", "-keyalg", "EC", "-dname", "CN=broker"]
        command += ["-ext", "san=ip:127.0.0.1", "-keystore", keys, "-storepass", PASSWORD]
        subprocess.run(command, check=True, capture_output=True, timeout=PATIENCE)
        self.tls = {
            f"ssl.{store}.{key}": value
            for store in ("keystore", "truststore")
            for key, value in {"location": keys, "password": PASSWORD, "type": "PKCS12"}.items()
        }

    def settings_of(self, node):
        ports = {"PLAINTEXT": node.port, "INNER": self.ports.pop(), "TLS": self.tls_ports[node.id]}
        if node.id == CONTROLLER:
            ports["CONTROLLER"] = self.quorum_port
        users = f'username="broker" password="{PASSWORD}" user_broker="{PASSWORD}"'
        return {
            **self.settings,
            **self.tls,
            "process.roles": "broker,controller" if node.id == CONTROLLER else "broker",
            "controller.quorum.voters": f"0@127.0.0.1:{self.quorum_port}",
            "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items()),
            "listener.security.protocol.map": PROTOCOLS,
            "inter.broker.listener.name": "INNER",
            "sasl.enabled.mechanisms": "PLAIN",
            "sasl.mechanism.inter.broker.protocol": "PLAIN",
            "listener.name.inner.plain.sasl.jaas.config": f"{PLAIN_LOGIN} {users};",
            "listener.name.tls.ssl.client.auth": "required",
            # Kafka lists these among the broker's settings, but does not apply them.
            LEADER_RATE: 5000,
            FOLLOWER_RATE: 5000,
        }

    def log_in(self, settings):
        lines = (f"{key}={value}\n" for key, value in {**self.tls, **settings}.items())
        replace(self.login, "".join(lines))

    def log_in_by_password(self, password):
        jaas = f'{PLAIN_LOGIN} username="broker" password="{password}";'
        self.log_in(
            {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN", "sasl.jaas.config": jaas}
        )


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with SecuredCluster(tmp_path_factory.mktemp("secured")) as running:
        yield running
    for node in running.nodes:
        shutil.rmtree(node.folder / "data")


@pytest.fixture(scope="module")
def standing(secured):
    return Move(secured, "standing", order=(0, 0, 1))


@pytest.fixture
def move(secured, standing):
    replace(secured.login, "")
    secured.load(fixed(FLOOR))
    yield standing
    standing.cancel()
    standing.await_nothing_left()


def test_a_move_is_paused_and_paced_with_no_login(secured, move):
    move.target.control("pause")
    move.start()
    secured.await_replication()
    assert move.copied() == 0
    move.target.control("resume")
    move.assert_paced(FLOOR)
    assert [broker.metric("kafka_pacing") for broker in secured.brokers] == [1, 1]
    assert (move.lists(), move.target.rates()) == ({}, {})
    assert "the listener INNER uses SASL_SSL" in move.target.log()


def test_a_certificate_lets_the_shim_write_the_settings_despite_a_static_rate(secured, move):
    address = f"127.0.0.1:{secured.tls_ports[0]}"
    secured.log_in({"security.protocol": "SSL", "bootstrap.servers": address})
    move.start()
    move.await_rate(FLOOR)


def test_a_pause_and_a_resume_apply_after_the_password_has_failed(secured, move):
    secured.log_in_by_password(PASSWORD)
    move.start()
    move.await_rate(FLOOR)
    secured.log_in_by_password("expired")
    for broker in secured.brokers:
        until(lambda broker=broker: "SaslAuthenticationException" in broker.log(), secured.logs)
    move.target.control("pause")
    secured.load(fixed(UNBOUND))
    move.assert_at_most(0)
    assert move.target.rates() == {"follower": f"00{FLOOR}"}

    # At the rate that is left in the settings, this would outlast the test's patience.
    move.target.control("resume")
    move.await_end()
    move.call("move", to=[move.source.id])
    until(lambda: move.call("moves") == 0)
    secured.log_in_by_password(PASSWORD)


def test_a_pause_under_the_shipped_file_outlasts_a_restart_on_a_broken_one(secured, move):
    shipped = (ROOT / "conf/kafka.conf").read_text()
    secured.load(shipped)
    assert move.target.control("pause")["durable"]
    move.start()
    secured.await_replication()
    move.target.kill()
    replace(move.target.conf, "monitors = {")
    move.target.start()
    # This ends once the dead process has left the ISR, which the new one then joins.
    secured.await_replication()
    until(lambda: secured.call("isr", topic="witness") == [0, 1], secured.logs)
    secured.await_replication()
    assert (move.copied(), move.target.job()["limit"], move.target.metric("job_held")) == (0, 0, 1)

    secured.load(shipped)
    until(lambda: move.target.metric("job_held") == 0)
    secured.await_replication()
    assert (move.copied(), move.target.metric("monitor_manual.reassignment")) == (0, 1)
    move.target.control("resume")
    move.await_progress()


def test_an_idle_controller_does_not_hide_that_its_brokers_handlers_are_busy(secured):
    # Metadata, version 4, for the topic on which the authorizer holds a handler.
    request = struct.pack(">hhihih5s?", 3, 4, 0, 0, 1, 5, b"stuck", False)
    node = secured.controller

    def last_ticks_when_stuck():
        with ExitStack() as stack:
            address = ("127.0.0.1", node.port)
            both = [stack.enter_context(socket.create_connection(address, PATIENCE)) for _ in "12"]
            for connection in both:
                connection.sendall(struct.pack(">i", len(request)) + request)
            assert all(connection.recv(1) for connection in both)
        return [tick["action"] for tick in node.ticks()[-10:]]

    secured.load(conf(keys="enabled = true; force_min_at = 90;"))
    until(lambda: last_ticks_when_stuck().count("force_min") >= 5, node.ticks)
    until(lambda: node.ticks()[-1]["action"] != "force_min", node.ticks)
