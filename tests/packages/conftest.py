"""Boots the minimal root that `./run package test` made, with no network but its own loopback."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

import pytest
from daemon import eventually
from driver import ROOT

PATIENCE = 300
ENVIRONMENT = ["PATH=/usr/sbin:/usr/bin", "DEBIAN_FRONTEND=noninteractive", "LC_ALL=C.UTF-8"]


class Machine:
    """A root that runs its own systemd."""

    def __init__(self, folder, init):
        self.folder = folder
        self.enter = ["nsenter", f"--target={init}", "--all", "env", "-i", *ENVIRONMENT]

    def attempt(self, script):
        return subprocess.run(
            [*self.enter, "bash", "-ec", script],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
            timeout=PATIENCE,
        )

    def __call__(self, script):
        """Returns the output of a script that must succeed."""
        done = self.attempt(script)
        assert done.returncode == 0, done.stdout + done.stderr + self.journal()
        return done.stdout.strip()

    def follow(self, heading):
        """Runs the commands under that heading of docs/install.md."""
        section = (ROOT / "docs/install.md").read_text().split(f"# {heading}\n")[1]
        return self(re.search(r"^```sh\n(.*?)^```", section, re.M | re.S)[1].replace("sudo ", ""))

    def journal(self):
        return self.attempt("journalctl --lines=30").stdout

    def awaits(self, script):
        eventually(lambda: self.attempt(script).returncode == 0, self.journal)

    def write(self, path, text):
        (self.folder / path.lstrip("/")).write_text(text)

    def install(self, *packages):
        files = " ".join(f"/debs/{package}_*.deb" for package in packages)
        self(f"apt-get install -y --no-install-recommends --reinstall {files}")


def init_of(container):
    """The id of the container's systemd, once it runs."""
    assert container.poll() is None, "systemd-nspawn has ended"
    for child in Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text().split():
        with contextlib.suppress(OSError):
            if Path(f"/proc/{child}/comm").read_text() == "systemd\n":
                return child
    return None


@pytest.fixture(scope="session")
def machine():
    folder = Path(os.environ["DEBIAN_ROOT"])
    command = ["systemd-nspawn", f"--directory={folder}", "--boot", "--private-network"]
    command += ["--register=no", "--keep-unit", "--link-journal=no", "--console=read-only"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as container:
        try:
            booted = Machine(folder, eventually(lambda: init_of(container)))
            booted.awaits("systemctl is-active multi-user.target")
            yield booted
        finally:
            container.terminate()
