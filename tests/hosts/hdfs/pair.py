"""The same cluster with two NameNodes, which share their edits through a folder."""

import shutil
from contextlib import contextmanager

from hadoop import NAME_NODE, Cluster, free_addresses

NAMES = ("first", "second")
HA = {
    "fs.defaultFS": "hdfs://pair",
    "dfs.nameservices": "pair",
    "dfs.ha.namenodes.pair": ",".join(NAMES),
    "dfs.client.failover.proxy.provider.pair": (
        "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
    ),
    "dfs.client.failover.sleep.base.millis": 50,
    "dfs.ha.tail-edits.period": "200ms",
    # So the standby lags until `dfsadmin -rollEdits`, or until it takes over.
    "dfs.ha.log-roll.period": "1h",
}


class Pair(Cluster):
    def __init__(self, folder, *arguments):
        super().__init__(folder, *arguments)
        del self.site["dfs.namenode.servicerpc-address"], self.site["dfs.namenode.http-address"]
        addresses = iter(free_addresses(3 * len(NAMES), avoided=(self.leaver, self.stayer)))
        for name in NAMES:
            for kind in ("rpc", "servicerpc", "http"):
                self.site[f"dfs.namenode.{kind}-address.pair.{name}"] = next(addresses)
            self.site[f"dfs.namenode.name.dir.pair.{name}"] = f"file://{folder}/{name}"
        (folder / "edits").mkdir()
        self.configure(HA | {"dfs.namenode.shared.edits.dir": f"file://{folder}/edits"})
        self.turn_to(NAMES[0])

    def turn_to(self, name):
        self.name = name
        self.http = self.site[f"dfs.namenode.http-address.pair.{name}"]

    def turn_to_other(self):
        self.turn_to(NAMES[self.name == NAMES[0]])

    @contextmanager
    def standby(self):
        self.turn_to_other()
        try:
            yield
        finally:
            self.turn_to_other()

    def file(self):
        return self.conf / f"{self.name}.conf"

    def name_node(self):
        own = f"-Ddfs.namenode.decommission.tidegate.file={self.file()}"
        return [NAME_NODE, f"-Ddfs.ha.namenode.id={self.name}", own]

    def bring_up(self):
        shutil.copytree(self.folder / NAMES[0], self.folder / NAMES[1])
        with self.standby():
            self.start_name_node()
        self.start_name_node()
        self.take_over()

    def take_over(self):
        """It fails while the NameNode is starting."""
        command = f"haadmin -transitionToActive --forceactive {self.name}"
        self.until(lambda: self.ask(command) == "0")

    def fail_over(self):
        assert self.ask(f"haadmin -transitionToStandby {self.name}") == "0"
        self.turn_to_other()
        self.take_over()

    def crash(self):
        """Kills the active NameNode. The other takes over, and it comes back as the standby."""
        process = self.processes.pop(self.name)
        process.kill()
        process.wait()
        self.check_log()
        self.turn_to_other()
        self.take_over()
        with self.standby():
            self.start_name_node()

    def update_standby(self):
        assert self.ask("dfsadmin -rollEdits") == "0"
        with self.standby():
            self.until(self.has_heard_all)
