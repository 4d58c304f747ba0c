"""What the fixtures of Kafka and Pulsar share."""

import re
import socket
import time
from contextlib import ExitStack

PATIENCE = 90
# For a JVM that must start soon, and need not run fast.
QUICK_FLAGS = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


def until(look, explain=lambda: "it never happened"):
    """Gentler and more patient than `eventually`, since each look is work for a JVM."""
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.1)
    return found


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


def jni_complaints(log):
    """What -Xcheck:jni has said."""
    return re.findall(
        r"^.*(?:in native method|WARNING: JNI|FATAL ERROR|Warning: SIG).*$", log, re.M
    )
