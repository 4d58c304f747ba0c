"""The service that the jobs run beside: a stock PostgreSQL with a health endpoint."""

import shlex
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench_server import TERMS, address_of, running
from cluster import Server
from driver import TIDEGATE
from pacing_comparison import BUSY_SHARE


@dataclass
class Service:
    server: Server
    health: subprocess.Popen
    url: str

    def tidegate(self, command):
        """The start of a command line, with all that tidegate is told of the service."""
        options = f"--probe {self.url} --busy {BUSY_SHARE * TERMS.bound:g}"
        return f"{shlex.quote(str(TIDEGATE))} {command} {options}"


@contextmanager
def serving(installed, name):
    with running(installed, name, shared_preload_libraries="") as server:
        command = [sys.executable, Path(__file__).with_name("health.py"), address_of(server)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as health:
            try:
                url = health.stdout.readline().strip()
                assert url, "the health endpoint failed"
                yield Service(server, health, url)
            finally:
                health.terminate()
