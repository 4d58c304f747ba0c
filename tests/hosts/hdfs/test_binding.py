"""The JNI binding and the jar's command, in a bare JVM under -Xcheck:jni."""

import json
import subprocess
from types import SimpleNamespace

import pytest
from hadoop import BUILD, JAR, JAVA, PATIENCE, UTF8, run_jar

FILE = """
plugin = "classic";
monitors = { m = {
  enabled = true; limit = 700; signals = { lag = { busy = 1; stop_at = 5; }; };
}; };
routers = { r = {
  backends = { a = {}; b = {}; c = {}; };
  rules = ( { equals = { who = "é🌊"; }; to = "b"; }, { prefix = { who = ""; }; to = "c"; } );
  default = "a";
}; };
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("binding")
    (folder / "é.conf").write_text(FILE)
    flags = ["-Xcheck:jni", f"-Djava.io.tmpdir={folder}", "-cp", f"{JAR}:{BUILD}/test-classes"]
    with subprocess.Popen(
        [*JAVA, *flags, "BindingCheck", folder / "é.conf"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        umask=0,
        env=UTF8,
    ) as process:
        lines = []
        while (line := process.stdout.readline()) not in ("ready\n", ""):
            lines.append(line.strip())
        yield SimpleNamespace(pid=process.pid, lines=lines)
        assert process.communicate(timeout=PATIENCE)[0] == ""
        assert process.returncode == 0
    assert sorted(path.name for path in folder.iterdir()) == ["é.conf", "é.conf.limit"]


def test_readings_and_text_cross_whole_and_a_close_waits_for_calls(host):
    routes = ["send b", "send c", "send a", "send a"]
    assert host.lines[:-2] == ["stop 0", "hold 700", "stop null", *routes, "tidegate is closed"]


def test_attributes_share_a_brief_snapshot(host):
    assert host.lines[-2] == "shared true, expires true, follows an operation true"


def test_a_timer_outlives_an_error(host):
    assert host.lines[-1].endswith("will run again: java.lang.OutOfMemoryError: for now")


def test_a_limit_is_set_for_a_time(host):
    status = json.loads(run_jar(host.pid, "set-limit", "40", "3600", "night", "run").stdout)
    assert (status["limit"], status["reason"]) == (40, "night run")
    assert 3_000_000 < status["remaining"] <= 3_600_000


def test_a_refused_request_exits_with_1(host):
    result = run_jar(host.pid, "request", '{"op":"status","now":5}')
    assert (result.returncode, json.loads(result.stdout)["error"]["code"]) == (1, "bad_request")


@pytest.mark.parametrize("words", [["status"], ["history"], ["reload"], ["resume", '{"error":']])
def test_a_command_that_succeeds_exits_with_0(host, words):
    result = run_jar(host.pid, *words)
    assert (result.returncode, result.stderr) == (0, "")
    assert "error" not in json.loads(result.stdout)


def test_a_failure_is_printed_whole(host):
    result = run_jar(host.pid, "request", '{"op":"status","name":"absent"}')
    error = {"code": "not_found", "message": 'there is no instance named "absent"'}
    assert (result.returncode, result.stderr) == (1, "")
    assert json.loads(result.stdout) == {"error": error}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "give a PID and a command"),
        (["paws"], 'unknown command "paws"'),
        (["set-limit", "-1", "0"], '"-1" is not a whole number'),
    ],
)
def test_misuse_names_its_cause(host, words, cause):
    result = run_jar(host.pid, *words)
    assert (result.returncode, result.stderr.splitlines()[0]) == (2, f"tidegate: {cause}")


def test_a_process_that_is_no_jvm_is_left_alone():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        result = run_jar(other.pid, "status")
        assert other.poll() is None
    assert result.returncode == 1
    assert "it is not a JVM" in result.stderr
