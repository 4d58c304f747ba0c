"""Starts real etcd nodes, and reads what they hold."""

import base64
import contextlib
import http.client
import json
import os
import random
import shutil
import signal
import socket
import ssl
import subprocess
import time
import urllib.request
import uuid

from daemon import eventually
from driver import PATIENCE, ROOT, samples

PROGRAM = shutil.which("etcd") or ROOT / "build" / "etcd" / "etcd"
# Flags for quick logins and elections.
QUICK = ("--bcrypt-cost=4", "--heartbeat-interval=20", "--election-timeout=200")
LOOPBACK = "127.0.0.1"
# Below the ports that the kernel hands out, so that nothing takes a node's while it restarts.
# Each of pytest's workers has its own.
WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
PORTS = range(10000 + WORKER, 32000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
spare_ports = iter(random.SystemRandom().sample(PORTS, len(PORTS)))


def free_port():
    for port in spare_ports:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind((LOOPBACK, port))
            return port
    raise AssertionError("no port is free")


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def decoded(text):
    return base64.b64decode(text).decode()


def range_of(prefix):
    return {"key": encoded(prefix), "range_end": encoded(prefix[:-1] + chr(ord(prefix[-1]) + 1))}


class Certificates:
    """A new authority, `ca`, and what it has signed for loopback: `server` and `client`, each with
    its `_key`. The client's has no common name, which etcd's gateway refuses along with a login."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.ca, self.ca_key = self.make("ca", "/CN=authority")
        self.server, self.server_key = self.sign("server", "/O=server")
        self.client, self.client_key = self.sign("client", "/O=client")

    def make(self, name, subject, *options):
        certificate, key = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        command = ["openssl", "req", "-x509", "-newkey", "ec", "-nodes", "-days", "2"]
        command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-subj", subject]
        command += ["-out", certificate, "-keyout", key, *options]
        subprocess.run(command, check=True, capture_output=True)
        return certificate, key

    def sign(self, name, subject, address=f"IP:{LOOPBACK}"):
        return self.make(
            name,
            subject,
            *("-CA", self.ca, "-CAkey", self.ca_key),
            *("-addext", f"subjectAltName={address}"),
            *("-addext", "basicConstraints=CA:FALSE"),
        )

    def client_context(self):
        context = ssl.create_default_context(cafile=self.ca)
        context.load_cert_chain(self.client, self.client_key)
        return context


class Node:
    """One etcd process. `wrapper` is a command that runs it, such as nsenter."""

    def __init__(self, cluster, name, address=LOOPBACK, wrapper=()):
        self.cluster, self.name, self.address, self.wrapper = cluster, name, address, wrapper
        self.port = free_port()
        self.url = f"{cluster.scheme}://{address}:{self.port}"
        self.peer_url = f"http://{address}:{free_port()}"
        self.log_file = cluster.folder / f"{name}.log"
        self.process = None

    def start(self):
        peers = ",".join(f"{node.name}={node.peer_url}" for node in self.cluster.nodes)
        command = [
            *self.wrapper,
            PROGRAM,
            f"--name={self.name}",
            f"--data-dir={self.cluster.folder / self.name}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={self.peer_url}",
            f"--initial-advertise-peer-urls={self.peer_url}",
            f"--initial-cluster={peers}",
            *self.cluster.flags,
        ]
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env={})

    def crash(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def crash_and_restart(self):
        self.crash()
        self.start()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def fetch(self, path, body=None, headers=None, timeout=2):
        request = urllib.request.Request(self.url + path, body, headers or {})
        with self.cluster.opener.open(request, timeout=timeout) as reply:
            return reply.read().decode()

    def call(self, path, token=None, **fields):
        """Asks the gateway, as in call("kv/range", key=...). It raises OSError on any failure."""
        headers = {"Authorization": token} if token else {}
        try:
            return json.loads(self.fetch(f"/v3/{path}", json.dumps(fields).encode(), headers))
        except http.client.HTTPException as error:
            raise OSError(error) from error

    def is_healthy(self):
        try:
            return json.loads(self.fetch("/health"))["health"] == "true"
        except (OSError, http.client.HTTPException):
            time.sleep(0.05)
            return False

    def metrics(self):
        return samples(self.fetch("/metrics"))


class Etcd:
    """A running cluster, whose data is in `folder`. With `tls`, its clients' URLs are https, and
    `certificates` has the files. `places` gives each node an (address, wrapper)."""

    def __init__(self, folder, size=3, tls=False, flags=(), places=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.flags = folder, list(flags)
        self.scheme = "https" if tls else "http"
        self.token = None  # for `call`, once a test has turned logins on
        handlers = [urllib.request.ProxyHandler({})]
        if tls:
            self.certificates = files = Certificates(folder / "certificates")
            self.flags += [f"--cert-file={files.server}", f"--key-file={files.server_key}"]
            if "--client-cert-auth" in flags:
                self.flags.append(f"--trusted-ca-file={files.ca}")
            handlers.append(urllib.request.HTTPSHandler(context=files.client_context()))
        self.opener = urllib.request.build_opener(*handlers)
        places = places or [()] * size
        self.nodes = [Node(self, f"node{index}", *place) for index, place in enumerate(places)]
        self.urls = [node.url for node in self.nodes]
        try:
            for node in self.nodes:
                node.start()
            self.await_health()
        except BaseException:
            self.close()
            raise

    def urls_from(self, index):
        """All of them, in an order that spreads members over the nodes."""
        first = index % len(self.urls)
        return self.urls[first:] + self.urls[:first]

    def await_health(self):
        for node in self.nodes:
            eventually(node.is_healthy, lambda node=node: node.log_file.read_text()[-3000:])

    def call(self, path, **fields):
        """The answer of the first node that gives one."""
        for node in self.nodes[:-1]:
            with contextlib.suppress(OSError):
                return node.call(path, self.token, **fields)
        return self.nodes[-1].call(path, self.token, **fields)

    def pairs(self, prefix):
        """By key, less the prefix: its `value`, `lease`, `create_revision` and `mod_revision`."""
        found = self.call("kv/range", **range_of(prefix)).get("kvs", [])
        return {decoded(pair["key"]).removeprefix(prefix): plain_pair(pair) for pair in found}

    def changes(self, prefix):
        """The whole history, in order, as (key, pair). A deletion's pair is None."""
        end = f"end-{uuid.uuid4()}"
        self.put(prefix + end, "")
        self.delete(prefix + end)
        watch = json.dumps({"create_request": {**range_of(prefix), "start_revision": 1}})
        changes = []
        with self.opener.open(f"{self.urls[0]}/v3/watch", watch.encode(), PATIENCE) as stream:
            for line in stream:
                result = json.loads(line)["result"]
                assert not result.get("canceled"), f"the history is gone: {result}"
                for event in result.get("events", []):
                    key = decoded(event["kv"]["key"]).removeprefix(prefix)
                    if key == end:
                        return changes
                    is_deletion = event.get("type") == "DELETE"
                    changes.append((key, None if is_deletion else plain_pair(event["kv"])))
        raise AssertionError("the watch ended early")

    def put(self, key, value):
        self.call("kv/put", key=encoded(key), value=encoded(value))

    def delete(self, key):
        self.call("kv/deleterange", key=encoded(key))

    def leader(self):
        """The node that leads etcd itself."""

        def leads(node):
            with contextlib.suppress(OSError):
                return node.metrics()["etcd_server_is_leader"]

        return eventually(lambda: next(filter(leads, self.nodes), None))

    def freeze(self):
        for node in self.nodes:
            node.freeze()

    def thaw(self):
        for node in self.nodes:
            node.thaw()

    def close(self):
        for node in self.nodes:
            node.crash()
            # Each node's log is a file of 64 MB from the start.
            shutil.rmtree(self.folder / node.name, ignore_errors=True)


def plain_pair(pair):
    numbers = {key: int(pair.get(key, 0)) for key in ("lease", "create_revision", "mod_revision")}
    return {"value": decoded(pair.get("value", "")), **numbers}
