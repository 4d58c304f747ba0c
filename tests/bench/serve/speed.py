"""The daemon's resident memory, and the rate of /check beside nginx's for a fixed reply."""

import re
import statistics
import subprocess
import time
from pathlib import Path

from stock import tidegate_probing

ROUNDS = 5
MEGABYTES_MAX = 15


def megabytes(daemon, field):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(rf"^{field}:\s*(\d+) kB", status, re.M)[1]) * 1024 / 1e6


def show_memory(daemon, when):
    resident, own = megabytes(daemon, "VmRSS"), megabytes(daemon, "RssAnon")
    print(f"  resident {when}: {resident:.1f} MB, of which {own:.1f} MB is not mapped files")
    return resident


def rate(address):
    command = ["wrk", "-t1", "-c32", "-d2s", f"http://{address}/check/wrk/host/copy"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in report and "Socket errors" not in report, report
    return float(re.search(r"Requests/sec:\s*(\S+)", report)[1])


def spread(values, form):
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def measure(folder, site):
    print("The daemon")
    with tidegate_probing(folder, site) as daemon:
        time.sleep(2)
        idle = show_memory(daemon, "while idle")
        ours, theirs = zip(
            *[(rate(daemon.address), rate(site)) for _ in range(ROUNDS)], strict=True
        )
        show_memory(daemon, "after wrk")
    ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
    print(f"  /check: {spread(ours, ',.0f')} a second")
    print(f"  nginx:  {spread(theirs, ',.0f')} a second")
    print(f"  ratio:  {spread(ratios, '.2f')}")
    return {
        "/check has half of nginx's rate": statistics.median(ratios) >= 0.5,
        f"idle memory is under {MEGABYTES_MAX} MB": idle < MEGABYTES_MAX,
    }
