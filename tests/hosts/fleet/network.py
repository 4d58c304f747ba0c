"""A network of the test's own: a bridge, and on it a namespace for each machine."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

from driver import PATIENCE

SUBNET = "10.77.0"
HUB = f"{SUBNET}.254"
# No interface has it, so what is sent there is lost in silence.
NOWHERE = "02:00:00:00:00:ff"
PROBE = "ip link add name hub type bridge && ip link add name near type veth peer name far"


def isolating_command():
    """The words that run a program in a new network namespace, in which it may make a Network."""
    complaints = []
    for command in (["unshare", "--map-root-user", "--net"], ["unshare", "--net"]):
        probe = subprocess.run(
            [*command, "sh", "-c", PROBE], capture_output=True, text=True, check=False
        )
        if not probe.returncode:
            return command
        complaints.append(f"{' '.join(command)}: {probe.stderr.strip()}")
    raise AssertionError(
        "partitions need network namespaces with veth and a bridge; allow unprivileged user "
        "namespaces, or run this as root\n" + "\n".join(complaints)
    )


def ip(commands, wrapper=()):
    command = [*wrapper, "ip", "-batch", "-"]
    subprocess.run(command, input="\n".join(commands), text=True, check=True, timeout=PATIENCE)


def ip_at_once(commands_by_machine):
    with ThreadPoolExecutor(len(commands_by_machine)) as pool:
        wrappers = [machine.wrapper for machine in commands_by_machine]
        list(pool.map(ip, commands_by_machine.values(), wrappers))


def losing(receivers):
    return [
        f"neighbour replace {each.address} lladdr {NOWHERE} dev eth0 nud permanent"
        for each in receivers
    ]


class Machine:
    """A namespace, which lasts until its keeper's input ends. `wrapper` runs a program in it."""

    def __init__(self, number):
        self.address = f"{SUBNET}.{number}"
        self.keeper = subprocess.Popen(
            ["unshare", "--net", "cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self.keeper.stdin.write(b"\n")
        assert self.keeper.stdout.readline(), "could not make a network namespace"
        self.wrapper = ("nsenter", f"--net=/proc/{self.keeper.pid}/ns/net")
        port = f"port{number}"
        ip(
            [
                f"link add name {port} type veth peer name eth0 netns {self.keeper.pid}",
                f"link set {port} master hub up",
            ]
        )
        inside = [f"address add {self.address}/24 dev eth0", "link set eth0 up", "link set lo up"]
        ip(inside, self.wrapper)


class Network:
    """Make it only under `isolating_command`. Its maker can always reach every machine."""

    def __init__(self):
        links = subprocess.check_output(["ip", "-brief", "link", "show", "up"], text=True)
        assert not links, "this network namespace is in use"
        self.machines = []
        bridge = ["link add name hub address 02:00:00:00:00:01 type bridge", "link set hub up"]
        ip([*bridge, f"address add {HUB}/24 dev hub", "link set lo up"])

    def add(self):
        self.machines.append(Machine(len(self.machines) + 1))
        return self.machines[-1]

    def sever(self, side, other_side=None):
        """Drops every packet between the two sides. The other is by default all the rest."""
        other_side = other_side or [each for each in self.machines if each not in side]
        ip_at_once(
            dict.fromkeys(side, losing(other_side)) | dict.fromkeys(other_side, losing(side))
        )

    def heal(self):
        ip_at_once(dict.fromkeys(self.machines, ("neighbour flush dev eth0 nud permanent",)))

    def close(self):
        for machine in self.machines:
            machine.keeper.communicate()
