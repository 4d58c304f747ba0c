"""Starts `tidegate run` as each kind of user, and looks at the processes of its job."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest
from daemon import eventually, is_running, text_of
from driver import BUILD, PATIENCE

NOBODY = 65534
IS_ROOT = os.geteuid() == 0
# Root has more ways to try: as nobody, who may make no cgroup, and as nobody with a cgroup to use.
WAYS = ["signals", "cgroup", *(["nobody", "delegated"] if IS_ROOT else [])]
PYTHON = "/usr/bin/python3"
SLOW = ("--min", "20", "--max", "20")


def cgroup_of(pid):
    path = Path(f"/proc/{pid}/cgroup").read_text().partition("0::/")[2].strip()
    unified = Path("/sys/fs/cgroup/unified")
    return (unified if unified.exists() else unified.parent) / path


def can_make_cgroup():
    own = cgroup_of("self")
    controllers = own / "cgroup.subtree_control"
    return os.access(own, os.W_OK) and controllers.exists() and not controllers.read_text().strip()


def stat(pid):
    """The fields from the state on."""
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()


def is_held(pid):
    return stat(pid)[0] == "T" or "frozen 1" in text_of(cgroup_of(pid) / "cgroup.events")


class Jobs:
    """Runs jobs in `folder`, against a signal that is calm until `pause`."""

    def __init__(self, way, site, programs):
        self.uses_cgroup = way in ("cgroup", "delegated")
        if self.uses_cgroup and not can_make_cgroup():
            pytest.skip("this user cannot make a version 2 cgroup")
        self.site = site
        self.folder = Path(tempfile.mkdtemp())
        self.folder.chmod(0o777)
        self.mark = uuid.uuid4().hex
        self.environment = {
            "PATH": "/usr/bin:/bin",
            "LD_LIBRARY_PATH": str(programs / "lib"),
            "TEST_MARK": self.mark,
            **{name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")},
        }
        self.start_words = [str(programs / "bin/tidegate"), "run"]
        self.start_words += ["--hold", way] if way in ("signals", "cgroup") else []
        self.drops_root = way in ("nobody", "delegated")
        self.cgroup = cgroup_of("self")
        self.is_delegated = way == "delegated"
        if self.is_delegated:
            self.cgroup /= f"tidegate-test-{self.mark}"
            self.cgroup.mkdir()
            for path in (self.cgroup, self.cgroup / "cgroup.procs"):
                os.chown(path, NOBODY, NOBODY)
        self.started = []
        self.resume()

    def resume(self):
        self.site.answer = lambda: (200, "lag 1\n")

    def pause(self):
        self.site.answer = lambda: (200, "lag 5000\n")

    def words(self, *options):
        """The command line, up to and with the --."""
        source = ["--prometheus", self.site.url, "--metric", "lag", "--timeout", f"{PATIENCE}s"]
        rule = ["--busy", "100", "--stop-at", "1000", "--interval", "50ms"]
        return [*self.start_words, *source, *rule, *options, "--"]

    def popen(self, words, **options):
        """In a session of its own, so that it has no terminal whoever runs the tests."""
        if self.drops_root:
            ids = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
            words = ["setpriv", *ids, *words]
        if self.is_delegated:
            words = ["sh", "-c", 'echo $$ >"$0"; exec "$@"', self.cgroup / "cgroup.procs", *words]
        options = {"stdin": subprocess.DEVNULL, "start_new_session": True, "text": True, **options}
        self.started.append(
            subprocess.Popen(words, cwd=self.folder, env=self.environment, **options)
        )
        return self.started[-1]

    def start(self, script, *options, **popen_options):
        popen_options.setdefault("stderr", subprocess.PIPE)
        return self.popen([*self.words(*options), "sh", "-c", script], **popen_options)

    def finish(self, words, given="", **options):
        """Returns the exit code, stdout and stderr."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = self.popen(words, **pipes, **options)
        output = process.communicate(given, PATIENCE)
        return process.returncode, *output

    def read(self, name):
        return text_of(self.folder / name)

    def pid(self, name="pid"):
        return int(eventually(lambda: self.read(name)))

    def processes(self):
        """All that this test started, wherever they went."""
        found = []
        for path in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if self.mark.encode() in (path / "environ").read_bytes():
                    found.append(int(path.name))
        return found

    def cgroups_of(self, process):
        return list(self.cgroup.glob(f"tidegate-run-{process.pid}-*"))

    def await_nothing_left(self, process):
        eventually(lambda: not self.processes(), lambda: [stat(each) for each in self.processes()])
        eventually(lambda: not self.cgroups_of(process))

    def expect_still(self, *names):
        """Waits until none of these files grows, and checks that they stay so."""

        def is_still(seconds):
            before = [self.read(name) for name in names]
            time.sleep(seconds)
            return before == [self.read(name) for name in names]

        eventually(lambda: is_still(0.2))
        assert is_still(0.3)

    def expect_growing(self, *names):
        for name in names:
            before = self.read(name)
            eventually(lambda name=name, before=before: self.read(name) != before)

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()
            for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
                stream.close()
        deadline = time.monotonic() + 1
        while left := [pid for pid in self.processes() if is_running(pid)]:
            for pid in left if time.monotonic() > deadline else []:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.01)
        if self.is_delegated:
            eventually(lambda: "populated 0" in (self.cgroup / "cgroup.events").read_text())
            self.cgroup.rmdir()
        shutil.rmtree(self.folder)


@contextlib.contextmanager
def public_programs():
    """A copy of the command that any user can reach."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        for path in [BUILD / "bin/tidegate", *BUILD.glob("lib/libtidegate.so*")]:
            (folder / path.parent.name).mkdir(exist_ok=True)
            shutil.copy(path, folder / path.parent.name)
        shutil.copytree(BUILD / "lib/tidegate", folder / "lib/tidegate")
        yield folder


def ticking(name):
    """A shell loop that makes that file grow."""
    return f"while :; do echo >>{name}; sleep 0.01; done"
