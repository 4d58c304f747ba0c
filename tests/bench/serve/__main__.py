"""`./run bench serve`: real jobs under a real load."""

import sys
import tempfile
from pathlib import Path

import pacing
from stock import nginx


def main():
    missed = []
    for name, measure in pacing.PARTS.items():
        with tempfile.TemporaryDirectory(prefix="tidegate-bench-") as folder:
            with nginx(Path(folder)) as site:
                targets = measure(Path(folder), site)
            missed += [f"{name}: {target}" for target, met in targets.items() if not met]
    for target in missed:
        print("MISSED", target)
    return bool(missed)


sys.exit(main())
