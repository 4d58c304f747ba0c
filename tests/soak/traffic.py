"""Every kind of request that the daemon takes, at an easy pace. Each answer is checked."""

import collections
import json
import signal
import time

from daemon import TOKEN, eventually
from driver import error_code

VERDICTS_MAX = 10_000
ROUND_SECONDS = 0.5
PARTITION = {"storage": "switched", "seal": 100, "replicas": [0, 1], "isr": [0, 1], "leader": 0}


def replicas(lag):
    return [
        {"id": "old", "role": "outgoing", "collections": {"orders": {"frontier": 9000}}},
        {"id": "new", "role": "target", "collections": {"orders": {"frontier": 9000 - lag}}},
    ]


class Traffic:
    def __init__(self, daemon, surroundings):
        self.daemon = daemon
        self.surroundings = surroundings
        self.counts = collections.Counter()
        self.number = 0  # of the round, which makes each id new
        self.generation = 1

    def http(self, *arguments, **options):
        self.counts["requests"] += 1
        return self.daemon.http(*arguments, **options)

    def call(self, op, code=None, **fields):
        answer = json.loads(self.http("POST", f"/v1/{op}", json.dumps(fields)).text)
        assert error_code(answer) == code, (op, fields, answer)
        return answer

    def cut_over(self, cutover_id, lag):
        return self.call("cutover", name="resize", id=cutover_id, replicas=replicas(lag))["verdict"]

    def fill_verdicts(self):
        """At the pace of the soak, this table would be growing for over an hour."""
        for number in range(VERDICTS_MAX):
            assert self.cut_over(f"past-{number:06}", 0) == "commit"
            time.sleep(0.004)
        self.counts.clear()

    def watch(self):
        for app in range(4):
            path = f"/check/app-{(self.number + app) % 16}/host/by_file"
            assert self.http("GET", path, tcp=app % 2).status in (200, 429, 500)
        assert "tidegate_source_ok" in self.http("GET", "/metrics", tcp=True).text
        bearer = {"Authorization": f"Bearer {TOKEN}"}
        assert self.http("POST", "/v1/status", "{}", bearer, tcp=True).status == 200

    def tick(self):
        for step in range(4):
            self.call("tick", name="pushed", signal=(self.number + step) % 70, remaining=step)
        self.call("set_limit", name="pushed", limit=0, reason=f"drill {self.number}")
        assert self.call("tick", name="pushed")["action"] == "manual"
        self.call("resume", name="pushed")

    def gate(self):
        cutover_id = f"soak-{self.number:06}"
        assert self.cut_over(cutover_id, 5000) == "hold"
        if self.number % 2:
            self.call("abort", name="resize", id=cutover_id)
        assert self.cut_over(cutover_id, 0) == ("rollback" if self.number % 2 else "commit")
        moved = self.call(
            "reassign", name="moves", event="start", target=[0, 2], partition=PARTITION
        )
        assert moved["status"] == "staged"

    def route(self):
        key = f"key-{self.number}"
        assert self.call("route", name="web", attrs={"tenant": key}, pin=key)["verdict"] == "send"
        assert self.call("unpin", name="web", pin=key)["unpinned"]
        assert self.call("route", name="web", attrs={"path": "/late"}, id=key)["verdict"] == "queue"
        assert self.call("backend", name="web", backend="late", state="ready")["released"] == [key]
        self.call("backend", name="web", backend="late", state="connecting")

    def maintain(self):
        run = {"name": "compaction", "id": f"run-{self.number}"}
        self.call("submit", **run, resource="shop", units=[{"name": "orders", "bytes": 1}])
        self.call("next", **run)
        self.call("next", **run, unit="orders", outcome="optimized")
        nonce = self.call("publish", **run, head="old")["nonce"]
        self.call("finish", **run, result="unknown")
        commits = [{"id": "new", "parent": "old", "nonce": nonce}]
        assert self.call("resolve", **run, resource="shop", commits=commits)["state"] == "succeeded"

    def look_back(self):
        assert self.call("history", name="by_file")["entries"]
        assert self.call("audit", name="resize")["entries"]
        assert self.call("runs", name="compaction")["runs"]

    def blunder(self):
        self.call("tick", "not_found", name=f"absent-{self.number}")
        self.call("route", "not_found", name=f"absent-{self.number}")
        self.call("tick", "bad_request", name="pushed", singal=1)
        assert self.http("POST", "/v1/tick", '{"name":' + "[" * 5000).status == 400
        assert self.http("POST", "/v1/status", "{}", tcp=True).status == 401
        assert self.http("GET", f"/check/app/host/absent-{self.number}").status == 404

    def hang_up(self):
        for sent in (
            b"",
            b"not HTTP\r\n\r\n",
            b"GET /metrics HTTP/1.1\r\nHo",
            b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n",
            b"POST /v1/tick HTTP/1.1\r\nHost: a\r\nContent-Length: 90000\r\n\r\n" + b" " * 20000,
        ):
            with self.daemon.connect(tcp=self.number % 2) as connection:
                connection.sendall(sent)
            self.counts["dropped connections"] += 1

    def reload(self, plugin, by_signal=False):
        self.daemon.write(self.surroundings.config(self.number, plugin))
        self.generation += 1
        if by_signal:
            self.daemon.process.send_signal(signal.SIGHUP)
        else:
            self.call("reload")
        eventually(lambda: self.call("status", name="moves")["generation"] == self.generation)
        self.counts["reloads"] += 1

    def swap(self):
        self.counts["swaps"] += 1
        self.reload(self.surroundings.write_policy(self.counts["swaps"]))

    def refuse(self):
        """Each of these fails at a later step of a reload than the one before."""
        cut_policy = self.surroundings.write_policy(self.number, whole=False)
        good = self.surroundings.config(self.number)
        for text in (
            good + 'stray = = "text";',
            self.surroundings.config(self.number, cut_policy),
            good.replace('default = "only"', 'default = "absent"'),
        ):
            self.daemon.write(text)
            self.call("reload", "bad_config")
            self.counts["refused reloads"] += 1

    def cycle(self):
        for occasional in (
            (self.swap, self.maintain),
            (self.blunder, self.hang_up),
            (lambda: self.reload("./own.so", by_signal=True), self.look_back),
            (self.swap, self.maintain),
            (self.refuse,),
            (self.blunder, self.hang_up),
            (),
        ):
            due = time.monotonic() + ROUND_SECONDS
            self.number += 1
            self.surroundings.write_readings(self.number)
            for step in (self.watch, self.tick, self.gate, self.route, *occasional):
                step()
            time.sleep(max(0, due - time.monotonic()))

    def summary(self):
        """It also makes sure that sources and actuators have been at work."""
        metrics = self.daemon.metrics()
        for name in ("by_file", "by_command", "by_http"):
            measured = [
                each for each in self.call("history", name=name)["entries"] if each["signal"]
            ]
            assert measured, f"{name} has read no signal"
        assert metrics['tidegate_actuator_runs_total{monitor="by_file",actuator="0"}']
        self.counts["ticks"] = sum(
            int(count) for series, count in metrics.items() if "monitor_ticks_total" in series
        )
        return ", ".join(f"{count:,} {what}" for what, count in self.counts.items())
