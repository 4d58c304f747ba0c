"""A cgroup with a CPU quota, as a container has. Such a shortage repeats from run to run.

with cpu_quota(0.5) as quota, a_server() as server:    # the server must end first
    fill(server)
    quota.add(server.process.pid)
"""

import os
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

V1 = Path("/sys/fs/cgroup/cpu")
V2 = Path("/sys/fs/cgroup")
# The kernel's default, which Docker and Kubernetes keep.
PERIOD_MICROSECONDS = 100_000
EXIT_SECONDS = 10


class Quota:
    def __init__(self, group, cores):
        self.members = group / "cgroup.procs"
        self.setting, self.unlimited = group / "cpu.max", "max"
        if group.parent == V1:
            self.setting, self.unlimited = group / "cpu.cfs_quota_us", "-1"
        if not self.setting.exists():
            sys.exit(f"cannot set a CPU quota: {V2}/cgroup.subtree_control does not list cpu")
        self.limited = str(round(cores * PERIOD_MICROSECONDS))
        self.setting.write_text(self.limited)

    def add(self, pid):
        """Moves a process, its threads and its descendants under the quota."""
        self.members.write_text(str(pid))
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            with suppress(FileNotFoundError):
                for child in children.read_text().split():
                    with suppress(ProcessLookupError, FileNotFoundError):
                        self.add(child)

    @contextmanager
    def lifted(self):
        """For work that is not timed."""
        self.setting.write_text(self.unlimited)
        try:
            yield
        finally:
            self.setting.write_text(self.limited)


def remove_when_empty(group):
    deadline = time.monotonic() + EXIT_SECONDS
    while (group / "cgroup.procs").read_text() and time.monotonic() < deadline:
        time.sleep(0.1)
    group.rmdir()


@contextmanager
def cpu_quota(cores):
    parent = V1 if V1.is_dir() else V2
    try:
        group = Path(tempfile.mkdtemp(prefix=f"tidegate-bench-{os.getpid()}-", dir=parent))
    except OSError as error:
        sys.exit(
            f"cannot make a cgroup in {parent}: {error.strerror}. The server must run"
            " under a CPU quota, which takes root and a writable cgroup file system."
        )
    try:
        # A JVM reads its quota, and may run as another user.
        group.chmod(0o755)
        yield Quota(group, cores)
    finally:
        remove_when_empty(group)
