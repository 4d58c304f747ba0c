"""`./run bench calls`: prints its tables as Markdown, and exits with 1 if a ratio is too high."""

import os
import subprocess
import sys

import batches
import daemon_speed
import grid
import markdown
import pace_speed
from driver import BUILD


def print_library_rows():
    code = subprocess.run([BUILD / "bin/bench_calls", "--rows-only"], check=False).returncode
    assert code in (0, 1), "bench_calls could not run"
    return not code


TARGETS = {
    "library": print_library_rows,
    "daemon": daemon_speed.print_rows,
    "pace": pace_speed.print_rows,
    "batches": batches.print_rows,
}


def main():
    known = [*grid.INTERFACES, *TARGETS]
    parts = os.environ.get("PARTS", "").split() or known
    if unknown := set(parts) - set(known):
        print(f"PARTS cannot list {min(unknown)}; there are: {' '.join(known)}", file=sys.stderr)
        return 2
    results = []
    if set(parts) & set(grid.INTERFACES):
        results.append(grid.print_table(parts))
    if set(parts) & set(TARGETS):
        markdown.heading("what", "cost", "guide", "baseline", "ratio", "bound")
        results += [print_rows() for name, print_rows in TARGETS.items() if name in parts]
    return not all(results)


sys.exit(main())
