"""A real NameNode and two DataNodes on loopback, with every block on the one that leaves."""

import json
import os
import re
import shutil
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

from daemon import replace, text_of
from monitored import ticks_of

ROOT = Path(__file__).parents[3]
BUILD = Path(os.environ["TIDEGATE_BUILD"])
VERSIONS = os.environ["HADOOP_VERSIONS"].split()
JAR = BUILD / "share/java/tidegate-hdfs.jar"
JAVA = ["java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
JAVA += ["-Djava.rmi.server.hostname=127.0.0.1"]
UTF8 = os.environ | {"LC_ALL": "C.UTF-8"}
NAME_NODE = "org.apache.hadoop.hdfs.server.namenode.NameNode"
DATA_NODE = "org.apache.hadoop.hdfs.server.datanode.DataNode"
STOCK_LIMIT = "dfs.namenode.decommission.backoff.monitor.pending.limit"
PATIENCE = 120
LOG4J = """log4j.rootLogger=WARN,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.target=System.err
log4j.appender.out.layout=org.apache.log4j.PatternLayout
log4j.appender.out.layout.ConversionPattern=%d %p %c{1}: %m%n
log4j.appender.out.encoding=UTF-8
log4j.logger.io.tidegate=INFO
log4j.logger.org.apache.hadoop.hdfs.server.blockmanagement.DatanodeAdminBackoffMonitor=INFO
"""
SHIM = {
    "dfs.namenode.plugins": "io.tidegate.hdfs.NameNodePlugin",
    "dfs.namenode.decommission.monitor.class": (
        "org.apache.hadoop.hdfs.server.blockmanagement.TidegateMonitor"
    ),
}
QUICK = {
    "dfs.namenode.decommission.interval": "1s",
    "dfs.namenode.redundancy.interval.seconds": "100ms",
    "dfs.namenode.replication.work.multiplier.per.iteration": 1000,
    "dfs.namenode.replication.max-streams": 100,
    "dfs.namenode.replication.max-streams-hard-limit": 100,
    "dfs.namenode.invalidate.work.pct.per.iteration": 1,
    "dfs.namenode.reconstruction.pending.timeout-sec": 10,
    "dfs.namenode.redundancy.considerLoad": "false",
    "dfs.namenode.fs-limits.min-block-size": 0,
    "dfs.namenode.safemode.extension": 0,
    "dfs.namenode.edits.noeditlogchannelflush": "true",
    "dfs.namenode.handler.count": 2,
    "dfs.namenode.audit.loggers": "CostlyAudit",
    "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": 10,
    "dfs.client.block.write.locateFollowingBlock.retries": 12,
    "dfs.datanode.scan.period.hours": -1,
    "ipc.server.listen.queue.size": 4096,
    "ipc.client.connect.retry.interval": 200,
    "ipc.client.connect.max.retries": 300,
    # Or the first call after a restart may go out on the old connection.
    "ipc.client.connection.maxidletime": 500,
}
LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_addresses(count, avoided=()):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count + len(avoided))]
    addresses = [f"127.0.0.1:{each.getsockname()[1]}" for each in listeners]
    for each in listeners:
        each.close()
    return [address for address in addresses if address not in avoided][:count]


def paced(keys, plugin="classic", top=""):
    return f'plugin = "{plugin}"; {top}\nmonitors = {{ decommission = {{ {keys} }}; }};\n'


def run_jar(pid, *words):
    command = [*JAVA, "-jar", JAR, str(pid), *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, env=UTF8)


class Cluster:
    def __init__(self, folder, version, stock_limit, java=()):
        self.folder = folder
        self.java = [*JAVA, *java, f"-Djava.io.tmpdir={folder}"]
        self.processes = {}
        # The NameNode that the methods below act on.
        self.name = "name"
        self.conf = folder / "conf"
        self.rpc, service, self.http, self.leaver, self.stayer = free_addresses(5)
        self.class_path = f"{self.conf}:{BUILD.parent}/jars/hadoop-{version}/*"
        self.site = QUICK | {
            "fs.defaultFS": f"hdfs://{self.rpc}",
            "hadoop.tmp.dir": folder,
            "dfs.namenode.servicerpc-address": service,
            "dfs.namenode.http-address": self.http,
            "dfs.datanode.hostname": "127.0.0.1",
            "dfs.datanode.ipc.address": "127.0.0.1:0",
            "dfs.datanode.http.address": "127.0.0.1:0",
            "dfs.hosts.exclude": folder / "exclude",
            # Not the default, so that a reading left in the metrics' unit would show.
            "rpc.metrics.timeunit": "MICROSECONDS",
        }
        # Only Hadoop's tarball has the web pages, but the servlets need no more than their folders.
        for name in ("hdfs", "datanode", "static"):
            (self.conf / "webapps" / name).mkdir(parents=True)
        (self.conf / "log4j.properties").write_text(LOG4J)
        self.cache_metrics(seconds=1)
        (folder / "exclude").touch()
        self.configure(SHIM | {STOCK_LIMIT: stock_limit})

    def cache_metrics(self, seconds):
        (self.conf / "hadoop-metrics2.properties").write_text(f"*.period={seconds}\n")

    def configure(self, settings):
        self.site |= settings
        rows = (
            f"<property><name>{key}</name><value>{value}</value></property>\n"
            for key, value in self.site.items()
        )
        replace(self.conf / "hdfs-site.xml", f"<configuration>\n{''.join(rows)}</configuration>\n")

    def spawn(self, name, class_path, *arguments, **pipes):
        with (self.folder / f"{name}.log").open("w") as log:
            command = [*self.java, "-cp", f"{self.class_path}:{class_path}", *arguments]
            streams = {"stdout": log, "stderr": log} | pipes
            self.processes[name] = subprocess.Popen(command, cwd=self.folder, text=True, **streams)

    def start(self, blocks):
        self.blocks = blocks
        self.spawn("format", BUILD / "test-classes", *self.name_node(), "-format", "-force")
        self.start_data_node("leaver", self.leaver, reserved=0)
        assert self.processes.pop("format").wait(PATIENCE) == 0, self.log("format")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.spawn("client", BUILD / "test-classes", "Client", **pipes)
        self.bring_up()
        self.until(lambda: self.held(self.leaver) is not None)
        assert int(self.ask(f"write {blocks}")) == blocks
        # A surplus copy is taken from the fuller node, so a recommission restores the start.
        self.start_data_node("stayer", self.stayer, shutil.disk_usage(self.folder).free // 2)
        self.until(self.is_at_start)

    def name_node(self):
        return [NAME_NODE]

    def bring_up(self):
        self.start_name_node()

    def start_data_node(self, name, address, reserved):
        settings = {
            "dfs.datanode.address": address,
            "dfs.datanode.data.dir": self.folder / name,
            "dfs.datanode.du.reserved": reserved,
            "dfs.heartbeat.interval": "100ms",
        }
        self.spawn(name, "", DATA_NODE, *(f"-D{key}={value}" for key, value in settings.items()))

    def start_name_node(self, *flags):
        """From a lone copy of the jar, which must bring all that it needs."""
        jar = shutil.copy(JAR, self.folder / f"{self.name}.jar")
        self.spawn(self.name, f"{jar}:{BUILD}/test-classes", *flags, *self.name_node())

    def restart_name_node(self, *flags):
        self.stop_name_node()
        self.start_name_node(*flags)
        self.until(self.has_heard_all)

    def has_heard_all(self):
        has_both = self.held(self.leaver) == self.blocks and self.held(self.stayer) is not None
        return has_both and self.info()["Safemode"] == ""

    def stop_name_node(self):
        process = self.processes.pop(self.name)
        process.terminate()
        assert process.wait(PATIENCE) == 143, self.log()
        self.check_log()
        assert not list(self.folder.glob("tidegate-*/"))

    def check_log(self):
        faults = "WARNING in native|WARNING: JNI|FATAL ERROR|tidegate failed|a timer failed"
        assert not re.search(faults, self.log()), self.log()

    def stop(self):
        for process in self.processes.values():
            process.kill()
            process.communicate()

    def log(self, name=None):
        return text_of(self.folder / f"{name or self.name}.log")

    def until(self, look):
        deadline = time.monotonic() + PATIENCE
        while not (found := look()):
            for name, process in self.processes.items():
                assert process.poll() is None, self.log(name)[-5000:]
            assert time.monotonic() < deadline, self.log()[-5000:]
            time.sleep(0.2)
        return found

    def ask(self, line):
        client = self.processes["client"]
        print(line, file=client.stdin, flush=True)
        answer = client.stdout.readline()
        assert answer, self.log("client")
        return answer.strip()

    def rest(self, bound=0):
        """Ends the load, in which no call may have failed. Counts its calls, and the late ones."""
        calls, failures, late = map(int, self.ask(f"rest {bound}").split())
        assert failures == 0
        return calls, late

    def bean(self, name):
        """Empty while the NameNode is starting."""
        try:
            with LOOPBACK.open(f"http://{self.http}/jmx?qry={name}", timeout=PATIENCE) as answer:
                return next(iter(json.load(answer)["beans"]), {})
        except OSError:
            return {}

    def metrics(self):
        """From the NameNode's metrics system, with names cut short."""
        bean = self.bean("Hadoop:service=NameNode,name=Tidegate")
        cut = re.compile(r"^tidegate_(monitor_|hdfs_)?|\.decommission")
        return {cut.sub("", name): value for name, value in bean.items()}

    def sees(self, **wanted):
        """Waits for these metrics, and gives them all."""
        return self.until(lambda: (seen := self.metrics()).items() >= wanted.items() and seen)

    def status(self):
        return json.loads(self.bean("io.tidegate:type=Tidegate")["Status"])

    def info(self):
        return self.bean("Hadoop:service=NameNode,name=NameNodeInfo")

    def node(self, address):
        return json.loads(self.info().get("LiveNodes") or "{}").get(address, {})

    def held(self, address):
        return self.node(address).get("numBlocks")

    def is_at_start(self):
        return (self.held(self.leaver), self.held(self.stayer)) == (self.blocks, 0)

    def queued(self):
        counts = self.bean("Hadoop:service=NameNode,name=FSNamesystemState")
        return counts["UnderReplicatedBlocks"] + counts["PendingReplicationBlocks"]

    def has_left(self):
        return self.node(self.leaver)["adminState"] == "Decommissioned"

    def exclude(self, address):
        replace(self.folder / "exclude", address)
        assert self.ask("dfsadmin -refreshNodes") == "0"

    def recommission(self):
        self.exclude("")
        self.until(lambda: self.queued() == 0)
        self.until(self.is_at_start)
        # A block cannot be copied to a node that has yet to delete its last copy.
        self.until(lambda: not any((self.folder / "stayer").rglob("blk_*")))

    def write(self, text):
        replace(self.file(), text)

    def file(self):
        return self.conf / "tidegate.conf"

    def reload(self, text):
        generation = self.status()["generation"]
        self.write(text)
        self.until(lambda: self.status()["generation"] > generation)

    def command(self, *words):
        return run_jar(self.processes[self.name].pid, *words)

    def answer(self, *words):
        result = self.command(*words)
        assert result.returncode == 0, result
        return json.loads(result.stdout)

    def ticks(self):
        return ticks_of(self.answer("history"))

    def runs(self):
        """The (pending blocks, limit) that the stock monitor itself has logged for each run."""
        found = re.findall(
            r"are (\d+) blocks pending replication and the limit is (\d+)", self.log()
        )
        return [(int(pending), int(limit)) for pending, limit in found]

    def await_runs(self, count):
        """Gives the limits of the next runs, but for one that may have begun already."""
        earlier = len(self.runs()) + 1
        self.until(lambda: len(self.runs()) >= earlier + count)
        return {limit for _, limit in self.runs()[earlier:]}

    def copies(self):
        """Counted on the disk, so that it needs no NameNode."""
        return sum(1 for _ in (self.folder / "stayer").rglob("blk_*.meta"))

    def assert_keeps_to(self, limit):
        """Hadoop alone would copy every block in the two intervals that these runs take."""
        assert max(self.await_runs(2 * (limit + 1))) <= limit
        self.until(lambda: self.queued() <= limit)
        assert self.copies() < self.blocks / 2
