"""Which listener the shim's Admin client calls, and how. A socket stands in for the broker's."""

import select
import socket
import subprocess
from contextlib import contextmanager

import pytest
from cluster import JARS, PATIENCE, QUICK_JAVA, SHIM, until
from daemon import replace, text_of
from driver import BUILD

NAMED = "inter.broker.listener.name=INNER"
TLS_HANDSHAKE = b"\x16"


@contextmanager
def reporter(folder, name, settings, *options):
    """Gives the listener, and a way to read the log."""
    command = [*QUICK_JAVA, f"-Djava.io.tmpdir={folder}", f"-Dtidegate.config={folder}/absent"]
    command += [*options, "-cp", f"{JARS}:{SHIM}:{BUILD}/test-classes", "BareReporter", *settings]
    command.append(f"log.dirs={folder}")
    with socket.create_server(("127.0.0.1", 0)) as listener, (folder / "log").open("w") as log:
        listener.settimeout(PATIENCE)
        command.append(f"listeners={name}://127.0.0.1:{listener.getsockname()[1]}")
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log):
            yield listener, lambda: text_of(folder / "log")


def is_called(listener):
    return bool(select.select([listener], [], [], 0)[0])


def test_a_plain_listener_needs_no_file(tmp_path):
    settings = [NAMED, "listener.security.protocol.map=OUTER:SSL, inner:plaintext"]
    with reporter(tmp_path, "INNER", settings) as (listener, log):
        until(lambda: is_called(listener), log)
        # With no broker to reach into, as on a Kafka that has changed, the settings are all it has.
        assert "quotas are out of reach" in log()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("SSL", ["security.inter.broker.protocol=SSL"]),
        ("INNER", [NAMED, "listener.security.protocol.map=OUTER:PLAINTEXT,INNER:SSL"]),
    ],
)
def test_a_tls_listener_is_called_only_once_the_file_says_how(tmp_path, name, settings):
    """In plain text, Kafka's client takes a TLS alert for the length of a 352 MB answer."""
    file = tmp_path / "admin.properties"
    file.touch()
    with reporter(tmp_path, name, settings, f"-Dtidegate.admin.config={file}") as (listener, log):
        until(lambda: is_called(listener) or f"the listener {name} uses SSL" in log(), log)
        assert not is_called(listener)
        replace(file, "security.protocol=SSL\n")
        with listener.accept()[0] as connection:
            assert connection.recv(1) == TLS_HANDSHAKE
