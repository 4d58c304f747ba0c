"""A Lance dataset with a gate, and the processes that work on it."""

import contextlib
import json
import os
import select
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from driver import tidegate

PROGRAMS = Path(os.environ["LANCE_PROGRAMS"])
COMMAND = PROGRAMS / "tidegate-lance"
DRIVER = PROGRAMS / "examples" / "lance-driver"
PATIENCE = 120


class Dataset:
    def __init__(self, folder):
        self.folder = folder
        self.path = folder / "table.lance"
        self.config = folder / "tidegate.conf"
        folder.mkdir(exist_ok=True)
        self.set_gate("")

    def create(self, fragments, rows, *flags, indexed=True, **options):
        settings = [f"--option={key}={value}" for key, value in options.items()]
        self.stock("create", f"--fragments={fragments}", f"--rows={rows}", *flags, *settings)
        if indexed:
            self.stock("index")
        return self

    def copy(self, folder):
        other = Dataset(folder)
        shutil.copytree(self.path, other.path)
        return other

    def set_gate(self, keys):
        gate = f'kind = "maintenance"; keep_records = 1024; {keys}'
        self.config.write_text(f'state_dir = "state"; gates = {{ compaction = {{ {gate} }}; }};')

    def driver(self, *arguments):
        return [DRIVER, self.path, *map(str, arguments)]

    def stock(self, *arguments):
        output = subprocess.check_output(self.driver(*arguments), timeout=PATIENCE)
        return json.loads(output)

    def command(self, *arguments):
        return [COMMAND, "-c", self.config, *arguments]

    def run(self, *arguments):
        command = self.command(*arguments)
        return subprocess.run(
            command, capture_output=True, text=True, timeout=PATIENCE, check=False
        )

    def compact(self, run_id):
        """Gives the record."""
        done = self.run("compact", self.path, run_id)
        assert done.stderr == ""
        record = self.record(run_id)
        assert done.returncode == (record["state"] != "succeeded")
        return record

    def compact_fully(self, prefix):
        for number in range(100):
            if not self.compact(f"{prefix}-{number}")["outcomes"]:
                return
        raise AssertionError("there is still work after 100 runs")

    def ops(self, *arguments):
        done = tidegate("ops", *arguments, "--json", "-c", self.config)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def record(self, run_id):
        return self.ops("show", "compaction", run_id)

    def has_record(self, run_id):
        return not tidegate("ops", "show", "compaction", run_id, "-c", self.config).returncode

    def check_rows(self, expected):
        """Both a scan and the index must give these ids."""
        ids = sorted(expected)
        answer = self.stock("read", 3)
        assert answer["ids"] == ids
        assert answer["found"] == [each for each in ids if each >= 3]

    def check_records(self, run_ids):
        """Holds each run's record to the versions, and each rewrite to the index's coverage."""
        history = self.stock("history")
        rewrites = {each["nonce"]: each for each in history if each["operation"] == "Rewrite"}
        assert len(rewrites) == sum("groups" in each for each in history)
        for record in map(self.record, run_ids):
            assert record["state"] in ("succeeded", "failed", "interrupted", "cancelled"), record
            units = record["outcomes"].items()
            optimized = {name for name, each in units if each["outcome"] == "optimized"}
            rewrite = rewrites.pop(record["nonce"], None)
            assert bool(rewrite) == (record["state"] == "succeeded" and bool(optimized)), record
            if rewrite:
                assert rewrite["version"] - 1 == rewrite["read_version"] == head_of(record)
                assert {f"from-fragment-{first}" for first in rewrite["groups"]} == optimized
                assert rewrite["after"]["indexed_rows"] == rewrite["before"]["indexed_rows"]
        assert rewrites == {}

    def files(self):
        return sorted([*self.path.glob("data/*"), *self.path.glob("_indices/*")])


def head_of(record):
    return int(record["head"].partition("/")[0])


@contextlib.contextmanager
def writing(dataset, delete_seed=None):
    """A stock writer that never rests. Gives a list, which has its writes once it has stopped."""
    command = dataset.driver("write", *([] if delete_seed is None else [delete_seed]))
    writes = []
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log) as writer,
    ):
        while not os.fstat(log.fileno()).st_size and writer.poll() is None:
            time.sleep(0.01)
        yield writes
        writer.stdin.close()
        assert writer.wait(PATIENCE) == 0
        log.seek(0)
        writes += filter(None, map(json.loads, log))


def ids_of(writes, op):
    return {each["id"] for each in writes if each["op"] == op}


class Server:
    """A process that calls the library, and can halt before or after it writes a manifest."""

    def __init__(self, dataset):
        command = dataset.driver("serve", dataset.config)
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def ask(self, line):
        print(line, file=self.process.stdin, flush=True)
        assert select.select([self.process.stdout], [], [], PATIENCE)[0], "there is no answer"
        return json.loads(self.process.stdout.readline())

    def until(self, point, line="go"):
        """Sends the line, and goes on to that halt, or else to the run's end."""
        return self.ask(f"{line}@{point}")
