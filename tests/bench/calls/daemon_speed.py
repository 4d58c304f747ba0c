"""The daemon's resident memory, and the rate of /check beside nginx's for a fixed reply."""

import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import markdown
from stock import nginx, tidegate_probing

ROUNDS = 5
MEGABYTES_GUIDE = 15


def resident_megabytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"^VmRSS:\s*(\d+) kB", status, re.M)[1]) * 1024 / 1e6


def rate(address):
    command = ["wrk", "-t1", "-c32", "-d2s", f"http://{address}/check/wrk/host/copy"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in report and "Socket errors" not in report, report
    return float(re.search(r"Requests/sec:\s*(\S+)", report)[1])


def print_rows():
    with (
        tempfile.TemporaryDirectory(prefix="tidegate-bench-") as folder,
        nginx(Path(folder)) as site,
        tidegate_probing(Path(folder), site) as daemon,
    ):
        time.sleep(2)
        idle = resident_megabytes(daemon.process.pid)
        nginx_megabytes = resident_megabytes(int(Path(folder, "nginx.pid").read_text()))
        rounds = [(rate(daemon.address), rate(site)) for _ in range(ROUNDS)]
    ours, theirs = (
        f"{statistics.median(rates):,.0f} a second" for rates in zip(*rounds, strict=True)
    )
    ratio = statistics.median(other / one for one, other in rounds)
    guide = f"{MEGABYTES_GUIDE} MB" + ", missed" * (idle >= MEGABYTES_GUIDE)
    is_fast = markdown.target("`GET /check`", ours, "", f"nginx's fixed reply: {theirs}", ratio, 2)
    return is_fast & markdown.target(
        "`serve`, idle",
        f"{idle:.1f} MB",
        guide,
        f"nginx: {nginx_megabytes:.1f} MB",
        idle / nginx_megabytes,
        3,
    )
