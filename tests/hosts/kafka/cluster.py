"""Real KRaft nodes on loopback, and a client process that drives them."""

import json
import os
import select
import subprocess
from contextlib import ExitStack

from daemon import replace, text_of
from driver import BUILD, ROOT
from jvm import PATIENCE, QUICK_FLAGS, free_ports, jni_complaints, until
from monitored import ticks_of

JARS = f"{os.environ.get('KAFKA_JARS', ROOT / 'build/jars/kafka')}/*"
SHIM = BUILD / "share/java/tidegate-kafka.jar"
QUICK_JAVA = ["java", *QUICK_FLAGS, "-Xmx384m"]
QUIET = "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"
TEST_JAVA = [*QUICK_JAVA, QUIET, "-cp", f"{JARS}:{BUILD}/test-classes"]
BEAN = "io.tidegate:type=Tidegate"
REPORTERS = "org.apache.kafka.common.metrics.JmxReporter,io.tidegate.kafka.Reporter"
AUTHORIZER = {"authorizer.class.name": "SlowAuthorizer", "allow.everyone.if.no.acl.found": "true"}
CONTROLLER = 0
PORTS_PER_NODE = 5


class Node:
    def __init__(self, cluster, number):
        self.cluster = cluster
        self.id = number
        self.port, self.jmx_port = cluster.ports.pop(), cluster.ports.pop()
        self.folder = cluster.folder / f"node{number}"
        self.folder.mkdir()
        self.conf = self.folder / "tidegate.conf"
        self.properties = self.folder / "server.properties"
        self.record = self.folder / "data/tidegate.limit"
        self.process = None

    def format(self, overrides):
        is_broker = self.id != CONTROLLER
        settings = {
            "node.id": self.id,
            "process.roles": "broker" if is_broker else "controller",
            "listeners": f"{'PLAINTEXT' if is_broker else 'CONTROLLER'}://127.0.0.1:{self.port}",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"0@127.0.0.1:{self.cluster.controller.port}",
            "log.dirs": self.folder / "data",
            "broker.rack": f"r{self.id}",
            "broker.heartbeat.interval.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 2 << 20,
            "num.io.threads": 2,
            "num.network.threads": 1,
            "metric.reporters": REPORTERS,
            "replica.selector.class": "io.tidegate.kafka.Selector",
            **AUTHORIZER,
            **overrides,
        }
        self.properties.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        assert self.cluster.call("format", file=str(self.properties)) == 0

    def start(self, *options):
        properties = {
            "tidegate.config": self.conf,
            "java.io.tmpdir": self.folder,
            "org.slf4j.simpleLogger.defaultLogLevel": "warn",
            "org.slf4j.simpleLogger.log.io.tidegate": "info",
            "java.rmi.server.hostname": "127.0.0.1",
            "com.sun.management.jmxremote.host": "127.0.0.1",
            "com.sun.management.jmxremote.port": self.jmx_port,
            "com.sun.management.jmxremote.rmi.port": self.jmx_port,
            "com.sun.management.jmxremote.authenticate": "false",
            "com.sun.management.jmxremote.ssl": "false",
        }
        command = [*QUICK_JAVA, *(f"-D{key}={value}" for key, value in properties.items())]
        command += [*self.cluster.options, *options, "-cp", f"{JARS}:{SHIM}:{BUILD}/test-classes"]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [*command, "kafka.Kafka", self.properties], stdout=log, stderr=log, cwd=self.folder
            )

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def log(self):
        return text_of(self.folder / "log")

    def jmx(self, op, bean, name, **fields):
        where = {"pid": self.process.pid, "port": self.jmx_port}
        return self.cluster.call(op, bean=bean, name=name, **where, **fields)

    def metric(self, name):
        return self.jmx("attribute", BEAN, f"tidegate_{name}")

    def invoke(self, operation, argument):
        return json.loads(self.jmx("invoke", BEAN, operation, argument=argument))

    def request(self, op, **fields):
        return self.invoke("request", json.dumps({"op": op, **fields}))

    def job(self):
        return self.request("status")["job"]

    def control(self, operation):
        answer = self.invoke(operation, "drill")
        assert "error" not in answer, answer
        return answer

    def ticks(self):
        return ticks_of(self.request("history", name="reassignment"))

    def alter(self, key, value):
        self.cluster.call("alter", type="BROKER", name=self.id, key=key, value=value)

    def rates(self):
        return self.cluster.throttles("BROKER", self.id)


class Cluster:
    """A controller and brokers numbered from 1, for a `with` block."""

    def __init__(self, folder, broker_count, conf, settings, options):
        self.folder = folder
        self.options = options
        self.ports = free_ports(PORTS_PER_NODE * (broker_count + 1))
        self.nodes = [Node(self, number) for number in range(broker_count + 1)]
        self.controller, *self.brokers = self.nodes
        self.settings = settings
        self.has_witness = False
        self.write(conf)

    def __enter__(self):
        servers = ",".join(f"127.0.0.1:{broker.port}" for broker in self.brokers)
        with (self.folder / "client.log").open("wb") as log:
            self.client = subprocess.Popen(
                [*TEST_JAVA, "Client", servers],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        with ExitStack() as on_failure:
            on_failure.push(self)
            for node in self.nodes:
                node.format(self.settings_of(node))
                node.start()
            self.await_brokers(self.brokers)
            on_failure.pop_all()
        return self

    def __exit__(self, *_):
        self.client.kill()
        self.client.communicate()
        for node in self.nodes:
            node.kill()

    def settings_of(self, _node):
        return self.settings

    def call(self, op, **fields):
        self.client.stdin.write(json.dumps({"op": op, **fields}).encode() + b"\n")
        self.client.stdin.flush()
        assert select.select([self.client.stdout], [], [], PATIENCE)[0], self.logs()
        answer = json.loads(self.client.stdout.readline())
        assert "error" not in answer, f"{op} {fields}: {answer['error']}\n{self.logs()}"
        return answer["value"]

    def logs(self):
        return "\n".join(f"node {node.id}:\n{node.log()[-1000:]}" for node in self.nodes)

    def await_brokers(self, brokers):
        until(lambda: self.call("brokers") == [broker.id for broker in brokers], self.logs)

    def write(self, conf):
        for node in self.nodes:
            replace(node.conf, conf)

    def load(self, conf):
        """Edits every broker's file, and waits until each has taken it."""
        generations = [broker.metric("generation") for broker in self.brokers]
        self.write(conf)
        for broker, old in zip(self.brokers, generations, strict=True):
            until(lambda broker=broker, old=old: broker.metric("generation") > old, self.logs)

    def create(
        self, topic, layout, record_bytes, records=0, compression="producer", batch_bytes=1 << 17
    ):
        fields = {"layout": layout, "record_bytes": record_bytes, "compression": compression}
        self.call("create", topic=topic, batch_bytes=batch_bytes, **fields)
        self.call("fill", topic=topic, records=records)

    def await_replication(self):
        """Waits while records reach every broker one by one, so a move can show its speed."""
        if not self.has_witness:
            self.create("witness", [[broker.id for broker in self.brokers]], record_bytes=1)
            self.has_witness = True
        self.call("produce", topic="witness", rate=50)
        self.await_records("witness", 75)
        self.call("produce", topic="witness", rate=0)

    def await_records(self, topic, count):
        wanted = self.call("counts", topic=topic)["acknowledged"] + count
        until(lambda: self.call("counts", topic=topic)["acknowledged"] >= wanted, self.logs)

    def throttles(self, kind, name):
        """A broker's rates or a topic's lists, by side: "leader" or "follower"."""
        settings = self.call("settings", type=kind, name=name)
        return {key.split(".")[0]: value for key, value in settings.items() if "throttled" in key}

    def jni_complaints(self):
        return [line for node in self.nodes for line in jni_complaints(node.log())]
