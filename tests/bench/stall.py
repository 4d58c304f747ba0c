"""How long the git example's compaction makes a writer wait. Its argument is a prefix."""

import random
import re
import sys
import tempfile
from pathlib import Path

from kvlog import Logs, build_kvlog

ROUNDS = 20
MAX_HOLDS = (0, 50, 200, 60_000)
LOGS = 48
LINES = 50_000
TIMER = ["-O2", "-Dtidegate_maintain=timed_maintain", Path(__file__).with_name("timed_maintain.c")]


def measure(logs, start, max_hold, run_id):
    logs.configure(f'max_hold = "{max_hold}ms";')
    logs.git("update-ref", "HEAD", start)
    logs.git("prune")
    with logs.writing("live", pause=0) as written:
        said = logs.compact(run_id)
    tail, count = map(float, re.match(r"tail (.*)\nsucceeded: .*\((\d+) optimized", said).groups())
    wait = max(wait for _, _, wait in written)
    return {
        "logs": count,
        "longest wait": wait,
        "last unit and publication": tail,
        "the wait less those": wait - tail,
    }


def main(prefix):
    keys = random.Random(1)
    files = {
        f"{log}.log": "".join(f"key{keys.randrange(5000)}={line}\n" for line in range(LINES))
        for log in range(LOGS)
    }
    with tempfile.TemporaryDirectory() as folder:
        logs = Logs(build_kvlog(Path(prefix), Path(folder), *TIMER), Path(folder), files)
        start = logs.git("rev-parse", "main")
        rounds = [
            {each: measure(logs, start, each, f"{each}-{count}") for each in MAX_HOLDS}
            for count in range(ROUNDS)
        ]
    for max_hold in MAX_HOLDS:
        print(f"max_hold {max_hold} ms")
        for figure in rounds[0][max_hold]:
            values = [each[max_hold][figure] for each in rounds]
            print(f"  {figure}: {min(values):.1f} to {max(values):.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
