"""Gates through `pipe` and `serve`, and the operators' commands for them."""

import json
import os
import shutil
import subprocess

from daemon import AWKWARD
from driver import BUILD, PATIENCE, ROOT, TIDEGATE, error_code, promtool, rows, tidegate
from gates import DURABLE, behind, events, gated, replica, ruling
from shipped import shown_commands

PARTITION = {"storage": "switched", "seal": 100, "replicas": [0, 1], "isr": [0, 1], "leader": 0}


def ask(host, name, lag, **fields):
    return host.call("cutover", name="g", id=name, replicas=behind(lag), **fields)


def move(host, event, partition=PARTITION, **fields):
    return host.call("reassign", name="r", event=event, partition=partition, **fields)


def test_a_hold_explains_itself(pipe):
    host = pipe(gated())
    ask(host, "x", 510, now=0)
    answer = ask(host, "x", 410, now=1000)
    assert ruling(answer) == ("hold", "lagging")
    assert (answer["replica"], answer["collection"], answer["lag"]) == ("new", "log", 410)
    assert (answer["trend"], answer["ready_in"], answer["targets"]["lagging"]) == (-100, 4000, 1)
    assert answer["why"].startswith("new is 410 ms behind on log, closing by 100 ms a second")


def test_a_probe_records_nothing(pipe):
    host = pipe(gated())
    assert ruling(ask(host, "x", 0, probe=True)) == ("commit", "ready")
    assert error_code(host.call("abort", name="g", id="x")) == "not_found"


def test_verdicts_survive_a_reload_a_swap_and_a_crash(pipe, tmp_path):
    host = pipe(gated())
    ask(host, "won", 0)
    ask(host, "lost", 500)
    host.call("abort", name="g", id="lost")
    classic = (BUILD / "lib" / "tidegate" / "classic.so").read_bytes()
    (tmp_path / "other.so").write_bytes(classic + b"another digest")

    def check():
        assert ruling(ask(host, "won", 500)) == ("commit", "ready")
        assert ruling(ask(host, "lost", 0)) == ("rollback", "aborted")
        assert events(host) == [("won", "commit"), ("lost", "abort")]

    assert host.reload(gated('settle = "1h";'))["generation"] == 2
    check()
    assert host.reload(gated(top=DURABLE + 'plugin = "./other.so";'))["generation"] == 3
    check()
    host.crash_and_restart()
    check()


def test_an_ended_id_says_when_it_ended_and_whether_the_readings_agree(pipe):
    host = pipe(gated('approval = "manual"; settle = "1s";'))
    replicas = [*behind(0), replica("spare", "target", 1)]

    def answer(replicas, **fields):
        given = host.call("cutover", name="g", id="x", replicas=replicas, **fields)
        return error_code(given) or tuple(map(given.get, ("replayed", "decided", "confirmed")))

    assert answer(replicas, now=0) == (False, None, None)
    host.call("approve", name="g", id="x")
    assert answer(replicas, now=1000) == (False, 1000, None)
    host.crash_and_restart()
    assert answer(replicas[::-1], now=5000) == (True, 1000, True)
    assert answer(replicas, need=2) == (True, 1000, False)
    assert answer([], unread=True) == (True, 1000, False)
    assert answer(replicas[:2]) == answer(replicas[:2], probe=True) == "conflict"

    ask(host, "y", 500, now=6000)
    aborts = [host.call("abort", name="g", id="y", now=now) for now in (7000, 8000)]
    assert [(each["replayed"], each["decided"]) for each in aborts] == [(False, 7000), (True, 7000)]


def test_a_call_that_continues_never_starts_a_cutover(pipe):
    host = pipe(gated(top=""))
    ask(host, "x", 500)
    assert ruling(ask(host, "x", 500, continues=True)) == ("hold", "lagging")
    host.call("abort", name="g", id="x")
    host.crash_and_restart()
    assert error_code(ask(host, "x", 0, continues=True)) == "not_found"
    assert ruling(ask(host, "x", 0, started=0)) == ("commit", "ready")


def test_an_approval_and_a_deadline_survive_a_crash(pipe):
    host = pipe(gated('approval = "manual"; timeout = "1m";'))
    for name in ("approved", "late"):
        ask(host, name, 500, now=0)
    host.call("approve", name="g", id="approved")
    host.crash_and_restart()
    assert ruling(ask(host, "approved", 0, now=1)) == ("commit", "ready")
    assert ruling(ask(host, "late", 500, now=60000)) == ("rollback", "timeout")


def wide(name, count):
    return {"id": name, "role": "target", "collections": dict.fromkeys(map(str, range(count)))}


BAD_CUTOVERS = [
    ({"id": None}, "bad_request", "id"),
    ({"id": ""}, "bad_request", "id"),
    ({"id": "x" * 257}, "too_large", "256"),
    ({"name": "h"}, "not_found", '"h"'),
    ({"name": "r"}, "bad_request", "reassign"),
    ({"need": 0}, "bad_request", "need"),
    ({"throtled": True}, "bad_request", "throttled"),
    ({"replicas": {}}, "bad_request", "replicas"),
    ({"replicas": behind(0) * 2}, "bad_request", "twice"),
    ({"replicas": behind(0, age=-1)}, "bad_request", "age"),
    ({"replicas": [replica("a", "standby", 1)]}, "bad_request", "standby"),
    ({"replicas": [replica("a", "target", "0/3000060")]}, "bad_request", "frontier"),
    ({"replicas": [replica("a", "target", 1.5)]}, "bad_request", "frontier"),
    ({"replicas": [replica("a", "target", 2**63)]}, "bad_request", "frontier"),
    ({"replicas": [wide(str(n), 1) for n in range(257)]}, "too_large", "256"),
    ({"replicas": [wide(str(n), 0 if n else 7813) for n in range(256)]}, "too_large", "2000000"),
]


def test_a_bad_cutover_is_refused_by_name_and_changes_nothing(pipe):
    host = pipe(gated())
    for change, code, cause in BAD_CUTOVERS:
        answer = host.call("cutover", **{"name": "g", "id": "x", "replicas": behind(0), **change})
        assert (error_code(answer), cause in answer["error"]["message"]) == (code, True), answer
    assert (host.call("status")["gates"]["g"]["open"], events(host)) == ([], [])
    past = {"log": {"frontier": 1, "as_of": 0}}
    most = [replica(str(n), "target", 1, collections=past) for n in range(256)]
    assert (
        host.call("cutover", name="g", id="x" * 256, need=256, replicas=most)["verdict"] == "commit"
    )


def test_a_move_admits_a_replica_only_at_the_seal(pipe):
    host = pipe(gated())
    staged = move(host, "start", target=[0, 2])["partition"]
    short = move(host, "progress", staged, replica=2, offset=99)
    assert (short["status"], short["partition"]["isr"], short["hand_off"]) == (
        "staged",
        [0, 1],
        [0, 1],
    )
    done = move(host, "progress", staged, replica=2, offset=100)
    assert (done["status"], done["partition"]["replicas"]) == ("settled", [0, 2])
    assert error_code(move(host, "start", staged, target=[3])) == "conflict"
    assert move(host, "cancel", staged)["partition"]["replicas"] == [0, 1]


def test_a_bad_move_is_refused(pipe):
    host = pipe(gated())
    for event, fields, code in [
        ("begin", {}, "bad_request"),
        ("start", {"target": []}, "bad_request"),
        ("start", {"target": [2, 2]}, "bad_request"),
        ("start", {"target": ["two"]}, "bad_request"),
        ("start", {"target": list(range(65))}, "too_large"),
        ("isr", {"isr": [7]}, "bad_request"),
        ("cancel", {}, "conflict"),
    ]:
        assert error_code(move(host, event, **fields)) == code, (event, fields)


def test_status_shows_gates_and_open_cutovers(serve):
    daemon = serve(gated())
    ask(daemon, "ended", 0)
    ask(daemon, "x", 500)
    daemon.command("approve", "g", "x")
    _, gates, cutovers = daemon.command("status").stdout.split("\n\n")
    assert [list(row.values()) for row in rows(gates)] == [
        ["g", "cutover", "1"],
        ["r", "reassign", "-"],
    ]
    [row] = rows(cutovers)
    assert (row["CUT-OVER"], row["APPROVED"], row["REASON"]) == ("x", "yes", "lagging")
    assert row["WHY"].startswith("new is 500 ms behind on log")
    assert "cutover" not in daemon.command("status", "r").stdout


def test_approve_abort_and_audit(serve):
    daemon = serve(gated('approval = "manual";'))
    assert daemon.command("audit", "g").stdout == "nothing has happened yet\n"
    ask(daemon, "x", 0)
    ask(daemon, "y", 0)
    assert daemon.command("approve", "g", "x", "-r", "ticket 7").stdout.startswith("x: approved")
    assert ruling(ask(daemon, "x", 0)) == ("commit", "ready")
    assert daemon.command("abort", "g", "y").stdout == "y: rollback (aborted)\n"
    late = [("abort", "g", "x"), ("approve", "g", "y"), ("abort", "g", "z"), ("audit", "h")]
    assert [daemon.command(*words).returncode for words in late] == [1, 1, 4, 4]

    daemon.crash()
    assert tidegate("abort", "g", "x", "-c", daemon.config).returncode == 3
    daemon.start()
    audit = [
        (row["ID"], row["EVENT"], row["WHY"][:12])
        for row in rows(daemon.command("audit", "g").stdout)
    ]
    assert audit == [
        ("x", "approve", "ticket 7"),
        ("x", "commit", "new is ready"),
        ("y", "abort", "-"),
    ]
    assert json.loads(daemon.command("audit", "g", "--json").stdout) == daemon.call(
        "audit", name="g"
    )


def test_users_text_stays_text_and_out_of_the_metrics(serve):
    daemon = serve(gated())
    replicas = [{"id": AWKWARD, "role": "target", "collections": {AWKWARD: None}}]
    answer = daemon.call("cutover", name="g", id=AWKWARD, replicas=replicas)
    assert (answer["replica"], answer["collection"]) == (AWKWARD, AWKWARD)
    ask(daemon, "x", 500)
    move(daemon, "start", target=[0, 2])

    page = daemon.http("GET", "/metrics").text
    assert (promtool(page), "forged" in page) == ((0, ""), False)
    assert 'tidegate_cutover_open{gate="g"} 2\n' in page
    assert 'tidegate_cutover_lag{gate="g",unit="ms"} 500\n' in page
    assert 'tidegate_reassign_events_total{gate="r",event="start",status="staged"} 1\n' in page

    commands = [("status",), ("abort", "g", AWKWARD, "-r", AWKWARD), ("audit", "g")]
    for text in [*(daemon.command(*words).stdout for words in commands), daemon.log()]:
        [line] = [line for line in text.splitlines() if "forged" in line]
        assert line.isprintable()
    daemon.crash_and_restart()
    [entry] = daemon.call("audit", name="g")["entries"]
    assert (entry["id"], entry["why"]) == (AWKWARD, AWKWARD)


def test_the_cutover_file_settles_and_then_wants_the_last_record(pipe):
    host = pipe((ROOT / "conf" / "cutover.conf").read_text())

    def catch_up(now):
        return host.call("cutover", name="catch-up", id="x", now=now, replicas=behind(500))

    def drained(frontier):
        target = {"id": "new", "role": "target"}
        target["collections"] = {"wal": {"as_of": 1000, "frontier": frontier}}
        return host.call("cutover", name="drained", id="x", replicas=[target])

    assert [catch_up(now)["reason"] for now in (0, 10000)] == ["settling", "ready"]
    assert [drained(frontier)["reason"] for frontier in (1000, 1001)] == ["unhydrated", "ready"]


def test_the_command_in_the_reassign_files_comment_works(tmp_path):
    config = shutil.copyfile(ROOT / "conf" / "reassign.conf", tmp_path / "reassign.conf")
    printed = subprocess.check_output(
        ["sh", "-c", shown_commands(config.read_text())],
        cwd=tmp_path,
        env={**os.environ, "PATH": f"{TIDEGATE.parent}:{os.environ['PATH']}"},
        timeout=PATIENCE,
    )
    assert json.loads(printed)["partition"]["adding"] == [2]
