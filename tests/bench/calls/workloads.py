"""What every interface is asked: a file and requests of each size, seeded."""

import json
import random
from dataclasses import dataclass

# Each pass replaces it, since a run's id can be used only once.
FRESH_ID = "@id"
# The Redis module's own monitor, the only one whose history it shows.
HISTORIAN = "delete"
BACKENDS = ("blue", "green", "legacy")


@dataclass(frozen=True)
class Size:
    instances: int
    policy: str
    signals: int
    replicas: int
    collections: int
    members: int
    units: int
    rules: int
    ticks: int


SIZES = (
    Size(8, "classic", 1, 2, 1, 4, 4, 8, 20),
    Size(1000, "adaptive", 8, 8, 10_000, 64, 200, 1000, 1024),
)


@dataclass
class Workload:
    feature: str
    input: str
    requests: list[dict]
    wanted: str  # in the answer to the last request
    scale: int = 1  # the work may grow with this, and no faster

    def __post_init__(self):
        self.lines = [json.dumps(each, separators=(",", ":")) for each in self.requests]

    def passes(self, numbers):
        return [line.replace(FRESH_ID, str(number)) for number in numbers for line in self.lines]

    def check(self, answer):
        assert self.wanted in answer, f"{self.feature}, {self.input}: {answer[:300]}"


def monitors(size):
    """The file's other instances are two more monitors, three gates and a router."""
    return [f"job_{number}" for number in range(size.instances - 6)]


def further_signals(size):
    return [f"lag_{number}" for number in range(size.signals - 1)]


def rule(number):
    condition = (
        f'equals = {{ tenant = "tenant-{number}"; }};',
        f'prefix = {{ path = "/api/v{number}/"; }};',
        f'equals = {{ region = "eu-{number % 7}"; }}; prefix = {{ path = "/shop/{number}/"; }};',
    )[number % 3]
    split = 'split = { blue = 3; green = 1; }; by = "tenant";'
    return f"{{ {condition} " + (split if number % 4 == 3 else 'to = "green";') + " }"


def config(size, state_dir):
    signals = " ".join(f"{name} = {{ busy = 40; }};" for name in further_signals(size))
    signals = signals and f"signals = {{ {signals} }};"
    jobs = "\n".join(
        f'{name} = {{ enabled = true; busy = {20 + number % 60}; smoothing = "{number % 5}s"; }};'
        for number, name in enumerate([HISTORIAN, *monitors(size)])
    )
    backends = " ".join(f"{name} = {{}};" for name in BACKENDS)
    rules = ",\n".join(map(rule, range(size.rules)))
    return f"""plugin = "classic"; state_dir = "{state_dir}";
monitors = {{
{jobs}
paced = {{ enabled = true; plugin = "{size.policy}"; busy = 50; {signals} }};
}};
gates = {{
cut = {{ kind = "cutover"; unit = "bytes"; allowed_lag = 1000; }};
move = {{ kind = "reassign"; }};
compact = {{ kind = "maintenance"; }};
}};
routers = {{ web = {{ backends = {{ {backends} }}; default = "legacy"; rules = ({rules}); }}; }};
"""


def tick(name, dice, signals=()):
    request = {"op": "tick", "name": name, "signal": dice.lognormvariate(2.5, 1)}
    request |= {"used": dice.randrange(100, 10_000), "demand": dice.uniform(500, 5000)}
    if signals:
        request["signals"] = {signal: dice.lognormvariate(2, 0.7) for signal in signals}
    return request


def warm_up(size):
    """Gives each monitor a reading, and one of them a history."""
    dice = random.Random(1)
    names = monitors(size) + [HISTORIAN] * size.ticks
    return Workload("tick", "warm-up", [tick(name, dice) for name in names], '"limit"')


def ticks(size, dice):
    requests = [tick("paced", dice, further_signals(size)) for _ in range(100)]
    signals = f"{size.signals} signal" + "s" * (size.signals > 1)
    # Besides the signals, `adaptive` may cost ten times `classic`.
    scale = size.signals + 10 * (size.policy == "adaptive")
    return Workload("tick", f"`{size.policy}`, {signals}", requests, '"limit"', scale)


def cutover(size, dice):
    """Each target lags most on the last collection, so nothing can be skipped."""
    ends = {
        f"public.t{number}": dice.randrange(10**9, 10**12) for number in range(size.collections)
    }
    replicas = []
    for number in range(size.replicas):
        is_target = number >= size.replicas // 2
        collections = {
            name: {"frontier": end - dice.randrange(900), "as_of": 10**8}
            if is_target
            else {"frontier": end}
            for name, end in ends.items()
        }
        if is_target:
            last = next(reversed(ends))
            collections[last]["frontier"] = ends[last] - 70_000
        role = "target" if is_target else "outgoing"
        replicas.append({"id": f"r{number}", "role": role, "collections": collections})
    request = {"op": "cutover", "name": "cut", "id": "resize", "replicas": replicas}
    shape = f"{size.replicas} replicas by {size.collections:,}"
    return Workload("cut-over", shape, [request], "70000", size.replicas * size.collections)


def reassign(size, dice):
    """The event that completes a move."""
    replicas = dice.sample(range(1000), size.members)
    partition = {"storage": "switched", "seal": 100, "min_isr": 2, "leader": replicas[1]}
    partition |= {"replicas": replicas, "isr": replicas[1:]}
    partition |= {"adding": replicas[:1], "removing": replicas[-1:]}
    request = {"op": "reassign", "name": "move", "event": "progress", "replica": replicas[0]}
    request |= {"offset": 100, "partition": partition}
    return Workload("reassign", f"{size.members} replicas", [request], '"settled"', size.members)


def maintenance(size, dice):
    """A whole run."""
    units = [{"name": f"log_{n}", "bytes": dice.randrange(10**9)} for n in range(size.units)]
    calls = [
        {"op": "submit", "resource": "main", "units": units},
        {"op": "next"},
        *({"op": "next", "unit": unit["name"], "outcome": "optimized"} for unit in units),
        {"op": "publish", "head": "a1b2c3"},
        {"op": "finish", "result": "committed"},
    ]
    requests = [{**call, "name": "compact", "id": FRESH_ID} for call in calls]
    return Workload("maintenance", f"a run of {size.units} units", requests, '"succeeded"')


def routes(size, dice):
    def request():
        number = dice.randrange(size.rules * 9 // 8)
        path = f"/{dice.choice(('api/v', 'shop/'))}{number}/items/{dice.randrange(10**6)}"
        attributes = {"tenant": f"tenant-{number}", "path": path, "region": f"eu-{number % 7}"}
        return {"op": "route", "name": "web", "attrs": attributes}

    # An index keeps it nearly flat.
    scale = size.rules.bit_length()
    requests = [request() for _ in range(200)]
    return Workload("route", f"{size.rules:,} rules", requests, '"send"', scale)


def workloads(size):
    dice = random.Random(2)

    def of_the_file(op, wanted):
        scale = len(monitors(size)) + 2
        return Workload(op, f"{size.instances:,} instances", [{"op": op}], wanted, scale)

    history = {"op": "history", "name": HISTORIAN}
    return [
        *(make(size, dice) for make in (ticks, cutover, reassign, maintenance, routes)),
        of_the_file("status", monitors(size)[-1]),
        Workload("history", f"{size.ticks:,} ticks", [history], "smoothed", size.ticks),
        of_the_file("metrics", "tidegate_generation"),
        of_the_file("reload", "generation"),
    ]
