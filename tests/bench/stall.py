"""How long the git example's compaction makes a writer wait. Its argument is a built kvlog."""

import random
import re
import sys
import tempfile
from pathlib import Path

from kvlog import Logs

ROUNDS = 10
LOGS = 48
LINES = 50_000


def longest_wait(logs, start, run_id):
    """In milliseconds, with the number of logs that the run compacted."""
    logs.git("update-ref", "HEAD", start)
    logs.git("prune")
    with logs.writing("live", pause=0) as written:
        said = logs.compact(run_id)
    assert said.startswith("succeeded"), said
    return max(wait for _, _, wait in written), int(re.search(r"(\d+) optimized", said)[1])


def main(program):
    keys = random.Random(1)
    files = {
        f"{log}.log": "".join(f"key{keys.randrange(5000)}={line}\n" for line in range(LINES))
        for log in range(LOGS)
    }
    with tempfile.TemporaryDirectory() as folder:
        logs = Logs(program, Path(folder), files)
        start = logs.git("rev-parse", "main")
        rounds = {"0s": [], "50ms": [], "200ms": [], "60s": []}
        for count in range(ROUNDS):
            for max_hold, results in rounds.items():
                logs.configure(f'max_hold = "{max_hold}";')
                results.append(longest_wait(logs, start, f"{max_hold}-{count}"))
    for max_hold, results in rounds.items():
        waits, counts = zip(*results, strict=True)
        print(
            f"max_hold {max_hold}: {min(counts)} to {max(counts)} logs,"
            f" longest wait {min(waits):.0f} to {max(waits):.0f} ms"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
