"""The commands that talk to a running daemon: tables, --json and exit codes."""

import json
import os
import re

import pytest
from daemon import AWKWARD, TCP, paced, replace, source
from driver import rows, tidegate

DURABLE = 'state_dir = "state";'
REFUSED, USAGE, UNREACHABLE, NOT_FOUND, ATTENTION = range(1, 6)
COMMANDS = [
    ["status", "m"],
    ["history", "m"],
    ["pause", "m"],
    ["set-limit", "m", 5],
    ["resume", "m"],
]


@pytest.fixture
def daemon(serve):
    return serve(paced(group=TCP, top=DURABLE))


def printed(result):
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_status_says_what_each_limit_is_and_why(serve):
    daemon = serve(paced().replace("monitors = {", "monitors = { idle-one = {};", 1))
    daemon.call("tick", name="m", signal=99.123456789)
    heading, table = printed(daemon.command("status")).split("\n\n")
    assert heading.startswith("generation 1, policy ")
    idle, busy = rows(table)
    assert (idle["MONITOR"], idle["SIGNAL"], idle["ACTION"]) == ("idle-one", "-", "off")
    assert (busy["LIMIT"], busy["RANGE"], busy["BUSY"]) == ("500", "100..2000", "50")
    assert busy["SIGNAL"] == "99.123"
    assert busy["WHY"].startswith("falling: ")
    assert "idle-one" not in printed(daemon.command("status", "m"))
    assert json.loads(printed(daemon.command("status", "--json"))) == daemon.call("status")


def test_status_exits_with_5_while_a_source_fails(serve, tmp_path):
    daemon = serve(paced(source('file = "signal";')))
    daemon.await_ticks(1)
    result = daemon.command("status")
    assert result.returncode == daemon.command("status", "--json").returncode == ATTENTION
    [fault] = rows(result.stdout.split("\n\n")[-1])
    assert (fault["MONITOR"], fault["FAILING"]) == ("m", "signal")
    assert fault["CAUSE"] == "cannot open signal: No such file or directory"
    replace(tmp_path / "signal", 1)
    daemon.await_monitor(signal=1)
    assert "FAILING" not in printed(daemon.command("status"))


def test_pause_set_limit_and_resume(daemon):
    said = printed(daemon.command("pause", "m", "-r", "incident"))
    assert said == "m: limit 0, paused by an operator until resumed: incident\n"
    answer = json.loads(
        printed(daemon.command("set-limit", "m", 2**63 - 1, "--for", "2h", "--json"))
    )
    assert answer["limit"] == 2**63 - 1
    assert 3600000 < answer["remaining"] <= 7200000
    assert printed(daemon.command("resume", "m", "--reason", "over")).startswith("m: limit 2000, ")

    table = rows(printed(daemon.command("history", "m")))
    assert [(row["ACTION"], row["LIMIT"], row["NOTE"]) for row in table] == [
        ("set_limit", "0", "incident"),
        ("set_limit", str(2**63 - 1), "for 2h"),
        ("resume", "2000", "over"),
    ]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", table[0]["TIME"])


def test_history_leaves_out_ticks_that_changed_nothing(daemon):
    assert printed(daemon.command("history", "m")) == "nothing has happened yet\n"
    for signal in (20, 21, 99, 22, 23, 24):
        daemon.call("tick", name="m", signal=signal)

    def signals(*options):
        return [row["SIGNAL"] for row in rows(printed(daemon.command("history", "m", *options)))]

    assert signals() == ["20", "99", "22", "24"]
    assert len(signals("--all")) == 6
    as_json = json.loads(printed(daemon.command("history", "m", "--json")))
    assert as_json == daemon.call("history", name="m")


def test_a_reason_or_name_stays_text_on_one_line(daemon):
    for command, lines in [
        (["pause", "m", "-r", AWKWARD], 1),
        (["status"], 4),
        (["history", "m"], 2),
    ]:
        said = printed(daemon.command(*command))
        assert 'a "b"' in said
        assert [line.isprintable() for line in said.splitlines()] == [True] * lines
    status = json.loads(printed(daemon.command("status", "--json")))
    assert status["monitors"]["m"]["reason"] == AWKWARD

    result = daemon.command("pause", AWKWARD)
    assert result.returncode == NOT_FOUND
    assert result.stderr.removesuffix("\n").isprintable()


def test_a_pause_warns_when_it_will_not_last_or_will_not_stop_the_job(serve):
    result = serve(paced('actuators = ({ file = "limit"; on_pause = "floor"; });')).command(
        "pause", "m"
    )
    assert result.returncode == 0
    assert "no state_dir" in result.stderr
    assert "no actuator of m stops its job" in result.stderr


def test_a_control_waits_for_the_actuators_and_exits_with_5_if_one_fails(serve, tmp_path):
    slow = 'command = ["sh", "-c", "sleep 0.1; echo $0 > limit; test $0 != 13", "{limit}"];'
    daemon = serve(paced(f'actuators = ({{ {slow} on_pause = "zero"; }});', top=DURABLE))
    printed(daemon.command("pause", "m"))
    assert (tmp_path / "limit").read_text() == "0\n"
    result = daemon.command("set-limit", "m", 13)
    assert result.returncode == daemon.command("status").returncode == ATTENTION
    assert "sh has not applied it, and will be retried: sh exited with 1" in result.stderr
    printed(daemon.command("resume", "m"))


def test_a_refused_reload_is_reported_and_keeps_nobody_from_pausing(daemon):
    assert printed(daemon.command("reload")).startswith("generation 2, policy ")
    daemon.write(daemon.config.read_text() + "{")
    result = daemon.command("reload", "--json")
    assert result.returncode == REFUSED
    assert f"{daemon.config}:4:" in result.stderr
    assert json.loads(result.stdout)["error"]["code"] == "bad_config"
    result = daemon.command("status")
    assert result.returncode == ATTENTION
    assert "the last reload was refused: " in result.stdout
    printed(daemon.command("pause", "m"))


def test_a_socket_that_the_file_names_is_found_despite_a_mistake_elsewhere(serve, tmp_path):
    (tmp_path / "link").symlink_to(".")
    text = paced(group='socket = "link/serve.conf.sock";', top=DURABLE)
    serve(text)
    replace(tmp_path / "other.conf", text.replace("ramp_up", "rampup"))
    printed(tidegate("pause", "m", "-c", "other.conf", cwd=tmp_path))
    replace(tmp_path / "other.conf", text + "{")
    result = tidegate("pause", "m", "-c", tmp_path / "other.conf")
    assert result.returncode == UNREACHABLE
    assert "give it with -s" in result.stderr


def test_a_daemon_is_reached_by_socket_variable_or_url(daemon, tmp_path):
    wanted = printed(daemon.command("status"))
    over_tcp = ["status", "--url", f"http://{daemon.address}", "--token-file"]
    environment = os.environ | {"TIDEGATE_SOCKET": str(daemon.socket)}
    assert printed(tidegate("status", "-s", daemon.socket.name, cwd=tmp_path)) == wanted
    assert printed(tidegate("status", env=environment)) == wanted
    assert printed(tidegate(*over_tcp, tmp_path / "token")) == wanted

    replace(tmp_path / "wrong", "w" * 16, 0o600)
    for file, cause in [("wrong", "the token is not the one"), ("absent", "No such file")]:
        result = tidegate(*over_tcp, tmp_path / file)
        assert (result.returncode, result.stdout) == (REFUSED, "")
        assert cause in result.stderr


def test_an_unknown_name_exits_with_4(daemon):
    for command, _, *rest in COMMANDS:
        result = daemon.command(command, "absent", *rest)
        assert (result.returncode, result.stdout) == (NOT_FOUND, "")
        assert '"absent"' in result.stderr


def test_no_daemon_exits_with_3(daemon):
    daemon.crash()
    for command in [*COMMANDS, ["reload"]]:
        result = daemon.command(*command, "--json")
        assert (result.returncode, result.stdout) == (UNREACHABLE, "")
        assert f"no daemon answers at {daemon.socket}" in result.stderr
    daemon.start()


def test_wrong_usage_exits_with_2_and_changes_nothing(daemon):
    for command in [
        ["pause"],
        ["pause", "m", "5"],
        ["pause", "m", "--for", "30"],
        ["pause", "m", "--for", "0s"],
        ["set-limit", "m"],
        ["set-limit", "m", "-5"],
        ["set-limit", "m", "1.5"],
        ["set-limit", "m", "10M"],
        ["set-limit", "m", 2**63],
        ["status", "-s", daemon.socket],
        ["status", "--token-file", "token"],
    ]:
        result = daemon.command(*command)
        assert (result.returncode, result.stdout) == (USAGE, ""), command
        assert f"tidegate {command[0]} --help" in result.stderr
    assert tidegate("status", env={}).returncode == USAGE
    assert daemon.call("history", name="m")["entries"] == []
