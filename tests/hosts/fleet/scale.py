"""Measures fleets of many members on one etcd: the limit that they keep, and what etcd pays."""

import bisect
import collections
import json
import math
import os
import time
from pathlib import Path

import checks
from cluster import Fleet, fleet_file
from etcd import encoded, range_of
from operators import Operators
from watcher import Watcher
from workers import Workers

LIMIT = 10000
# The policy moves the limit by 1,000 a second, and holds it while the signal is between the levels.
FILE = fleet_file(
    f"limit = {LIMIT}; min_limit = 2000; max_limit = 20000; ramp_up = 200; ramp_down = 200; "
    'healthy = 10; busy = 50; smoothing = "200ms";',
    top='plugin = "classic";',
)
CALM, STEADY, BUSY = 1, 30, 100
# In seconds.
WARM_UP, STEADY_LENGTH, IDLE_LENGTH, SWING_LENGTH = 4, 10, 6, 6
PAUSE_COUNT, RESUME_TRIES = 5, 5
COUNTERS = {
    "requests": ["grpc_server_started_total"],
    "etcd cores": ["process_cpu_seconds_total"],
}

Result = collections.namedtuple("Result", "loads round_bytes pauses")


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def counters(fleet):
    pages = [node.metrics() for node in fleet.etcd.nodes]
    totals = {
        name: sum(count for page in pages for key, count in page.items() if key.startswith((*of,)))
        for name, of in COUNTERS.items()
    }
    # Every node applies every write.
    totals["writes"] = pages[0]["etcd_server_proposals_committed_total"]
    totals["member cores"] = sum(cpu_seconds(member.process) for member in fleet.members)
    return totals


def span_of_ratios(workers, rate_at, start):
    ratios = checks.window_ratios(workers.grants, rate_at, start, time.monotonic())
    return min(ratio for _, ratio in ratios), max(ratio for _, ratio in ratios)


def measure(fleet, workers, rate_at, wait):
    """While `wait` runs: the least and most of the limit done in a window, and etcd's rates."""
    before, start = counters(fleet), time.monotonic()
    wait()
    kept, after = span_of_ratios(workers, rate_at, start), counters(fleet)
    seconds = time.monotonic() - start
    return {"kept": kept} | {name: (after[name] - before[name]) / seconds for name in after}


def at_fixed_limit(fleet, working, seconds):
    with Workers(working) as workers:
        time.sleep(WARM_UP)
        return measure(fleet, workers, lambda _: LIMIT, lambda: time.sleep(seconds))


def under_the_policy(fleet):
    """A member that does not lead reads an overload, and then all are calm."""
    leader = fleet.leader()
    other = next(member for member in fleet.members if member is not leader)

    def swing():
        other.set_signal(BUSY)
        time.sleep(SWING_LENGTH)
        for member in fleet.members:
            member.set_signal(CALM)
        time.sleep(SWING_LENGTH)

    with Workers(fleet.members) as workers, Watcher([leader], 0.05) as watcher:
        seen = watcher.sightings[leader]

        def limit_at(moment):
            return seen[bisect.bisect(seen, moment, key=lambda each: each.answered) - 1].limit

        time.sleep(WARM_UP)
        result = measure(fleet, workers, limit_at, swing)
    return result | {"range": (min(each.limit for each in seen), max(each.limit for each in seen))}


def time_pauses(fleet):
    """Seconds from sending a pause until its answer says that all hold it, if they do."""
    operators, times = Operators(fleet.members), []
    with Workers(fleet.members) as workers:

        def all_work_again(member):
            resumed = operators.control(member, LIMIT).answered
            time.sleep(1)
            return all(grants and grants[-1].asked > resumed for grants in workers.grants.values())

        for member in fleet.members[:PAUSE_COUNT]:
            if not any(all_work_again(member) for _ in range(RESUME_TRIES)):
                return [*times, math.inf]
            pause = operators.control(member, 0)
            time.sleep(0.3)
            last_work = max(grants[-1].asked for grants in workers.grants.values())
            holds = pause.reach == "fleet" and not pause.pending and last_work < pause.answered
            times.append(pause.answered - pause.sent if holds else math.inf)
    return times


def round_bytes(fleet):
    """As the gateway's JSON: the answer to a leader's round, its writes if every share moves, and
    the answer to another member's round."""

    def answer_to(*prefixes):
        reads = [{"request_range": range_of(fleet.prefix + each)} for each in prefixes]
        return len(fleet.etcd.nodes[0].fetch("/v3/kv/txn", json.dumps({"success": reads}).encode()))

    pairs = fleet.pairs()
    puts = [
        {
            "key": encoded(fleet.prefix + key),
            "value": encoded(pair["value"]),
            "lease": str(pair["lease"]),
        }
        for key, pair in pairs.items()
        if key.startswith(("shares/", "common/limits/"))
    ]
    lease = next(key for key in pairs if key.startswith("members/")).removeprefix("members/")
    return (
        answer_to("common/", "members/", "shares/"),
        len(json.dumps([{"request_put": each} for each in puts], separators=(",", ":"))),
        answer_to("common/", f"members/{lease}", f"shares/{lease}/"),
    )


def measure_fleet(etcd, folder, size):
    fleet = Fleet(etcd, folder)
    try:
        for index in range(size):
            name = f"m{index}"
            (folder / name).mkdir(parents=True)
            (folder / name / "signal").write_text(f"{STEADY}\n")
            fleet.add(FILE, name, urls=etcd.urls_from(index))
        for member in fleet.members:
            member.await_connected()
        loads = {
            "all at work": at_fixed_limit(fleet, fleet.members, STEADY_LENGTH),
            "a tenth at work": at_fixed_limit(fleet, fleet.members[::10], IDLE_LENGTH),
            "a moving limit": under_the_policy(fleet),
        }
        return Result(loads, round_bytes(fleet), time_pauses(fleet))
    finally:
        assert fleet.close() == []
