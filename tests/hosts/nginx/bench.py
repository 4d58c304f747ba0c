"""Requests a second through proxy_pass, by what picks the upstream. ROUNDS=N shortens it."""

import os
import random
import re
import statistics
from contextlib import contextmanager
from pathlib import Path

from driver import ROOT
from installed import run
from server import Nginx, free_ports, installed_prefix, open_folder

ROUNDS = int(os.environ.get("ROUNDS", 21))
SECONDS = 2
COST_MAX = 0.02

TENANTS = """
local requests, at = {}, 0
function init()
  for tenant = 1, 1000 do
    requests[tenant] = wrk.format("GET", "/orders", {["X-Tenant"] = "tenant-" .. tenant})
  end
end
function request()
  at = at % #requests + 1
  return requests[at]
end
"""
PROXY = """
upstream stable {{ server 127.0.0.1:{origin}; keepalive 64; keepalive_requests 1000000000; }}
upstream canary {{ server 127.0.0.1:{origin}; keepalive 64; keepalive_requests 1000000000; }}
proxy_http_version 1.1; proxy_set_header Connection "";
{blocks}
server {{ listen 127.0.0.1:{port}; location / {{ {location} }} }}
"""
# The rules of conf/nginx-routes.conf, as nginx alone would have them.
MAPS = """
split_clients $http_x_tenant $arm { 95% stable; * canary; }
map $http_x_tenant $chosen { "" stable; staff canary; default $arm; }
"""
BASELINE = "A constant upstream, no module"
UNUSED = "The module loaded but unused"
# Whether it loads the module, and what it has in the http block and in the location.
CONTENDERS = {
    BASELINE: (False, "", "proxy_pass http://stable;"),
    UNUSED: (True, "", "proxy_pass http://stable;"),
    "`map` and `split_clients`": (False, MAPS, "proxy_pass http://$chosen;"),
    "The router": (
        True,
        "tidegate_config rules.conf;",
        "tidegate_route web; proxy_pass http://$tidegate_backend;",
    ),
}


@contextmanager
def serving(prefix, core, http, **places):
    """One worker, kept on one core."""
    with open_folder() as folder:
        nginx = Nginx(prefix, folder, *free_ports(1), workers=1)
        nginx.rules.write_text((ROOT / "conf/nginx-routes.conf").read_text())
        nginx.configure(http.format(port=nginx.port, **places))
        try:
            nginx.start()
            [worker] = nginx.workers()
            os.sched_setaffinity(worker, {core})
            assert nginx.get().status == 200
            yield nginx
        finally:
            nginx.stop()


def processor_seconds(nginx):
    [worker] = nginx.workers()
    return int(Path(f"/proc/{worker}/schedstat").read_text().split()[0]) / 1e9


def measure(nginx):
    """Requests a second, and the worker's microseconds for each."""
    script = nginx.folder / "tenants.lua"
    script.write_text(TENANTS)
    before = processor_seconds(nginx)
    site = f"http://127.0.0.1:{nginx.port}"
    report = run("wrk", "-t1", "-c32", f"-d{SECONDS}s", "-s", script, site)
    assert "Non-2xx" not in report and "Socket errors" not in report, report
    count = int(re.search(r"(\d+) requests in", report)[1])
    rate = float(re.search(r"Requests/sec:\s*(\S+)", report)[1])
    return rate, (processor_seconds(nginx) - before) / count * 1e6


def summary(values, form):
    low, middle, high = statistics.quantiles(values, method="inclusive")
    return f"{middle:{form}} ({low:{form}} to {high:{form}})"


def report(runs):
    rates = {name: [rate for rate, _ in each] for name, each in runs.items()}
    changes = {
        name: [rate / base - 1 for rate, base in zip(each, rates[BASELINE], strict=True)]
        for name, each in rates.items()
    }
    print(f"Medians and quartiles of {ROUNDS} shuffled rounds of {SECONDS} s.\n")
    print("| upstream picked by | requests a second | against the first row | worker's µs each |")
    print("|---|---|---|---|")
    for name, each in runs.items():
        change = "" if name == BASELINE else summary(changes[name], "+.1%")
        cost = summary([cost for _, cost in each], ".1f")
        print(f"| {name} | {summary(rates[name], ',.0f')} | {change} | {cost} |")

    low, middle, high = statistics.quantiles(rates[BASELINE], method="inclusive")
    spread = (high - low) / middle
    print(f"\nThe first row's quartiles are {spread:.1%} apart.")
    for name in [UNUSED, "The router"]:
        is_met = -statistics.median(changes[name]) < max(COST_MAX, spread)
        print(f"{name} costs under {COST_MAX:.0%} or that spread: {'yes' if is_met else 'NO'}")


def main():
    # The proxy has a core to itself. wrk and the origin share another.
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cores[0]})
    runs = {name: [] for name in CONTENDERS}
    order = random.Random(1)
    answering = "server {{ listen 127.0.0.1:{port}; return 200 ok; }}"
    with installed_prefix() as prefix, serving(None, cores[0], answering) as origin:
        for _ in range(ROUNDS):
            for name in order.sample(list(CONTENDERS), len(CONTENDERS)):
                has_module, http, location = CONTENDERS[name]
                places = {"origin": origin.port, "blocks": http, "location": location}
                with serving(prefix if has_module else None, cores[-1], PROXY, **places) as nginx:
                    runs[name].append(measure(nginx))
    report(runs)


if __name__ == "__main__":
    main()
