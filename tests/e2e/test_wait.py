"""`tidegate wait`, with and without a daemon."""

import json
import os
import pty
import signal
import socket
import subprocess

import pytest
from daemon import AWKWARD, HANG, TCP, eventually, is_running, replace, text_of
from driver import PATIENCE, TIDEGATE, tidegate
from gates import behind, events, gated, replica, ruling

COMMIT, REFUSED, USAGE, UNREACHABLE, NOT_FOUND = range(5)
FORCED, ROLLBACK = 10, 11
FORCING = 'timeout = "0s"; on_timeout = "commit";'
CAT = ("cat", "positions")
HELD = ("sh", "-c", "until [ ! -e hold ]; do : >held; sleep 0.01; done; cat positions")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report(tmp_path, behind(500))
    return tmp_path


def report(folder, positions):
    replace(folder / "positions", json.dumps(positions))


def arguments(*options, command=CAT):
    return ["wait", "g", "-c", "serve.conf", "--interval", "10ms", *options, "--", *command]


@pytest.fixture
def alone(folder):
    """alone(keys, options...) runs a wait to its end, with no daemon."""

    def run(keys, *options, command=CAT):
        replace(folder / "serve.conf", gated(keys))
        return tidegate(*arguments(*options, command=command))

    return run


class Wait:
    """A running `tidegate wait --json`."""

    def __init__(self, log, *options, command=CAT):
        self.log = log
        words = [
            "env",
            "--default-signal",
            TIDEGATE,
            *arguments("--json", *options, command=command),
        ]
        with log.open("w") as out:
            self.process = subprocess.Popen(words, stdout=out, stderr=subprocess.PIPE, text=True)

    def lines(self):
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]

    def until(self, key, text):
        """Returns the newest line once it has this text under `key`."""

        def look():
            return [line for line in self.lines()[-1:] if text in line.get(key, "")]

        return eventually(look, self.log.read_text)[0]

    def end(self, how=None):
        if how:
            self.process.send_signal(how)
        self.complaint = self.process.communicate(timeout=PATIENCE)[1]
        return self.process.returncode


@pytest.fixture
def start(folder):
    started = []

    def launch(*options, **command):
        started.append(Wait(folder / f"wait{len(started)}.log", *options, **command))
        return started[-1]

    yield launch
    for wait in started:
        wait.process.kill()
        wait.process.communicate()


@pytest.mark.parametrize("with_daemon", [False, True])
def test_it_holds_until_the_target_has_caught_up(with_daemon, serve, pipe, start, folder):
    replace(folder / "serve.conf", gated())
    daemon = serve(gated()) if with_daemon else None
    wait = start()
    held = wait.until("why", "new is 500 ms behind on log")
    report(folder, behind(10))
    assert wait.end() == COMMIT
    assert wait.lines()[0] == {"id": held["id"]}
    assert ruling(wait.lines()[-1]) == ("commit", "ready")
    assert events(daemon or pipe(gated())) == [(held["id"], "commit")]


@pytest.mark.parametrize(
    ("keys", "code", "said"),
    [
        (FORCING, FORCED, "forced commit (timeout)"),
        ('timeout = "0s";', ROLLBACK, "rollback (timeout)"),
    ],
)
def test_the_deadline_has_its_own_exit_codes(alone, keys, code, said):
    result = alone(keys, "--id", "x")
    assert (result.returncode, result.stdout, result.stderr) == (code, f"cut-over x\n{said}\n", "")


def test_only_a_given_id_recalls_an_earlier_verdict(alone, folder):
    rolled_back = alone('timeout = "0s";').stdout.split()[1]
    report(folder, behind(0))
    committed = alone("").stdout.split()[1]
    for name, code in [(rolled_back, ROLLBACK), (committed, COMMIT)]:
        result = alone("", "--id", name)
        assert (result.returncode, "), decided 20" in result.stdout) == (code, True)


@pytest.mark.parametrize(
    ("positions", "cause"),
    [
        (behind(500), "its targets are not ready now"),
        (behind(0)[1:], "its targets are not ready now"),
        ("nonsense", "now there is no reading"),
        ([replica("old", "outgoing", 1), replica("another", "target", 1)], "other targets"),
    ],
)
def test_an_old_commit_needs_readings_that_agree(alone, folder, positions, cause):
    report(folder, behind(0))
    assert alone("", "--id", "x").returncode == COMMIT
    report(folder, positions)
    result = alone(FORCING, "--id", "x")
    assert (result.returncode, result.stdout) == (REFUSED, "cut-over x\n")
    assert (cause in result.stderr, result.stderr.endswith("; use a new id\n")) == (True, True)


def test_an_old_forced_commit_is_still_forced_unless_the_reading_fails(alone):
    assert [alone(FORCING, "--id", "x").returncode for _ in range(2)] == [FORCED] * 2
    assert alone(FORCING, "--id", "x", command=("false",)).returncode == REFUSED


def test_need_counts_ready_targets(alone, folder):
    report(folder, [*behind(0), replica("slow", "target", 1)])
    assert alone('timeout = "0s";', "--need", 2).returncode == ROLLBACK
    assert alone('timeout = "0s";', "--need", 1).returncode == COMMIT


def test_output_as_people_save_it(alone, folder):
    text = json.dumps({"replicas": behind(0, age=None), "throttled": False}, indent=2)
    replace(folder / "positions", "\ufeff" + text.replace("\n", "\r\n") + "\r\n\r\n")
    assert alone('timeout = "0s";').returncode == COMMIT


def test_positions_stay_exact(alone, folder):
    report(folder, [replica("old", "outgoing", 2**63 - 1), replica("new", "target", 2**63 - 12)])
    assert json.loads(alone(FORCING, "--json").stdout.splitlines()[-1])["lag"] == 11


@pytest.mark.parametrize(("age", "max_age"), [(0, "50ms"), (59950, "1m"), (2**63 - 1, "1m")])
def test_the_commands_time_adds_to_the_age(alone, folder, age, max_age):
    report(folder, behind(0, age=age))
    slow = ("sh", "-c", "cat positions; sleep 0.06")
    assert alone(f'timeout = "0s"; max_age = "{max_age}";', command=slow).returncode == ROLLBACK


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("cat positions; echo no route >&2; exit 3", "sh exited with 3: no route"),
        ("true", "the output of sh: it is empty"),
        ("echo ERROR", "not JSON"),
        ("echo 7", "must be an array of replicas"),
        ("""echo '{"replicas":[],"probe":true}'""", "probe"),
        ("echo '[7]'", "replicas[0]"),
        ("sed s/target/traget/ positions", "traget"),
        ("sed s/new/old/ positions", "old is given twice"),
        ("""sed 's/"id"/"age":-1,&/' positions""", "age"),
        ("head -c 9000000 /dev/zero", "printed more than"),
    ],
)
def test_a_bad_reading_is_shown_and_forces_nothing(alone, folder, script, cause):
    report(folder, behind(0))
    result = alone(FORCING, command=("sh", "-c", script))
    assert result.returncode == ROLLBACK
    assert "rollback (timeout): no reading: " in result.stdout
    assert cause in result.stdout


def test_a_command_that_hangs_is_killed(alone, folder):
    result = alone(FORCING, "--kill-after", "100ms", command=HANG)
    assert (result.returncode, "did not finish in 100ms" in result.stdout) == (ROLLBACK, True)
    eventually(lambda: not any(map(is_running, text_of(folder / "hung").split())))


def test_earlier_readings_force_nothing_once_the_command_fails(serve, start, folder):
    daemon = serve(gated())
    wait = start()
    wait.until("reason", "lagging")
    (folder / "positions").unlink()
    assert wait.until("fault", "No such file")["reason"] == "unknown"
    daemon.reload(gated(FORCING))
    assert wait.end() == ROLLBACK


def test_a_command_that_fails_now_and_then_does_not_put_off_giving_up(alone):
    flaky = ("sh", "-c", "echo >>runs; [ $(($(wc -l <runs) % 3)) != 0 ] && cat positions")
    result = alone('give_up_after = "150ms"; timeout = "20s";', command=flaky)
    assert result.stdout.splitlines()[-1] == "rollback (not_converging)"


def test_a_throttled_target_is_not_given_up_on(alone, folder):
    report(folder, {"replicas": behind(500), "throttled": True})
    result = alone('give_up_after = "20ms"; timeout = "200ms";')
    assert result.stdout.splitlines()[2:] == ["rollback (timeout)"]


def test_a_command_that_cannot_start_is_an_error_at_once(alone, pipe):
    result = alone("", command=("cat positions",))
    assert result.returncode == REFUSED
    assert result.stderr == "tidegate: cannot run cat positions: No such file or directory\n"
    assert events(pipe(gated())) == []


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        (["g", "sh", "-c", "true"], USAGE, "put -- before"),
        (["g", "--"], USAGE, "COMMAND"),
        (["g", "--interval", "5", "--", "true"], USAGE, "with a unit"),
        (["g", "--resume", "--", "true"], USAGE, "needs --id"),
        (["g", "--need", "0", "--", "true"], USAGE, "--need"),
        (["g", "--id", "x" * 257, "--", "true"], REFUSED, "256"),
        (["h", "--", "true"], NOT_FOUND, '"h"'),
        (["r", "--", "true"], REFUSED, "reassign"),
    ],
)
def test_mistakes_are_named(folder, words, code, cause):
    replace(folder / "serve.conf", gated())
    result = tidegate("wait", "-c", "serve.conf", *words)
    assert (result.returncode, result.stdout) == (code, "")
    assert cause in result.stderr


def test_with_no_daemon_it_needs_a_sound_file_and_a_free_store(alone, pipe):
    result = alone("settel = 1;")
    assert (result.returncode, "did you mean settle" in result.stderr) == (REFUSED, True)
    pipe(gated()).call("status")
    result = alone("")
    assert (result.returncode, "another process owns it" in result.stderr) == (REFUSED, True)
    assert tidegate("wait", "g", "-s", "no.sock", "--", "true").returncode == UNREACHABLE


def test_it_reaches_a_daemon_over_tcp(serve, folder):
    daemon = serve(gated() + f"serve = {{ {TCP} }};")
    report(folder, behind(0))
    remote = ["--url", f"http://{daemon.address}", "--token-file", "token"]
    assert tidegate("wait", "g", *remote, "--id", "x", "--", *CAT).returncode == COMMIT
    assert events(daemon) == [("x", "commit")]


@pytest.mark.parametrize(("settle", "lag"), [("0s", 500), ("20ms", 0)])
def test_manual_approval_needs_a_daemon(alone, pipe, folder, settle, lag):
    report(folder, behind(lag))
    result = alone(f'approval = "manual"; settle = "{settle}";')
    assert (result.returncode, "tidegate serve" in result.stderr) == (UNREACHABLE, True)
    assert pipe(gated()).call("status")["gates"]["g"]["open"] == []


@pytest.mark.parametrize(("action", "code"), [("approve", COMMIT), ("abort", ROLLBACK)])
def test_an_operator_ends_it(serve, start, folder, action, code):
    daemon = serve(gated('approval = "manual";'))
    report(folder, behind(0))
    wait = start("--id", AWKWARD)
    assert wait.until("reason", "awaiting_approval")["id"] == AWKWARD
    assert daemon.command(action, "g", AWKWARD).returncode == 0
    assert wait.end() == code


@pytest.mark.parametrize("options", [(), ("--id", "x")])
def test_a_daemon_that_forgot_an_abort_does_not_let_it_commit(serve, start, folder, options):
    daemon = serve(gated(top=""))
    wait = start(*options, command=HELD)
    name = wait.until("reason", "lagging")["id"]
    (folder / "hold").touch()
    eventually((folder / "held").exists)
    assert daemon.command("abort", "g", name).returncode == 0
    daemon.crash_and_restart()
    report(folder, behind(0))
    (folder / "hold").unlink()
    assert wait.end() == NOT_FOUND
    assert "has forgotten the cut-over" in wait.complaint
    assert tidegate(*arguments("--id", name, "--resume")).returncode == NOT_FOUND
    assert (daemon.call("status")["gates"]["g"]["open"], events(daemon)) == ([], [])


def test_an_id_that_was_there_at_the_start_is_continued(serve, start, folder):
    daemon = serve(gated(top=""))
    daemon.call("cutover", name="g", id="x", replicas=behind(500))
    (folder / "hold").touch()
    wait = start("--id", "x", command=HELD)
    eventually((folder / "held").exists)
    assert daemon.command("abort", "g", "x").returncode == 0
    daemon.crash_and_restart()
    report(folder, behind(0))
    (folder / "hold").unlink()
    assert wait.end() == NOT_FOUND


@pytest.mark.parametrize(("is_sent", "code"), [(True, NOT_FOUND), (False, COMMIT)])
def test_a_first_call_with_no_answer_is_continued_if_it_was_sent(
    serve, start, folder, is_sent, code
):
    daemon = serve(gated(top=""))
    (folder / "hold").touch()
    wait = start(command=HELD)
    eventually((folder / "held").exists)
    daemon.crash()
    daemon.socket.unlink()
    with socket.socket(socket.AF_UNIX) as dying:
        dying.settimeout(PATIENCE)
        dying.bind(daemon.socket.name)
        if is_sent:
            dying.listen()
        (folder / "hold").unlink()
        if is_sent:
            with dying.accept()[0] as connection:
                assert connection.recv(4096).startswith(b"POST /v1/cutover")
    wait.until("fault", "no daemon answers")
    report(folder, behind(0))
    daemon.start()
    assert wait.end() == code


def test_a_restart_of_the_daemon_keeps_the_start(serve, start, folder):
    daemon = serve(gated())
    wait = start()
    eventually(lambda: len(wait.lines()) > 2)
    [before] = daemon.call("status")["gates"]["g"]["open"]
    daemon.crash()
    wait.until("fault", "no daemon answers")
    daemon.start()
    wait.until("reason", "lagging")
    [after] = daemon.call("status")["gates"]["g"]["open"]
    assert (after["id"], after["started"]) == (before["id"], before["started"])
    report(folder, behind(0))
    assert wait.end() == COMMIT


def test_a_daemon_that_stays_away_is_an_error_that_names_the_id(serve, start, folder):
    daemon = serve(gated())
    wait = start("--patience", "50ms")
    name = wait.until("reason", "lagging")["id"]
    daemon.crash()
    assert wait.end() == UNREACHABLE
    assert f"--id {name} --resume" in wait.complaint
    daemon.start()
    report(folder, behind(0))
    assert tidegate(*arguments("--id", name, "--resume")).returncode == COMMIT


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_aborts_a_fresh_id(start, pipe, folder, how):
    replace(folder / "serve.conf", gated())
    wait = start("--interval", "1h")
    name = wait.until("reason", "lagging")["id"]
    assert wait.end(how) == ROLLBACK
    assert events(pipe(gated())) == [(name, "abort")]


def test_a_signal_leaves_a_given_id_open(serve, start):
    daemon = serve(gated())
    wait = start("--id", "x")
    wait.until("reason", "lagging")
    assert wait.end(signal.SIGINT) == 128 + signal.SIGINT
    assert [each["id"] for each in daemon.call("status")["gates"]["g"]["open"]] == ["x"]


def test_a_commit_that_beat_the_signal_is_reported(serve, start):
    daemon = serve(gated())
    wait = start("--interval", "1h")
    name = wait.until("reason", "lagging")["id"]
    daemon.call("cutover", name="g", id=name, replicas=behind(0))
    assert wait.end(signal.SIGINT) == COMMIT
    assert events(daemon) == [(name, "commit")]


def test_a_terminal_gets_one_updating_line(folder):
    replace(folder / "serve.conf", gated())
    catching_up = ("sh", "-c", "cat positions; sed -i s/500/1000/ positions")
    screen, terminal = pty.openpty()
    command = [TIDEGATE, *arguments("--id", "x", command=catching_up)]
    environment = {**os.environ, "TERM": "xterm"}
    subprocess.run(command, stdout=terminal, env=environment, timeout=PATIENCE, check=True)
    os.close(terminal)
    with open(screen, newline="\n") as shown:
        assert shown.readline() == "cut-over x\r\n"
        line = shown.readline()
    assert "hold (lagging)" in line
    assert line.endswith("\r\x1b[Kcommit (ready)\r\n")
