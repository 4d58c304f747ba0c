"""Real v4 and v5 Java clients, each release in a JVM of its own."""

import itertools
import subprocess
import threading
from concurrent.futures import Future

from broker import java
from jvm import PATIENCE

NAMES = map(str, itertools.count())


class ClientError(Exception):
    """What the Java client threw, with its causes."""


class Sdk:
    """A JVM that runs Driver.java. Its clients use the coordinator of that `kind`."""

    def __init__(self, kind, folder):
        self.kind = kind
        command = java("V5Client") if kind == "scalable" else java("V4Client", "pulsar-v4")
        with (folder / f"{kind}.log").open("wb") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0
            )
        self.pending = {}
        threading.Thread(target=self.listen, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def listen(self):
        for line in self.process.stdout:
            name, outcome, text = line.decode().rstrip("\n").split("\t", 2)
            if outcome == "ok":
                self.pending.pop(name).set_result(text)
            else:
                self.pending.pop(name).set_exception(ClientError(text))

    def start(self, *words):
        name = next(NAMES)
        future = self.pending[name] = Future()
        self.process.stdin.write("\t".join([name, *map(str, words)]).encode() + b"\n")
        return future


class Client:
    """One client with its own connections, for a `with` block."""

    def __init__(self, sdk, broker, role):
        self.sdk, self.broker, self.kind, self.name = sdk, broker, sdk.kind, next(NAMES)
        self.call("connect", broker.url, broker.token(role))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.call("disconnect")

    def start(self, op, *words):
        return self.sdk.start(op, self.name, *words)

    def call(self, op, *words):
        return self.start(op, *words).result(PATIENCE)

    def new_topic(self, namespace="public/default"):
        """One of this client's kind."""
        name = f"{namespace}/t{next(NAMES)}"
        if self.kind == "scalable":
            self.broker.admin("PUT", f"scalable/{name}")
            return f"topic://{name}"
        self.broker.admin("PUT", f"persistent/{name}")
        return f"persistent://{name}"

    def begin(self):
        transaction = next(NAMES)
        self.call("begin", transaction)
        return transaction

    def commit(self, transaction):
        self.call("commit", transaction)

    def abort(self, transaction):
        self.call("abort", transaction)

    def send(self, topic, value, transaction=""):
        self.call("send", topic, value, transaction)

    def read(self, topic, count):
        return self.call("read", topic, count).split()

    def transact(self, topic, value):
        transaction = self.begin()
        self.send(topic, value, transaction)
        self.commit(transaction)
