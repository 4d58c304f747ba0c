"""The `pace` op with 1,000 clients: through `pipe` beside a tick, and over TCP beside /check."""

import json
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import markdown
from daemon import TCP, TOKEN, Daemon
from driver import TIDEGATE

CLIENTS = 1000
LINES = 100_000
ROUNDS = 3
RATIO_MAX = 2
LIMIT = 100_000
MONITOR = "monitors = { m = { enabled = true; max_limit = 1000000; }; };"
SCRIPT = """
local requests, sent = {}, 0
init = function()
  for client = 1, %d do requests[client] = %s end
end
request = function() sent = sent + 1; return requests[sent %% #requests + 1] end
"""
PACE = (
    f'wrk.format("POST", "/v1/pace", {{Authorization = "Bearer {TOKEN}"}}, '
    """'{"name":"m","client":"worker-' .. client .. '"}')"""
)
CHECK = 'wrk.format("GET", "/check/worker-" .. client .. "/host/m")'


def microseconds_piped(config, fields, wanted):
    first = {"op": "set_limit", "name": "m", "limit": LIMIT, "now": 0}
    requests = [first, *({"name": "m", "now": line // 4} | fields(line) for line in range(LINES))]
    text = "".join(json.dumps(each) + "\n" for each in requests).encode()
    times = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        command = [TIDEGATE, "pipe", "-c", config]
        answers = subprocess.run(command, input=text, capture_output=True, check=True).stdout
        times.append(time.perf_counter() - began)
        assert answers.count(wanted) >= LINES
    return statistics.median(times) * 1e6 / LINES


def rate(daemon, request):
    script = daemon.folder / "requests.lua"
    script.write_text(SCRIPT % (CLIENTS, request))
    command = ["wrk", "-t1", "-c32", "-d2s", "-s", script, f"http://{daemon.address}"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Socket errors" not in report and (request == CHECK or "Non-2xx" not in report), report
    return float(re.search(r"Requests/sec:\s*(\S+)", report)[1])


def print_rows():
    with tempfile.TemporaryDirectory(prefix="tidegate-bench-") as folder:
        config = Path(folder, "pace.conf")
        config.write_text(MONITOR)
        pace = microseconds_piped(
            config, lambda line: {"op": "pace", "client": f"worker-{line % CLIENTS}"}, b'"batch"'
        )
        tick = microseconds_piped(
            config, lambda line: {"op": "tick", "signal": line % 90}, b'"action"'
        )
        daemon = Daemon(config, f"{MONITOR} serve = {{ {TCP} }};")
        try:
            daemon.call("set_limit", name="m", limit=LIMIT)
            rounds = [(rate(daemon, PACE), rate(daemon, CHECK)) for _ in range(ROUNDS)]
        finally:
            daemon.stop()
    paces, checks = (statistics.median(rates) for rates in zip(*rounds, strict=True))
    rows = [
        ("A pipelined `pace`", f"{pace:.2f} µs", f"A tick: {tick:.2f} µs", pace / tick),
        ("`POST /v1/pace`", f"{paces:,.0f} a second", f"`/check`: {checks:,.0f}", checks / paces),
    ]
    results = [
        markdown.target(what, cost, "", baseline, ratio, RATIO_MAX)
        for what, cost, baseline, ratio in rows
    ]
    return all(results)
