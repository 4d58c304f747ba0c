"""The ways into tidegate. Each starts its program, and stops it with `stack`.

`call` makes a workload's requests some number of times, and `idle` makes the baseline's call.
Only the processor time of `pids` counts, so the speed of these clients does not.
"""

import http.client
import itertools
import json
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import cluster
import server as redis_server
from daemon import TCP, TOKEN, Daemon, eventually, replace
from driver import BUILD, TIDEGATE
from stock import nginx, running
from workloads import config, warm_up


class Interface:
    def __init__(self, stack, size, workloads):
        self.stack = stack
        self.size = size
        self.workloads = [warm_up(size), *workloads]
        self.ids = itertools.count()
        # On tmpfs, since a disk's syncs would hide all else.
        self.folder = self.temporary_folder(dir="/dev/shm")
        self.text = config(size, self.folder / "state")
        self.file = self.folder / "tidegate.conf"
        replace(self.file, self.text)
        self.start()
        self.warm_up()

    def temporary_folder(self, **where):
        folder = tempfile.TemporaryDirectory(prefix="tidegate-bench-", **where)
        return Path(self.stack.enter_context(folder))

    def spawn(self, *command, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = self.stack.enter_context(running(*command, **pipes, **options))
        self.pids = [self.process.pid]

    def offers(self, workload):
        return True

    def warm_up(self):
        self.call(self.workloads[0], 1)

    def lines(self, workload, passes):
        return workload.passes(itertools.islice(self.ids, passes))

    @property
    def baseline_pids(self):
        return self.pids


class Embedded(Interface):
    """A program of ours that is given a file for each workload, and told which to call."""

    def start(self):
        files = [self.folder / f"workload{number}" for number in range(len(self.workloads))]
        for file, workload in zip(files, self.workloads, strict=True):
            file.write_text("".join(line + "\n" for line in self.written(workload)))
        self.spawn(*self.command, self.file, *files, text=True)

    def order(self, number, passes):
        print(number, passes, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "done\n", f"{self.command[0]} failed"

    def call(self, workload, passes):
        self.order(self.workloads.index(workload), passes)

    def idle(self, calls):
        self.order(-1, calls)


class C(Embedded):
    title, baseline = "C", "a mutex"
    command = (BUILD / "bin/calls_in_c",)

    def written(self, workload):
        return workload.lines


class Jni(Embedded):
    title, baseline = "JNI", "an empty native method"
    command = (
        *("java", "-XX:+UseSerialGC", "-Xms256m", "-Xmx256m", "-cp", BUILD / "classes"),
        *(f"-Dtidegate.native.dir={BUILD}/lib", f"-Djava.library.path={BUILD}/lib", "Calls"),
    )

    def written(self, workload):
        """Fields with tabs between, since Java has no JSON parser."""
        for request, line in zip(workload.requests, workload.lines, strict=True):
            fields = [line]
            if request["op"] == "tick":
                fields = [request[key] for key in ("name", "signal", "used", "demand")]
                fields += itertools.chain(*request.get("signals", {}).items())
            elif request["op"] == "route":
                fields = [request["name"], *itertools.chain(*request["attrs"].items())]
            yield "\t".join(map(str, [request["op"], *fields]))


class Pipe(Interface):
    title, baseline = "`pipe`", "`{}`, refused"

    def start(self):
        self.spawn(TIDEGATE, "pipe", "-c", self.file, stderr=subprocess.DEVNULL)

    def write(self, lines):
        self.process.stdin.write("\n".join([*lines, ""]).encode())
        self.process.stdin.flush()

    def exchange(self, lines):
        writer = threading.Thread(target=self.write, args=(lines,))
        writer.start()
        answers = [self.process.stdout.readline() for _ in lines]
        writer.join()
        return answers

    def call(self, workload, passes):
        answers = self.exchange(self.lines(workload, passes))
        refusals = [answer for answer in answers if answer.startswith(b'{"error"')]
        assert not refusals, refusals[0]
        workload.check(answers[-1].decode())
        return answers

    def idle(self, calls):
        self.exchange(["{}"] * calls)


class Json(Pipe):
    """No interface, but a yardstick for those that carry JSON: Python's C module for it reads
    each request, and writes the answer that `pipe` gave."""

    title, baseline = "JSON alone", None

    def warm_up(self):
        self.answers = [list(map(json.loads, Pipe.call(self, each, 1))) for each in self.workloads]
        self.pids = [0]

    def call(self, workload, passes):
        answers = self.answers[self.workloads.index(workload)]
        for _ in range(passes):
            for line, answer in zip(workload.lines, answers, strict=True):
                json.loads(line)
                json.dumps(answer)


class Http(Interface):
    title, baseline = "HTTP", "nginx's fixed reply"
    baseline_pids = ()

    def start(self):
        self.daemon = Daemon(self.file, f"{self.text} serve = {{ {TCP} }};")
        self.stack.callback(self.daemon.stop)
        self.site = self.stack.enter_context(nginx(self.folder))
        self.pids = [self.daemon.process.pid]
        self.baseline_pids = [int(eventually((self.folder / "nginx.pid").read_text))]

    @staticmethod
    def post(address, requests):
        client = http.client.HTTPConnection(address)
        for path, body in requests:
            client.request("POST", path, body.encode(), {"Authorization": f"Bearer {TOKEN}"})
            response = client.getresponse()
            answer = response.read()
            assert response.status == 200, answer
        client.close()
        return answer.decode()

    def call(self, workload, passes):
        paths = itertools.cycle(f"/v1/{request['op']}" for request in workload.requests)
        requests = zip(paths, self.lines(workload, passes), strict=False)
        workload.check(self.post(self.daemon.address, requests))

    def idle(self, calls):
        self.post(self.site, [("/check/", "{}")] * calls)


class Sql(Interface):
    title, baseline = "SQL", "`SELECT 1`"

    def start(self):
        if cluster.AS_OWNER:
            self.folder.chmod(0o1777)
        server = postgres(self.stack, self.text + 'postgres = { interval = "1m"; };')
        self.cursor = server.sql.connection.cursor()
        self.pids = [server.sql.pid, server.pid_of("tidegate")]

    def call(self, workload, passes):
        for line in self.lines(workload, passes):
            self.cursor.execute("SELECT tidegate.request(%s)::text", [line])
        workload.check(self.cursor.fetchone()[0])

    def idle(self, calls):
        for _ in range(calls):
            self.cursor.execute("SELECT 1")


def postgres(stack, text):
    server = cluster.Server(stack.enter_context(cluster.installation()), "server")
    server.create(fsync="off", autovacuum="off")
    server.write(text)
    stack.callback(server.stop)
    server.start()
    server.sql("CREATE EXTENSION tidegate")
    return server


class Redis(Interface):
    title, baseline = "Redis", "`PING`"

    def start(self):
        program = redis_server.install(self.temporary_folder()) / "redis"
        text = self.text + 'redis = { interval = "10ms"; };'
        self.server = redis_server.Server(program, self.folder, text).start()
        self.stack.callback(self.server.stop)
        self.pids = [self.server.process.pid]

    def offers(self, workload):
        return workload.feature in ("status", "history", "metrics", "reload")

    def warm_up(self):
        """The module ticks by itself, and does so often only while a job runs."""
        self.server("DEBUG", "POPULATE", 10_000)
        self.server("TIDEGATE", "LIMIT", 1)
        job = self.server("TIDEGATE", "DELETE", "key:*", "DRYRUN")
        while len(self.server("TIDEGATE", "HISTORY")) < self.size.ticks:
            time.sleep(self.size.ticks / 2000)
        self.server("TIDEGATE", "CANCEL", job)
        self.server.reload(self.text + 'redis = { interval = "10s"; };')

    def call(self, workload, passes):
        for _ in range(passes):
            answer = self.server("TIDEGATE", workload.feature)
        workload.check(str(answer))

    def idle(self, calls):
        for _ in range(calls):
            self.server("PING")
