"""A git repository of logs, and the example that compacts it."""

import contextlib
import itertools
import os
import re
import subprocess
import threading

from driver import PATIENCE
from installed import cc, example, pkg_config, run

GIT_ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_NOSYSTEM": "1",
    **{
        f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    },
}


def build_kvlog(prefix, folder, *extras):
    """The example as it is, with more sources and flags."""
    sources = example(prefix, "git-maintenance").glob("*.c")
    flags = [*pkg_config(prefix, "--cflags", "--libs", "libgit2"), f"-Wl,-rpath,{prefix}/lib"]
    cc(*sources, *extras, "-D_GNU_SOURCE", "-o", folder / "kvlog", *flags)
    return folder / "kvlog"


class Logs:
    """A bare repository and a configuration file in `folder`."""

    def __init__(self, program, folder, files):
        self.program = program
        self.folder = folder
        self.path = folder / "logs.git"
        self.config = folder / "kvlog.conf"
        self.configure("")
        self.git("init", "--bare", "-b", "main")
        tree = "".join(
            f"100644 blob {self.git('hash-object', '-w', '--stdin', input=text)}\t{name}\n"
            for name, text in files.items()
        )
        self.git(
            "update-ref", "HEAD", self.git("commit-tree", "-m.", self.git("mktree", input=tree))
        )

    def configure(self, keys):
        self.config.write_text(
            f'state_dir = "state"; gates = {{ compaction = {{ kind = "maintenance"; {keys} }}; }};'
        )

    def git(self, *arguments, **options):
        command = ["git", "--git-dir", self.path, *arguments]
        return run(*command, env=GIT_ENVIRONMENT, **options).removesuffix("\n")

    def commit_without_the_lock(self):
        head = self.git("rev-parse", "main")
        commit = self.git("commit-tree", "-m.", "-p", head, "main^{tree}")
        self.git("update-ref", "HEAD", commit, head)
        return commit

    def append(self, name, lines):
        """Returns the last commit."""
        return run(self.program, "append", self.path, name, input=lines).split()[-2]

    @contextlib.contextmanager
    def compacting(self, run_id, **environment):
        """The process, which is killed at the end of the block."""
        command = [self.program, "compact", self.path, self.config, run_id]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, env=os.environ | environment, text=True, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    def compact(self, run_id):
        with self.compacting(run_id) as process:
            return process.communicate(timeout=PATIENCE)[0]

    def history(self):
        """{commit: (parent, nonce)} along first parents."""
        log = self.git("log", "-z", "--first-parent", "--format=%H,%P,%B", "main")
        commits = (entry.split(",", 2) for entry in log.split("\0") if entry)
        return {
            commit: (parent, "".join(re.findall(r"^Tidegate-Nonce: (\w+)", message, re.M)))
            for commit, parent, message in commits
        }

    @contextlib.contextmanager
    def writing(self, name, pause):
        """Another process commits until the block ends. Gives its (line, commit, wait) so far."""
        command = [self.program, "append", self.path, name]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        written = []
        done = threading.Event()

        def feed():
            for count in itertools.count():
                line = f"key{count % 50}={count}"
                print(line, file=writer.stdin, flush=True)
                commit, wait = writer.stdout.readline().split()
                written.append((line, commit, float(wait)))
                if done.wait(pause):
                    return

        with subprocess.Popen(command, text=True, **pipes) as writer:
            feeder = threading.Thread(target=feed)
            feeder.start()
            try:
                yield written
            finally:
                done.set()
                feeder.join()
        assert writer.returncode == 0
