"""`./run bench serve`: real jobs under a real load, then the daemon's speed and size."""

import sys
import tempfile
from pathlib import Path

import pacing
import speed
from stock import nginx

PARTS = {**pacing.PARTS, "speed": speed.measure}


def main():
    missed = []
    for name, measure in PARTS.items():
        with tempfile.TemporaryDirectory(prefix="tidegate-bench-") as folder:
            with nginx(Path(folder)) as site:
                targets = measure(Path(folder), site)
            missed += [f"{name}: {target}" for target, met in targets.items() if not met]
    for target in missed:
        print("MISSED", target)
    return bool(missed)


sys.exit(main())
