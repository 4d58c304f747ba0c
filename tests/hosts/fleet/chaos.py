"""Seeded runs: a fleet at work while its members, etcd and the network fail.

The seed fixes the faults, their lengths and the operators' moves, but not the processes' timing.
As a program, in a network namespace of its own: chaos.py SEED FAULT_COUNT FOLDER."""

import contextlib
import itertools
import json
import os
import random
import signal
import subprocess
import sys
import time
import types
from pathlib import Path

import checks
from cluster import Fleet, fleet_file
from daemon import eventually
from driver import error_code
from etcd import Etcd
from faults import FAULTS
from network import Network, isolating_command
from operators import Operators
from watcher import Watcher
from workers import Workers

# By turns. Among fewer members, one that keeps its share shows more.
MEMBER_COUNTS = (5, 3)
FLOOR, FIRST_LIMIT = 200, 800
LIMITS = range(1000, 2001, 50)
# With the signal between `healthy` and `busy`, only operators move the limit. So a new leader that
# started afresh would show.
FILE = fleet_file(
    f"limit = {FIRST_LIMIT}; min_limit = {FLOOR}; max_limit = 10000; healthy = 0.5; busy = 50;",
    top='plugin = "classic"; state_dir = "state";',
)
# In seconds. A fault outlasts the lease. A quiet one then fills a window, so that a member which
# kept its share would show.
FAULT_LENGTH = (4.5, 6.5)
QUIET_LENGTH = checks.LEASE + checks.WINDOW + 1
AFTERMATH = 1
CONTEST_INTERVAL = 0.4


class Run:
    """Call `play` while the workers and the watcher are at work."""

    def __init__(self, seed, fleet, network, machines):
        self.random = random.Random(seed)
        self.fleet, self.members = fleet, fleet.members
        self.network, self.machines = network, machines
        self.workers, self.watcher = Workers(self.members), Watcher(self.members)
        self.operators = Operators(self.members)
        self.episodes, self.late_writes, self.problems = [], [], []

    def any_member(self):
        return self.random.choice(self.members)

    def insist(self, member, limit):
        """Sends a control until the fleet has it, and waits until each member shows it.

        It goes round the members, since a leader with a slow etcd may have no time for it."""
        turns = itertools.islice(itertools.cycle(self.members), self.members.index(member), None)
        eventually(
            lambda: self.operators.control(next(turns), limit).reach == "fleet" or time.sleep(0.2),
            lambda: f"the fleet takes no control: {self.operators.controls[-5:]}",
        )

        def shows_it(member, since):
            return any(limit in (None, each.limit) for each in self.watcher.since(member, since))

        self.await_all(f"take the limit {limit}", shows_it)

    def await_all(self, what, condition):
        since = time.monotonic()

        def lagging():
            time.sleep(0.05)
            return [member for member in self.members if not condition(member, since)]

        eventually(lambda: not lagging(), lambda: f"{lagging()} did not {what}")

    def is_connected(self, member, since):
        return any(each.state == "connected" for each in self.watcher.since(member, since)[-1:])

    def has_worked(self, member, since):
        return any(grant.asked >= since for grant in self.workers.grants[member][-1:])

    def settle(self):
        """Leaves every member at work, under a new limit that the policy holds."""
        limit = self.random.choice(LIMITS)
        self.insist(self.any_member(), limit)
        self.insist(self.any_member(), None)
        self.await_all("work again", self.has_worked)
        return limit

    def plan_moves(self, length, with_controls):
        """(when, what, arguments), in order."""
        moves = []
        for step in range(int(length / CONTEST_INTERVAL)):
            opener, aborter, *committers = (self.any_member() for _ in range(4))
            arguments = (opener, aborter, committers, self.random.uniform(-0.005, 0.005))
            moves.append((step * CONTEST_INTERVAL, self.operators.contest, arguments))
        for _ in range(self.random.randint(1, 4) if with_controls else 0):
            limit = self.random.choice([0, 0, None, *self.random.sample(LIMITS, 2)])
            arguments = (self.any_member(), limit)
            moves.append((self.random.uniform(0, length), self.operators.control, arguments))
        return sorted(moves, key=lambda move: move[0])

    def choose_scene(self):
        etcd = self.fleet.etcd
        leader = self.fleet.leader()
        member = self.random.choice([each for each in self.members if each is not leader])
        nodes = [etcd.leader(), self.random.choice(etcd.nodes)]
        node = self.random.choice(nodes)
        return types.SimpleNamespace(
            fleet=self.fleet,
            late_writes=self.late_writes,
            leader=leader,
            member=member,
            node=node,
            nodes=etcd.nodes,
            network=self.network,
            machines=self.machines,
        )

    def await_successor(self, scene, since):
        """The first sighting of another member in the lead."""

        def look():
            time.sleep(0.05)
            others = (each for each in self.members if each is not scene.leader)
            seen = (each for member in others for each in self.watcher.since(member, since))
            return min((each for each in seen if each.leads), default=None)

        return eventually(look, lambda: f"no member took over from {scene.leader}")

    def play(self, name, mood):
        """One fault. The mood is "quiet", "busy" with controls, or "paused" throughout."""
        deposes, fault = FAULTS[name]
        limit = self.settle()
        if mood == "paused":
            self.insist(self.any_member(), 0)
        time.sleep(AFTERMATH)
        scene = self.choose_scene()
        length = QUIET_LENGTH if mood == "quiet" else self.random.uniform(*FAULT_LENGTH)
        moves = self.plan_moves(length, with_controls=mood == "busy")
        episode = {"fault": name, "mood": mood, "start": time.monotonic(), "limit": limit}
        episode |= {"leader": scene.leader.name, "member": scene.member.name}
        episode |= {"node": scene.node.name}
        self.episodes.append(episode)
        with fault(scene):
            episode["start"] = start = time.monotonic()
            for when, action, arguments in moves:
                time.sleep(max(start + when - time.monotonic(), 0))
                self.operators.meanwhile(action, *arguments)
            time.sleep(max(start + length - time.monotonic(), 0))
            if deposes:
                self.note_takeover(episode, self.await_successor(scene, start))
        episode["end"] = time.monotonic()
        self.await_all("join again", self.is_connected)
        episode["rejoin"] = time.monotonic() - episode["end"]
        if mood == "quiet":
            self.await_all("work again unasked", self.has_worked)
        self.fleet.etcd.await_health()
        self.operators.await_answers()
        time.sleep(AFTERMATH)

    def note_takeover(self, episode, successor):
        episode["takeover"] = successor.answered - episode["start"]
        if episode["mood"] != "busy":
            wanted = episode["limit"] if episode["mood"] == "quiet" else 0
            episode["new_limit"] = successor.limit
            if successor.limit != wanted:
                self.problems.append(f"the new leader did not go on from the limit: {episode}")

    def ask_again(self):
        """Each member must give each id the verdict that it has, though it could commit now."""

        def is_answered(id, member):
            answer = self.operators.ask(id, member)
            if error_code(answer) == "conflict":
                self.problems.append(f"{member}: {answer}")
            return "verdict" in answer or error_code(answer) == "conflict"

        for pair in itertools.product(self.operators.ids, self.members):
            eventually(
                lambda pair=pair: is_answered(*pair),
                lambda pair=pair: f"{pair}: {self.operators.ask(*pair)}",
            )

    def write_timeline(self, path):
        """For whoever looks into a failure: all that was seen, with each member's work a second."""
        lines = [(each["start"], each) for each in self.episodes]
        lines += [(each["end"], "repaired") for each in self.episodes if "end" in each]
        lines += [(each.sent, each) for each in self.operators.controls]
        for member, seen in self.watcher.sightings.items():
            runs = itertools.groupby(seen, key=lambda each: (each.state, each.leads, each.limit))
            lines += [(first.answered, f"{member} {first}") for _, (first, *_) in runs]
        for second in range(int(min(when for when, _ in lines)), int(time.monotonic())):
            lines.append((second + 1, self.workers.taken(second, second + 1)))
        lines.sort(key=lambda line: line[0])
        path.write_text("".join(f"{when:.2f} {what}\n" for when, what in lines))

    def judge(self, start, end):
        seen = (self.workers.grants, self.watcher.sightings, self.operators.controls)
        ratios = checks.bound_ratios(*seen, FIRST_LIMIT, FLOOR, start, end)
        worst_start, worst = max(ratios, key=lambda each: each[1])
        if worst > 1 + checks.TOLERANCE:
            self.problems.append(f"{worst:.3f} of the bound in the window from {worst_start}")
        pauses, lost = checks.lost_pauses(*seen)
        ids, split = checks.split_verdicts(self.operators.rulings)
        writes, deposed = checks.deposed_writes(self.fleet.etcd.changes(self.fleet.prefix))
        deposed += [
            f"etcd took a late write: {each}" for each in self.late_writes if each.get("succeeded")
        ]
        rulings = {ruling.id: ruling.verdict for ruling in self.operators.rulings}
        return {
            "episodes": self.episodes,
            "windows": len(ratios),
            "worst": worst,
            "pauses": pauses,
            "ids": ids,
            "commits": list(rulings.values()).count("commit"),
            "writes": writes,
            "late_writes": len(self.late_writes),
            "problems": [*self.problems, *lost, *split, *deposed],
        }


def deal(seed, count):
    """(fault, mood) for each episode. Seeds in a row go through all the faults."""
    chance = random.Random(f"deal {seed}")
    names = [list(FAULTS)[(seed * count + step) % len(FAULTS)] for step in range(count)]
    chance.shuffle(names)
    moods = [chance.choice(["quiet", "busy", "busy", "paused"]) for _ in names]
    # So that each run can compare a new leader's limit, and has a pause to lose.
    deposing = [step for step, name in enumerate(names) if FAULTS[name][0]]
    moods[deposing[0]] = "quiet"
    moods[chance.choice([step for step in range(count) if step != deposing[0]])] = "paused"
    return list(zip(names, moods, strict=True))


def run_here(seed, fault_count, folder):
    with contextlib.ExitStack() as stack:
        network = stack.enter_context(contextlib.closing(Network()))
        hosts = [network.add() for _ in range(3)]
        places = [(host.address, host.wrapper) for host in hosts]
        etcd = stack.enter_context(contextlib.closing(Etcd(folder / "etcd", places=places)))
        machines = dict(zip(etcd.nodes, hosts, strict=True))
        fleet = Fleet(etcd, folder)
        stack.callback(fleet.close)
        for index in range(MEMBER_COUNTS[seed % len(MEMBER_COUNTS)]):
            host = network.add()
            machines[fleet.add(FILE, urls=etcd.urls_from(index), wrapper=host.wrapper)] = host
        run = Run(seed, fleet, network, machines)
        stack.callback(run.write_timeline, folder / "timeline.log")
        with run.workers, run.watcher:
            start = time.monotonic()
            run.await_all("join", run.is_connected)
            for name, mood in deal(seed, fault_count):
                run.play(name, mood)
            run.settle()
            run.ask_again()
            end = time.monotonic()
        report = run.judge(start, end)
        report["problems"] += [f"a member ended badly: {log}" for log in fleet.close()]
        report["problems"] = [f"seed {seed}: {each}" for each in report["problems"]]
        return report


def run_isolated(seed, fault_count, folder):
    """The report of one run, which leaves it and the logs in `folder`."""
    folder.mkdir(parents=True)
    command = [*isolating_command(), sys.executable, __file__, str(seed), str(fault_count), folder]
    with (folder / "run.log").open("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        try:
            process.wait(60 + 60 * fault_count)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        log.seek(0)
        assert not process.returncode, f"seed {seed}, in {folder}:\n{log.read()}"
    return json.loads((folder / "report.json").read_text())


if __name__ == "__main__":
    os.umask(0o022)
    folder = Path(sys.argv[3])
    report = run_here(int(sys.argv[1]), int(sys.argv[2]), folder)
    (folder / "report.json").write_text(json.dumps(report, indent=1))
