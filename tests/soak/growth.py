"""What a process holds, and whether that has grown."""

import os
import re
from pathlib import Path

# The growth that still counts as flat. When more threads overlap than ever before, glibc keeps
# another stack and another arena, of two mappings each.
ALLOWED = {"resident KiB": 512, "descriptors": 0, "threads": 0, "mappings": 12}


def row(label, values):
    return f"{label:>10}" + "".join(f"{values[name]:>14}" for name in ALLOWED)


HEADINGS = row("", {name: name for name in ALLOWED})


def sample(daemon):
    folder = Path(f"/proc/{daemon.process.pid}")
    # Unlike the figure in `status`, this one is exact.
    resident = re.search(r"^Rss:\s*(\d+)", (folder / "smaps_rollup").read_text(), re.M)
    return {
        "resident KiB": int(resident[1]),
        "descriptors": len(os.listdir(folder / "fd")),
        "threads": len(os.listdir(folder / "task")),
        "mappings": len((folder / "maps").read_text().splitlines()),
    }


def processor_seconds(daemon):
    """With that of the children that it has waited for."""
    fields = Path(f"/proc/{daemon.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def ends(samples):
    """The least of each in the first quarter and in the last: work in flight only adds."""
    count = len(samples) // 4
    assert count, "too few samples; soak for longer"
    return [
        {name: min(each[name] for each in part) for name in ALLOWED}
        for part in (samples[:count], samples[-count:])
    ]


def grown(early, late):
    return [name for name, allowed in ALLOWED.items() if late[name] - early[name] > allowed]
