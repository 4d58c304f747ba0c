"""A real standalone broker on loopback, with its bookie and metadata store."""

import base64
import hmac
import http.client
import json
import os
import re
import subprocess
from contextlib import ExitStack

from daemon import replace, text_of
from driver import BUILD, ROOT, samples
from jvm import PATIENCE, QUICK_FLAGS, free_ports, until

JAVA = ROOT / "build/jdk-21/bin/java"
JARS = ROOT / "build/jars/pulsar"
SHIM = BUILD / "share/java/tidegate-pulsar.nar"
# What bin/pulsar gives the JVM.
PULSAR_FLAGS = [
    "--enable-native-access=ALL-UNNAMED",
    *(
        f"--add-opens={package}=ALL-UNNAMED"
        for package in (
            "java.base/java.io",
            "java.base/java.nio",
            "java.base/java.util.zip",
            "java.base/jdk.internal.misc",
            "java.base/jdk.internal.platform",
            "java.base/sun.net",
            "java.management/sun.management",
        )
    ),
    "-Dio.netty.tryReflectionSetAccessible=true",
    f"-Dlog4j.configurationFile={ROOT}/tests/hosts/pulsar/log4j2.properties",
]
CHECKED = [*QUICK_FLAGS, "-Xcheck:jni"]
# Signs the tokens that give clients their roles.
KEY = os.urandom(32)


def base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def java(main, jars="pulsar", flags=QUICK_FLAGS):
    """The command that runs one of the tests' classes."""
    path = f"{JARS.parent / jars}/*:{BUILD}/classes/{jars}"
    return [JAVA, *flags, *PULSAR_FLAGS, "-Xmx256m", "-cp", path, main]


class Broker:
    """For a `with` block.

    `conf` is tidegate's file; with None the broker is stock, and has no shim. `settings` are added
    to the broker's own, `flags` are the JVM's, and `wrapper` is a command that execs its arguments.
    A client with no token has the role "anonymous".
    """

    def __init__(self, folder, conf, settings=None, flags=CHECKED, wrapper=()):
        self.folder = folder
        self.conf = folder / "tidegate.conf"
        self.flags, self.wrapper = flags, wrapper
        self.port, self.web_port, self.bookie_port = free_ports(3)
        self.url = f"pulsar://127.0.0.1:{self.port}"
        self.web_url = f"http://127.0.0.1:{self.web_port}"
        self.class_path = f"{JARS}/*"
        self.options = []
        self.process = None
        self.settings = self.usual_settings()
        if conf is not None:
            self.write(conf)
            self.settings["brokerInterceptors"] = "tidegate"
            self.settings["brokerInterceptorsDirectory"] = SHIM.parent
        self.settings.update(settings or {})

    def usual_settings(self):
        key = base64.b64encode(KEY).decode()
        provider = "org.apache.pulsar.broker.authentication.AuthenticationProviderToken"
        return {
            "clusterName": "standalone",
            "brokerServicePort": self.port,
            "webServicePort": self.web_port,
            "bindAddress": "127.0.0.1",
            "advertisedAddress": "127.0.0.1",
            "listeningInterface": "lo",
            "allowLoopback": "true",
            "managedLedgerDefaultEnsembleSize": 1,
            "managedLedgerDefaultWriteQuorum": 1,
            "managedLedgerDefaultAckQuorum": 1,
            "journalSyncData": "false",
            "diskUsageThreshold": 0.999,
            "diskUsageWarnThreshold": 0.999,
            "transactionCoordinatorEnabled": "true",
            "transactionCoordinatorScalableTopicsParallelism": 2,
            "authenticationEnabled": "true",
            "authenticationProviders": provider,
            "tokenSecretKey": f"data:;base64,{key}",
            "anonymousUserRole": "anonymous",
            "defaultRetentionTimeInMinutes": -1,
            "defaultRetentionSizeInMB": -1,
            "narExtractionDirectory": self.folder,
        }

    def __enter__(self):
        with ExitStack() as on_failure:
            on_failure.push(self)
            self.start()
            on_failure.pop_all()
        return self

    def __exit__(self, *_):
        self.kill()

    def main(self, settings_file):
        options = ["-nfw", "-nss", "--bookkeeper-port", str(self.bookie_port), *self.options]
        return ["org.apache.pulsar.PulsarStandaloneStarter", "-c", settings_file, *options]

    def start(self):
        settings_file = self.folder / "broker.conf"
        settings_file.write_text("".join(f"{k}={v}\n" for k, v in self.settings.items()))
        command = [*self.wrapper, JAVA, "-Xmx512m", *PULSAR_FLAGS, *self.flags]
        command += [f"-Dtidegate.config={self.conf}", f"-Djava.io.tmpdir={self.folder}"]
        command += ["-cp", self.class_path, *self.main(settings_file)]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder)
        until(self.is_ready, self.last_words)

    def is_ready(self):
        assert self.process.poll() is None, self.last_words()
        try:
            assignments = "/admin/v2/persistent/pulsar/system/transaction_coordinator_assign"
            paths = ("/admin/v2/namespaces/public/default", f"{assignments}/partitions")
            return all(self.http("GET", path)[0] == 200 for path in paths)
        except OSError:
            return False

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def log(self):
        return text_of(self.folder / "log")

    def last_words(self):
        return self.log()[-3000:]

    def token(self, role):
        signed = b".".join(
            base64url(json.dumps(part).encode()) for part in ({"alg": "HS256"}, {"sub": role})
        )
        return (signed + b"." + base64url(hmac.digest(KEY, signed, "sha256"))).decode()

    def http(self, method, path, body=None, content_type="application/json"):
        """The status and the text."""
        connection = http.client.HTTPConnection("127.0.0.1", self.web_port, timeout=PATIENCE)
        try:
            text = None if body is None else json.dumps(body)
            connection.request(method, path, text, {"Content-Type": content_type})
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def admin(self, method, path, body=None):
        status, text = self.http(method, f"/admin/v2/{path}", body)
        assert status < 300, f"{path}: {status} {text}"
        return json.loads(text) if text else None

    def metrics(self):
        """tidegate's series at /metrics/, less the label that Pulsar adds."""
        lines = re.findall(r"^tidegate_.*", self.http("GET", "/metrics/")[1], re.M)
        text = re.sub(r'cluster="standalone",?', "", "\n".join(lines))
        return samples(text.replace(",}", "}").replace("{}", ""))

    def command(self, *words):
        """Runs the .nar as an operator does. Gives the exit code and the answer."""
        command = [JAVA, *QUICK_FLAGS, "-jar", SHIM, str(self.process.pid), *words]
        result = subprocess.run(
            command, capture_output=True, text=True, timeout=PATIENCE, check=False
        )
        assert result.stdout, result.stderr
        return result.returncode, json.loads(result.stdout)

    def write(self, conf):
        replace(self.conf, conf)

    def load(self, conf):
        """Edits the file, and waits until the broker has taken it."""
        old = self.metrics()["tidegate_generation"]
        self.write(conf)
        until(lambda: self.metrics()["tidegate_generation"] > old, self.last_words)
