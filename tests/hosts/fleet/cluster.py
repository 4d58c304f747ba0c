"""A fleet of real daemons on a real etcd."""

import json
import signal
import uuid

from daemon import Daemon, eventually, source
from relay import Relay

# The daemon's own signal is the file `signal` in its folder, which starts at 1. Its age is not
# used, or no limit could rise from 10 s after it was written.
SIGNAL = source('file = "signal"; timestamps = false;')


def fleet_file(keys="min_limit = 10; max_limit = 10000;", job=SIGNAL, top="", serve=""):
    """A file with the enabled monitor `job` and the cut-over gate `g`. `job` is the monitor's part
    of the `serve` group. In any file, a member puts its `fleet` group in place of FLEET."""
    if "gates" not in top:
        top += 'gates = { g = { kind = "cutover"; }; };'
    return (
        f"{top}\nmonitors = {{ job = {{ enabled = true; {keys} }}; }};\n"
        f'serve = {{ FLEET {serve} monitors = {{ job = {{ interval = "200ms"; {job} }}; }}; }};\n'
    )


def replicas(has_caught_up):
    """For a `cutover` request."""
    frontiers = {"outgoing": 10**6, "target": 10**6 if has_caught_up else 1}
    return [
        {"id": role, "role": role, "collections": {"c": {"frontier": frontier}}}
        for role, frontier in frontiers.items()
    ]


class Member(Daemon):
    """A daemon of a fleet, with a folder of its own. `group` has more keys for its `fleet` group.
    A `relayed` one can be cut off. `wrapper` is a command that runs it, such as nsenter."""

    def __init__(self, fleet, name, text, group="", relayed=False, urls=None, wrapper=(), **popen):
        self.name, self.wrapper = name, wrapper
        self.relays = [Relay(node) for node in fleet.etcd.nodes] if relayed else []
        urls = urls or [relay.url for relay in self.relays] or fleet.etcd.urls
        keys = f'name = "{fleet.name}"; member = "{name}"; etcd = {json.dumps(urls)}; {group}'
        self.group = f"fleet = {{ {keys} }};"
        self.folder = fleet.folder / name
        self.folder.mkdir(parents=True, exist_ok=True)
        if not (self.folder / "signal").exists():
            self.set_signal(1)
        super().__init__(self.folder / "t.conf", text, **popen)

    def __repr__(self):
        return self.name

    def command_line(self):
        return [*self.wrapper, *super().command_line()]

    def open_log(self):
        """An earlier process's log is kept apart, since `start` reads this one."""
        if self.log_file.exists():
            with (self.folder / "earlier.log").open("a") as earlier:
                earlier.write(self.log())
        return super().open_log()

    def write(self, text):
        super().write(text.replace("FLEET", self.group))

    def set_signal(self, value):
        draft = self.folder / "signal.draft"
        draft.write_text(f"{value}\n")
        draft.rename(self.folder / "signal")

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def cut_off(self):
        assert self.relays, "only a relayed member can be cut off"
        for relay in self.relays:
            relay.cut()

    def heal(self):
        for relay in self.relays:
            relay.heal()

    def fleet_status(self):
        return self.call("status")["fleet"]

    def await_connected(self, connected=True):
        eventually(
            lambda: self.metrics().get("tidegate_fleet_connected") == connected,
            lambda: f"{self.fleet_status()}\n{self.log()}",
        )

    def share(self, monitor="job"):
        return self.monitor(monitor)["share"]


class Fleet:
    """Members under a name that no other test has."""

    def __init__(self, etcd, folder):
        self.etcd, self.folder = etcd, folder
        self.name = f"test-{uuid.uuid4().hex[:12]}"
        self.prefix = f"tidegate/{self.name}/"
        self.members = []

    def add(self, text=None, name=None, **options):
        """Starts a member, and does not wait for it to join. The options are Member's."""
        name = name or f"m{len(self.members)}"
        self.members.append(Member(self, name, text or fleet_file(), **options))
        return self.members[-1]

    def start(self, count=3, text=None, **options):
        """Starts members, and waits until each has joined."""
        members = [self.add(text, **options) for _ in range(count)]
        for member in members:
            member.await_connected()
        return members

    def pairs(self, under=""):
        """What etcd holds for this fleet, as Etcd.pairs gives it."""
        return self.etcd.pairs(self.prefix + under)

    def leader(self, monitor="job", other_than=None):
        """Waits until etcd shows that one leads the monitor, and returns that member."""

        def look():
            pairs = self.pairs()
            lease = pairs.get(f"common/leaders/{monitor}", {}).get("lease", 0)
            name = json.loads(pairs.get(f"members/{lease:x}", {}).get("value", "{}")).get("name")
            found = (each for each in self.members if each.name == name and each is not other_than)
            return next(found, None)

        return eventually(look, lambda: f"{monitor} has no new leader: {self.pairs()}")

    def close(self):
        """Stops the members that still run, and returns the logs of any that ended badly."""
        running = [member for member in self.members if member.process.returncode is None]
        for member in running:
            member.heal()
            member.thaw()
        logs = [member.log() for member in running if member.stop()]
        for member in self.members:
            for relay in member.relays:
                relay.close()
        return logs
