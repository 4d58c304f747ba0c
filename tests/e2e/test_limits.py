"""The limits in docs/limits.md: at each, one past it and far past it, with memory and time capped.

Far past a limit is as far as a request's memory allows; test_request_memory.py goes beyond that.
The unit tests have those that need a policy of their own, a host's callbacks or many commits.
"""

import contextlib
import http.server
import json
import shutil
import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import capped
import pytest
from capped import CAPPED, MEMORY_BYTES, answers, ask, check, command, objection, saved
from daemon import Daemon, eventually, paced, source, words
from driver import BUILD, Pipe
from gates import behind, gated, replica

KIB, MIB, LARGEST = 1 << 10, 1 << 20, 2**63 - 1
BEYOND_MEMORY = 2 * MEMORY_BYTES
MONITOR = "monitors = { m = { enabled = true; }; };"
GATES = gated(top="")
CLASSIC = BUILD / "lib/tidegate/classic.so"


class Limit(NamedTuple):
    most: int
    far: int
    objection: str
    attempt: Callable[[int], str]


def each(pattern, count, between=""):
    return between.join(pattern.replace("#", str(number)) for number in range(count))


def monitor(keys):
    return f"monitors = {{ m = {{ {keys} }}; }};"


def skipped(keys):
    return check(f"{MONITOR} other = {{ {keys} }};")


def padded(head, count):
    """A file of that size, which past 20 MiB ends in NULs."""
    return saved("padded", head.ljust(min(count, 20 * MIB)), count)


def with_policies(count):
    for number in range(1, min(count, 40)):
        Path(f"{number}.so").write_bytes(CLASSIC.read_bytes() + bytes(number))
    monitors = "".join(f'm{n} = {{ plugin = "./{n}.so"; }};' for n in range(1, count))
    return check(f"monitors = {{ {monitors} }};")


def with_watched_monitors(count):
    gates = each('g# = { kind = "maintenance"; monitor = "m#"; };', count)
    return check(
        f'state_dir = "s"; monitors = {{ {each("m#={};", count)} }}; gates = {{ {gates} }};'
    )


def with_policy_of(size):
    with open(shutil.copy(CLASSIC, "large.so"), "r+b") as policy:
        policy.truncate(size)
    return check('plugin = "./large.so";' + MONITOR)


CONFIGURATION = {
    "file": Limit(
        8 * MIB,
        BEYOND_MEMORY,
        "larger than 8 MiB",
        lambda n: command("check", "-c", padded(MONITOR + "#", n)),
    ),
    "values": Limit(
        500_000, 4_000_000, "more than 500000 values", lambda n: skipped(f"a=[{'1,' * (n - 6)}1];")
    ),
    "keys": Limit(50_000, 700_000, "more than 50000 keys", lambda n: skipped(each("k#=1;", n))),
    "depth": Limit(
        16, MIB, "more than 16 deep", lambda n: skipped("a={" * (n - 1) + "};" * (n - 1))
    ),
    "name": Limit(127, 7 * MIB, "longer than 127 bytes", lambda n: skipped("n" * n + "=1;")),
    "text": Limit(
        4096,
        7 * MIB,
        "longer than 4096 bytes",
        lambda n: check(routed(f'{{ equals = {{ a = "{"x" * n}"; }}; to = "b"; }}')),
    ),
    "whole number": Limit(LARGEST, 10**4000, "2^63", lambda n: check(monitor(f"limit = {n};"))),
    "duration": Limit(
        LARGEST, 10**4000, "2^63", lambda n: check(monitor(f'stale_after = "{n}ms";'))
    ),
    "instances": Limit(
        20_000,
        50_000,
        "more than 20000 instances",
        lambda n: check(f"monitors = {{ {each('m#={};', n)} }};"),
    ),
    "instances that name others": Limit(
        10_000, 25_000, "more than 20000 instances", with_watched_monitors
    ),
    "policies": Limit(32, 19_000, "more than 32 policies", with_policies),
    "signals": Limit(
        7, 50_000, "at most 7", lambda n: check(monitor(f"signals={{{each('s#={busy=1;};', n)}}};"))
    ),
    "policy": Limit(64 * MIB, BEYOND_MEMORY, "larger than 64 MiB", with_policy_of),
}


def tick(**fields):
    return {"op": "tick", "name": "m", **fields}


def pause(**fields):
    return {"op": "set_limit", "name": "m", "limit": 0, **fields}


def beyond_parsing(junk):
    """A request is parsed before its unknown field is refused."""
    found = ask(MONITOR, f'{{"op":"status","junk":{junk}}}')
    return "" if "unknown field" in found else found


def kept(config, requests, question):
    entries = answers(config, *requests, question)[-1]["entries"]
    return "" if len(entries) == len(requests) else f"it kept {len(entries)}."


HISTORY = {"op": "history", "name": "m"}
REQUESTS = {
    "request": Limit(
        16 * MIB,
        BEYOND_MEMORY,
        "too_large: a request is at most 16 MiB",
        lambda n: objection(*capped.answers_to_file(MONITOR, padded('{"op":"status"}', n))),
    ),
    "JSON values": Limit(
        2_000_000,
        8_000_000,
        "too_large: more than 2000000",
        lambda n: beyond_parsing(f"[{'1,' * (n - 4)}1]"),
    ),
    "JSON depth": Limit(
        32,
        7 * MIB,
        "bad_request: JSON nests more than 32",
        lambda n: beyond_parsing("[" * (n - 1) + "]" * (n - 1)),
    ),
    "now": Limit(LARGEST, 10**4000, "bad_request: now", lambda n: ask(MONITOR, tick(now=n))),
    "a tick's signals": Limit(
        64,
        400_000,
        "too_large: a tick has at most 64",
        lambda n: ask(MONITOR, tick(signals=dict.fromkeys(range(n), 1))),
    ),
    "reason": Limit(1024, 15 * MIB, "too_large", lambda n: ask(MONITOR, pause(reason="r" * n))),
    "past ticks": Limit(
        1024, 100_000, "kept 1024.", lambda n: kept(MONITOR, [tick()] * n, HISTORY)
    ),
    "past actions": Limit(64, 10_000, "kept 64.", lambda n: kept(MONITOR, [pause()] * n, HISTORY)),
}


def one_series(rows):
    """Past the limit the times may repeat, which is quicker to write."""
    times = range(min(rows, 5_000_001))
    return "now,signal\n" + ",1\n".join(map(str, times)) + ",1\n" + "1,1\n" * (rows - len(times))


def replay(recording):
    return command("replay", "-c", saved("a.conf", MONITOR), recording)


def simulate(*options):
    return command("simulate", "-c", saved("a.conf", 'plugin = "classic";' + MONITOR), *options)


def history_of(size):
    """Of that size, in lines of about 1 KiB."""
    head = '{"entries":[{"now":1,"signal":1},{"now":2,"signal":1}]}'
    return saved("history", (head + ("\n" + " " * 1023) * (size // KIB - 1)).ljust(size - 1) + "\n")


SIMULATIONS = {
    "rows": Limit(
        5_000_000,
        20_000_000,
        "at most 5000000 rows",
        lambda n: replay(saved("rows.csv", one_series(n))),
    ),
    "saved history": Limit(16 * MIB, 100 * MIB, "at most 16 MiB", lambda n: replay(history_of(n))),
    "ticks": Limit(5_000_000, LARGEST, "to 5000000", lambda n: simulate("--ticks", n)),
    "delay": Limit(600, LARGEST, "to 600", lambda n: simulate("--delay", n)),
}


def cutover(id="x", replicas=None):
    return {"op": "cutover", "name": "g", "id": id, "now": 0, "replicas": replicas or behind(99)}


def with_positions(count):
    """The other replicas name no collection, so the request stays small."""
    wide = {"id": "wide", "role": "outgoing", "collections": dict.fromkeys(range(-(-count // 250)))}
    return ask(GATES, cutover(replicas=[wide, *(replica(str(n), "other", 0) for n in range(249))]))


def first_recalled(count, lag):
    line = json.dumps(cutover("#", behind(lag)))
    approval = {"op": "approve", "name": "g", "id": "0"}
    return objection(answers(GATES, each(line, count, "\n"), approval)[-1])


def stored_audit(count):
    """SQL stands in for the changes between the first and the last."""
    shutil.rmtree("state", ignore_errors=True)
    assert ask(gated(), cutover("first", behind(0))) == ""
    with contextlib.closing(sqlite3.connect("state/tidegate.db", isolation_level=None)) as store:
        store.execute("UPDATE cutovers SET sequence = ?", [count - 1])
        assert ask(gated(), cutover("last", behind(0))) == ""
        ids = [id for (id,) in store.execute("SELECT id FROM gate_audit")]
    return "" if "first" in ids else f"only {ids}"


def move(target):
    partition = {"storage": "diskless", "replicas": [0], "isr": [0]}
    return {
        "op": "reassign",
        "name": "r",
        "event": "start",
        "target": target,
        "partition": partition,
    }


def wait(*options, output=None):
    positions = output or saved("positions", json.dumps(behind(0)))
    config = saved("a.conf", gated('timeout = "0s";', top=""))
    done = capped.run("wait", "g", "-c", config, *options, "--", "cat", positions)
    return f"exit {done.returncode}: {done.stdout}{done.stderr}" if done.returncode else ""


GATE = {
    "cut-over's id": Limit(256, 15 * MIB, "too_large", lambda n: ask(GATES, cutover("i" * n))),
    "replica's id": Limit(
        256,
        15 * MIB,
        "too_large",
        lambda n: ask(GATES, cutover(replicas=[replica("i" * n, "target", 0)])),
    ),
    "replicas": Limit(
        256,
        50_000,
        "too_large: a cut-over has at most 256",
        lambda n: ask(GATES, cutover(replicas=[replica(str(k), "target", 0) for k in range(n)])),
    ),
    "positions": Limit(2_000_000, 100_000_000, "is more than 2000000", with_positions),
    "frontier": Limit(
        LARGEST,
        10**4000,
        "bad_request",
        lambda n: ask(GATES, cutover(replicas=[replica("a", "target", n)])),
    ),
    "open cut-overs": Limit(10_000, 50_000, "not_found", lambda n: first_recalled(n, 99)),
    "verdicts": Limit(10_000, 50_000, "not_found", lambda n: first_recalled(n, 0)),
    "audit": Limit(
        1000,
        20_000,
        "kept 1000.",
        lambda n: kept(
            GATES, [cutover(str(k), behind(0)) for k in range(n)], {"op": "audit", "name": "g"}
        ),
    ),
    "stored audit": Limit(100_000, 10**15, "only ['last']", stored_audit),
    "members": Limit(64, 1_500_000, "too_large", lambda n: ask(GATES, move(list(range(n))))),
    "wait's output": Limit(
        8 * MIB,
        BEYOND_MEMORY,
        "printed more than 8388608",
        lambda n: wait(output=padded(json.dumps(behind(0)), n)),
    ),
    "wait's duration": Limit(86_400_000, LARGEST, "exit 2", lambda n: wait("--interval", f"{n}ms")),
}


def maintained(keys=""):
    shutil.rmtree("state", ignore_errors=True)
    return f'state_dir = "state"; gates = {{ g = {{ kind = "maintenance"; {keys} }}; }};'


def step(op, id="a", **fields):
    return {"op": op, "name": "g", "id": id, **fields}


def submit(id="a", resource="r", units=("t",), **fields):
    units = [{"name": name, "bytes": 1} for name in units]
    return step("submit", id, resource=resource, units=units, **fields)


def in_doubt(id="a", head="0"):
    yield from (submit(id), step("next", id), step("next", id, unit="t", outcome="optimized"))
    yield from (step("publish", id, head=head), step("finish", id, result="unknown"))


def walked(count):
    commits = [{"id": str(n), "parent": str(n - 1)} for n in range(count, 0, -1)]
    record = answers(maintained(), *in_doubt(), step("resolve", resource="r", commits=commits))[-1]
    return "" if record["state"] == "failed" else f"read {count - int(record['cursor'])}."


def kept_whole(count):
    ended = [each for n in range(count) for each in (submit(str(n)), step("cancel", str(n)))]
    first = answers(maintained("keep_records = 2;"), *ended, step("lookup", "0"))[-1]
    return "" if "resource" in first else f"only {first['state']}"


def subject(attempt):
    return Limit(4096, 15 * MIB, "too_large", lambda n: ask(maintained(), attempt("s" * n)))


MAINTENANCE = {
    "run's id": Limit(256, 15 * MIB, "too_large", lambda n: ask(maintained(), submit("i" * n))),
    "commit's id": Limit(
        256, 15 * MIB, "too_large", lambda n: ask(maintained(), *in_doubt(head="h" * n))
    ),
    "resource": subject(lambda name: submit(resource=name)),
    "unit": subject(lambda name: submit(units=[name])),
    "principal": subject(lambda name: submit(principal=name)),
    "work": subject(lambda name: submit(work=name)),
    # Each unit takes 24 bytes besides its name.
    "record": Limit(
        MIB // 32 - 1,
        150_000,
        "too_large: a run's record is at most 1 MiB",
        lambda n: ask(maintained(), submit(units=[f"{k:08}" for k in range(n)])),
    ),
    "active runs": Limit(
        1, 1000, "busy", lambda n: ask(maintained(), *(submit(str(k)) for k in range(n)))
    ),
    "unresolved runs": Limit(
        4,
        1000,
        "conflict",
        lambda n: ask(maintained(), *(each for k in range(n) for each in in_doubt(str(k)))),
    ),
    "max_unresolved": Limit(
        1024, LARGEST, "at most 1024", lambda n: check(maintained(f"max_unresolved = {n};"))
    ),
    "whole records": Limit(2, 40, "only cancelled", kept_whole),
    "keep_records": Limit(
        1024, LARGEST, "at most 1024", lambda n: check(maintained(f"keep_records = {n};"))
    ),
    "walk": Limit(256, 100_000, "read 256.", walked),
}


def routed(rules="", keys="", backends="b = {};"):
    return f"routers = {{ r = {{ backends = {{ {backends} }}; rules = ({rules}); {keys} }}; }};"


ROUTER = routed('{ equals = { a = "x"; }; to = "b"; }', 'default = "b";')


def route(**fields):
    return {"op": "route", "name": "r", **fields}


def routes(count, field, keys):
    config = routed("", f'default = "b"; {keys}', 'b = { initial = "connecting"; };')
    return ask(config, each(json.dumps(route(now=0, **{field: "#"})), count, "\n"))


def with_pinned_backends(count):
    """Each reload replaces the backends, while a pin holds every one."""
    host = Pipe(Path("a.conf"), MONITOR, **CAPPED)
    for first in range(0, count, 1024):
        names = [f"b{n}" for n in range(first, min(first + 1024, count))]
        rules = ",".join(f'{{ equals = {{ a = "{name}"; }}; to = "{name}"; }}' for name in names)
        found = objection(host.reload(routed(rules, "", "".join(f"{n} = {{}};" for n in names))))
        if found:
            break
        for name in names:
            assert host.call("route", name="r", attrs={"a": name}, pin=name)["backend"] == name
    assert host.stop() == 0
    return found


def last_rule_checked(count):
    """No one condition tells these rules apart, and the last repeats the first."""
    bits = [[f'a{bit}="{n >> bit & 1}";' for bit in range(15)] for n in [*range(count - 1), 0]]
    rules = ",".join("{equals={" + "".join(rule) + '};to="b";}' for rule in bits)
    done = capped.run("check", "-c", saved("a.conf", routed(rules)))
    assert done.returncode == 0, done.stderr
    return "" if "can never match" in done.stdout + done.stderr else "no warning"


def preview(*arguments):
    return command("route", "-c", saved("a.conf", ROUTER), *arguments)


ROUTERS = {
    "backends": Limit(
        1024, 50_000, "1 to 1024", lambda n: check(routed(backends=each("b#={};", n)))
    ),
    "pinned backends": Limit(2048, 10_000, "too many removed backends", with_pinned_backends),
    "attributes": Limit(
        64,
        50_000,
        "at most 64 attributes",
        lambda n: check(routed("{ equals = {" + each('a#="x";', n) + '}; to = "b"; }')),
    ),
    "awaited cut-overs": Limit(
        1024,
        90_000,
        "at most 1024 cut-overs",
        lambda n: check(gated() + routed(each('{after={gate="g";id="#";};to="b";}', n, ","))),
    ),
    "checked rules": Limit(10_000, 27_000, "no warning", last_rule_checked),
    "reject": Limit(
        511, 4096, "at most 511", lambda n: check(routed(f'{{ reject = "{"r" * n}"; }}'))
    ),
    "attrs": Limit(
        1024,
        1_000_000,
        "too_large",
        lambda n: ask(ROUTER, route(attrs=dict.fromkeys(range(n), ""))),
    ),
    "id": Limit(256, 15 * MIB, "too_large", lambda n: ask(ROUTER, route(id="i" * n))),
    "pin": Limit(256, 15 * MIB, "too_large", lambda n: ask(ROUTER, route(pin="p" * n))),
    "queued ids": Limit(1000, 100_000, "queue_full", lambda n: routes(n, "id", "")),
    "queue_limit": Limit(
        10**6, LARGEST, "at most 1000000", lambda n: check(routed(keys=f"queue_limit = {n};"))
    ),
    "pins": Limit(1000, 100_000, "pins_full", lambda n: routes(n, "pin", "pin_limit = 1000;")),
    "pin_limit": Limit(
        10**8, LARGEST, "at most 100000000", lambda n: check(routed(keys=f"pin_limit = {n};"))
    ),
    "arguments": Limit(128, 20_000, "exit 2", lambda n: preview(*each("a#=x", n, " ").split())),
    "sample's line": Limit(
        MIB, BEYOND_MEMORY, "over 1048576", lambda n: preview("--sample", padded("{}", n))
    ),
    "header's line": Limit(
        100,
        10**6,
        "none of the first 100 lines",
        lambda n: preview("--sample", saved("sample", "title\n" * (n - 1) + "a\nx\n")),
    ),
}


def with_jobs(count):
    jobs = each("m#={};", count)
    return check(f"monitors = {{ {jobs} }}; serve = {{ monitors = {{ {jobs} }}; }};")


def served(config, look):
    daemon = Daemon(Path("a.conf").absolute(), config, **CAPPED)
    try:
        return look(daemon)
    finally:
        assert daemon.stop() == 0, daemon.log()


def reading(keys):
    def first_outcome(daemon):
        def error():
            return daemon.monitor()["sources"]["signal"]["error"]

        eventually(lambda: error() or daemon.monitor()["signal"] == 5)
        return error() or ""

    return served(paced(source(keys)), first_outcome)


def from_page(page, keys=""):
    class Quiet(http.server.SimpleHTTPRequestHandler):
        def copyfile(self, *files):
            with contextlib.suppress(ConnectionError):
                super().copyfile(*files)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Quiet) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/{page}"
            return reading(f'prometheus = "{url}"; metric = "lag"; {keys}')
        finally:
            server.shutdown()


def with_series(count):
    Path("page").write_text("".join(f'lag{{n="{n}"}} 5\n' for n in range(count)))
    return from_page("page", 'combine = "max";')


def with_labels(count):
    Path("page").write_text("lag{" + "".join(f'n{n}="a",' for n in range(count)) + "} 5\n")
    return from_page("page")


def with_socket(length):
    """A daemon that starts is stopped by its own actuator."""
    stop = words("sh", "-c", "kill $PPID", "{paused?1:0}")
    config = paced(f"actuators = ({{ {stop} }});", group=f'socket = "{"s" * length}";')
    return command("serve", "-c", saved("a.conf", config))


def http_refusal(connection):
    line = connection.recv(KIB).split(b"\r\n")[0].decode()
    return "" if " 200 " in line else line or "no answer"


def with_header(kibibytes):
    def refusal(daemon):
        with daemon.connect() as connection:
            with contextlib.suppress(ConnectionError):
                long = b"x" * kibibytes * KIB
                connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: %s\r\n\r\n" % long)
            return http_refusal(connection)

    return served(paced(), refusal)


def with_uploads(count):
    """Each has sent all but the last byte of 15 MiB before any ends."""
    body = b"{}".ljust(15 * MIB)
    head = b"POST /v1/status HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % len(body)

    def first_refusal(daemon):
        with contextlib.ExitStack() as stack:
            uploads = [stack.enter_context(daemon.connect()) for _ in range(count)]
            for upload in uploads:
                upload.sendall(head + body[:-1])
            for upload in reversed(uploads):
                upload.sendall(b" ")
                if found := http_refusal(upload):
                    return found
        return ""

    return served(paced(), first_refusal)


DAEMON = {
    "jobs": Limit(256, 20_000, "more than 256 monitors", with_jobs),
    "actuators": Limit(
        8,
        100_000,
        "more than 8",
        lambda n: check(
            paced("actuators = (" + each('{command=["a","{paused?1:0}"];}', n, ",") + ");")
        ),
    ),
    "words": Limit(
        64, 400_000, "more than 64 words", lambda n: check(paced(source(words(*["w"] * n))))
    ),
    "socket": Limit(107, 4096, "longer than 107 bytes", with_socket),
    "source's file": Limit(
        4096, BEYOND_MEMORY, "longer than 4096", lambda n: reading(f'file = "{padded("5", n)}";')
    ),
    "command's output": Limit(
        4096, BEYOND_MEMORY, "more than 4096", lambda n: reading(words("cat", padded("5", n)))
    ),
    "page": Limit(
        16 * MIB, BEYOND_MEMORY, "longer than 16777216", lambda n: from_page(padded("lag 5\n#", n))
    ),
    "series": Limit(100_000, 500_000, "more than 100000 series", with_series),
    "labels": Limit(128, 100_000, "more than 128", with_labels),
    "headers": Limit(31, 100 * KIB, " 431 ", with_header),
    "uploads": Limit(4, 20, " 429 ", with_uploads),
}

LIMITS = CONFIGURATION | REQUESTS | SIMULATIONS | GATE | MAINTENANCE | ROUTERS | DAEMON


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_admits_its_last_value_and_no_more(name, tmp_path, monkeypatch):
    limit = LIMITS[name]
    monkeypatch.chdir(tmp_path)
    assert limit.attempt(limit.most) == ""
    assert limit.objection in limit.attempt(limit.most + 1)
    assert limit.objection in limit.attempt(limit.far)
    shutil.rmtree(tmp_path)
