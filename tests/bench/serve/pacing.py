"""Takes a real job through a quiet spell, a competing load, its end and a pause."""

import contextlib
import statistics
import sys
import time
from pathlib import Path

from daemon import eventually
from shipped import adapted, shown_commands
from stock import CONF, competing_load, running, tidegate_probing

PHASE_SECONDS = 3
PART_BYTES = 4 << 20
BATCH = (
    "CREATE TABLE IF NOT EXISTS t (v); BEGIN; DELETE FROM t; "
    "WITH n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < {rows}) "
    "INSERT INTO t SELECT hex(randomblob(8)) FROM n; COMMIT"
)


class Scenario:
    """`done()` gives how much work the job has finished."""

    def __init__(self, daemon, done):
        self.daemon = daemon
        self.done = done

    def tell(self, command, *operands):
        result = self.daemon.command(command, "copy", *operands)
        assert result.returncode == 0, result.stderr

    def phase(self, name, seconds=PHASE_SECONDS):
        before, started, looks = self.done(), time.monotonic(), []
        while time.monotonic() - started < seconds:
            time.sleep(0.5)
            looks.append(self.daemon.monitor("copy"))
        rate = (self.done() - before) / (time.monotonic() - started)
        signal = statistics.median(look["signal"] for look in looks)
        share = statistics.mean(look["limit"] / look["max_limit"] for look in looks)
        print(f"  {name:<22} probe {signal:5.1f} ms   limit {share:4.0%}   rate {rate:8.1f}")
        return rate

    def reach(self, bound):
        started = time.monotonic()
        eventually(lambda: (copy := self.daemon.monitor("copy"))["limit"] == copy[bound])
        print(f"  ({bound} after {time.monotonic() - started:.1f} s)")
        time.sleep(0.5)

    def run(self, site):
        quiet = self.phase("quiet")
        self.tell("set-limit", self.daemon.monitor("copy")["max_limit"])
        with competing_load(site):
            time.sleep(1)
            unpaced = self.phase("load, held at ceiling")
            self.tell("resume")
            self.reach("min_limit")
            paced = self.phase("load, paced", 3 * PHASE_SECONDS)
        self.reach("max_limit")
        recovered = self.phase("after the load")
        self.tell("pause")
        time.sleep(1)
        paused = self.phase("1 s after a pause", 2)
        return {
            "pacing cuts the rate to under a third": 0 < paced < unpaced / 3,
            "the rate recovers to over half": recovered > quiet / 2,
            "a pause stops the job": paused == 0,
        }


def bytes_in(folder):
    while True:
        # rsync renames each part as it finishes.
        with contextlib.suppress(FileNotFoundError):
            return sum(path.stat().st_size for path in folder.iterdir())


def rsync(folder, site):
    print("rsync, by the loop in rsync.conf (MiB a second)")
    for name in ("from", "to"):
        (folder / name).mkdir()
    for index in range(200):
        with (folder / f"from/{index}").open("wb") as part:
            part.truncate(PART_BYTES)
    script = "SOURCE=from TARGET=to\n" + shown_commands((CONF / "rsync.conf").read_text())
    with tidegate_probing(folder, site) as daemon, running("sh", "-c", script, cwd=folder):
        return Scenario(daemon, lambda: bytes_in(folder / "to") / 2**20).run(site)


def run_client(folder, site, rows, command_for):
    """The client prints a newline for each batch of `rows`."""
    tally = folder / "batches"
    with tidegate_probing(folder, site) as daemon, tally.open("wb") as out:
        command = [*command_for(daemon), BATCH.format(rows=rows)]
        with running(*command, cwd=folder, stdout=out):
            return Scenario(daemon, lambda: tally.stat().st_size * rows / 1000).run(site)


def asking(folder, site):
    print("A script that asks before each batch (thousand SQLite rows a second)")
    changes = {"backfill.conf.sock": "rsync.conf.sock", "host/backfill": "host/copy"}
    ask = shown_commands(adapted(CONF / "backfill.conf", changes))
    script = f'while :; do {ask} sqlite3 job.db "$1" || exit; echo; done'
    return run_client(folder, site, 100_000, lambda _: ["sh", "-c", script, "sh"])


def polling(folder, site):
    print("A client that polls every 100 ms over TCP (thousand SQLite rows a second)")
    poller = Path(__file__).with_name("poller.py")
    return run_client(folder, site, 5_000, lambda daemon: [sys.executable, poller, daemon.address])


PARTS = {"rsync": rsync, "asking": asking, "polling": polling}
