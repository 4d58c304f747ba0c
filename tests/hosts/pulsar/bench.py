"""Runs Pulsar's benchmarks. PARTS in the environment chooses some of them."""

import os
import sys

from bench_publish import idle
from bench_replay import pacing
from pacing_comparison import chosen_by

PARTS = {"idle": idle, "pacing": pacing}

if __name__ == "__main__":
    os.umask(0o022)
    chosen = chosen_by("PARTS", PARTS)
    passes = [part() for name, part in PARTS.items() if name in chosen]
    sys.exit(0 if all(passes) else 1)
