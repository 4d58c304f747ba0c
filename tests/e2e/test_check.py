"""The command line, and what `tidegate check` accepts, prints and refuses."""

import hashlib
import os
import re
import subprocess

import pytest
from driver import BUILD, PATIENCE, ROOT, TIDEGATE, tidegate

CLASSIC = BUILD / "lib" / "tidegate" / "classic.so"
PLAIN = """# Pacing for the café's backfill
monitors = {
  m = {
    enabled = true;
    busy = 80;
  };
};
"""


def monitor(keys):
    """A file with `keys` on line 3."""
    return f"monitors = {{\n  m = {{\n    {keys}\n  }};\n}};\n"


def settings(result):
    assert result.returncode == 0, result.stderr
    return dict(re.findall(r"^ *(\w+) = (.*?);", result.stdout, re.MULTILINE))


def refusal(result):
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.count("\n") == 1
    return result.stderr


@pytest.fixture
def check(tmp_path):
    def run(text):
        (tmp_path / "t.conf").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tidegate("check", "-c", "t.conf", cwd=tmp_path)

    return run


@pytest.mark.parametrize("flag", ["--help", "-h", "help"])
def test_help_lists_the_commands(flag):
    result = tidegate(flag)
    assert (result.returncode, result.stderr) == (0, "")
    assert {"check", "pipe"} <= set(re.findall(r"^  (\w+) ", result.stdout, re.MULTILINE))


@pytest.mark.parametrize("command", ["check", "pipe"])
def test_each_command_has_help(command):
    result = tidegate(command, "--help")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith(f"Usage: tidegate {command} -c FILE")


@pytest.mark.parametrize("before", [[], ["check"], ["pipe"]])
def test_the_version_is_the_projects(before):
    version = re.search(r"project\(tidegate VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    result = tidegate(*before, "--version")
    assert (result.returncode, result.stdout) == (0, f"tidegate {version[1]}\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Usage: tidegate COMMAND"),
        (["chekc"], 'unknown command "chekc"; the nearest is check'),
        (["check"], "--config is required"),
        (["pipe"], "--config is required"),
        (["check", "-c"], "-c needs a value"),
        (["check", "-x"], "unknown option -x"),
        (["check", "--fast"], "unknown option --fast"),
        (["check", "-c", "a", "b"], 'unexpected argument "b"'),
    ],
)
def test_misuse_exits_with_2(arguments, message):
    result = tidegate(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_output_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [TIDEGATE, "--version"], stdout=full, stderr=subprocess.PIPE, timeout=PATIENCE
        )
    assert result.returncode == 1
    assert b"cannot write the output" in result.stderr


def test_it_prints_the_defaults_and_points_out_a_monitor_that_is_off(check):
    result = check('plugin = "classic";' + monitor(""))
    expected = {
        "enabled": "false",
        "observe": "false",
        "limit": "10000",
        "min_limit": "100",
        "max_limit": "10000",
        "busy": "50",
        "healthy": "1",
        "ramp_up": "500",
        "ramp_down": "2000",
        "smoothing": '"0s"',
        "stale_after": '"5m"',
        "on_stale": '"limit"',
    }
    assert settings(result).items() >= expected.items()
    assert "busy = 50;  # default" in result.stdout
    assert "t.conf:2: monitors.m: this monitor is off" in result.stdout


def test_its_output_is_a_file_with_the_same_settings(check):
    first = check(monitor('enabled = true; busy = 0.3; smoothing = "1m30s"; force_min_at = 7;'))
    assert settings(check(first.stdout)) == settings(first)


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param("\ufeff" + PLAIN, id="bom"),
        pytest.param(PLAIN.replace("\n", "\r\n"), id="crlf"),
        pytest.param(PLAIN.replace("\n", "\r"), id="cr"),
        pytest.param(PLAIN.rstrip(), id="no final newline"),
        pytest.param(PLAIN + "# the end", id="last comment with no newline"),
        pytest.param(PLAIN + '/* "a */ // b {', id="other comments"),
        pytest.param(PLAIN.replace("  ", "\t"), id="tabs"),
        pytest.param(PLAIN.replace(" =", ":").replace(";", ""), id="colons, no semicolons"),
        pytest.param(PLAIN.replace("true", "TRUE"), id="upper case"),
        pytest.param(PLAIN.encode("cp1252"), id="a comment in cp1252"),
    ],
)
def test_files_as_people_save_them_read_the_same(check, saved):
    assert settings(check(saved)) == settings(check(PLAIN))


@pytest.mark.parametrize(
    ("key", "typed", "meant"),
    [
        ("limit", "4294967297", "4294967297"),
        ("limit", "3000000000L", "3000000000"),
        ("limit", "0xFFFFFFFF", "4294967295"),
        ("limit", "9223372036854775807", "9223372036854775807"),
        ("limit", "9007199254740993.0", "9007199254740993"),
        ("limit", "2e3", "2000"),
        ("busy", "50.0", "50"),
        ("busy", "0.25", "0.25"),
        ("smoothing", '"1.5s"', '"1500ms"'),
        ("smoothing", '"1h 30min"', '"90m"'),
        ("smoothing", '"2d"', '"48h"'),
        ("on_stale", '"MIN"', '"min"'),
    ],
)
def test_values_are_read_exactly(check, key, typed, meant):
    assert settings(check(monitor(f"{key} = {typed};")))[key] == meant


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("bussy = 5;", "monitors.m.bussy: unknown key; did you mean busy?"),
        ("max_limit_per_second = 5;", "the nearest known one is max_limit"),
        ("enabled = 1;", "enabled: must be true or false, not 1"),
        ('limit = "5";', 'limit: must be a whole number, not "5"'),
        ("limit = 1.9;", "limit: must be a whole number, not 1.9"),
        ("limit = 0;", "limit: must be at least 1"),
        ("limit = 010;", "leading zero"),
        ("limit = 9223372036854775808;", "out of range"),
        ("busy = 1e999;", "out of range"),
        ("smoothing = 30;", "smoothing: must be a duration"),
        ('smoothing = "30";', "smoothing: must be a duration"),
        ('smoothing = "0.5ms";', "not a whole number of milliseconds"),
        ('on_stale = "max";', 'must be one of "limit", "min"'),
        ("healthy = 50;", "healthy: must be below busy"),
        ("busy = 1; busy = 2;", "duplicate setting name"),
        ("busy = ;", "syntax error"),
        ("/* busy = 5;", "comment is never closed"),
        ('on_stale = "min;', "quote on this line is never closed"),
        ("on_stale = 'min';", "double quotes"),
        ("on_stale = \u201cmin\u201d;", "curly quote"),
        ("\x1b[31mbusy = 5;", "colour code"),
        ('@include "."', "@include is not supported"),
        ("\0", "NUL"),
        pytest.param("a = " + "(" * 4000, "nest more than 16 deep", id="deep"),
        ('plugin = "absent";', "absent.so: cannot open it"),
        ('plugin = "classic.so";', "a bare name takes no .so"),
    ],
)
def test_a_refusal_gives_the_line_and_the_cause(check, keys, message):
    reason = refusal(check(monitor(keys)))
    assert reason.startswith("t.conf:3: ")
    assert message in reason


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "defines no monitor, gate or router"),
        ("# only a comment\n", "defines no monitor, gate or router"),
        ("monitor = { m = {}; };", "did you mean monitors?"),
        (PLAIN[:-3], "t.conf:2: this { is never closed"),
        (PLAIN.encode("utf-16"), "UTF-16"),
        pytest.param(PLAIN + " " * (8 << 20), "larger than 8 MiB", id="huge"),
    ],
)
def test_a_file_with_no_usable_whole_is_refused(check, text, message):
    assert message in refusal(check(text))


def test_it_lists_the_groups_that_it_skipped(check):
    result = check(monitor("theirs = { gain = 2; };") + "some_daemon = { port = 1; };")
    assert result.returncode == 0
    assert "monitors.m.theirs: skipped as another policy's subgroup" in result.stdout
    assert "some_daemon: skipped as another host's group" in result.stdout


def test_a_ceiling_below_the_floor_is_lifted_with_a_warning(check):
    result = check(monitor("min_limit = 500; max_limit = 200;"))
    assert settings(result)["max_limit"] == "500"
    assert "t.conf:3: monitors.m.max_limit: 200 is below min_limit" in result.stderr


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "No such file"),
        (os.mkdir, "it is a directory"),
        (os.mkfifo, "not a regular file"),
    ],
    ids=["missing", "directory", "fifo"],
)
def test_a_path_that_is_no_file_is_refused(tmp_path, make, message):
    make(tmp_path / "t.conf")
    assert message in refusal(tidegate("check", "-c", tmp_path / "t.conf"))


@pytest.mark.parametrize("writable", ["t.conf", "policies", "policies/mine.so"])
def test_what_anyone_could_replace_is_refused(check, tmp_path, writable):
    text = 'plugin = "policies/mine.so";\n' + PLAIN
    (tmp_path / "policies").mkdir()
    (tmp_path / "policies/mine.so").write_bytes(CLASSIC.read_bytes())
    assert check(text).returncode == 0
    (tmp_path / writable).chmod(0o777)
    assert "world-writable" in refusal(check(text))


def test_a_sticky_folder_is_accepted(check, tmp_path):
    tmp_path.chmod(0o1777)
    assert settings(check(PLAIN))["busy"] == "80"


def test_a_digest_pins_the_policy(check):
    digest = hashlib.sha256(CLASSIC.with_name("adaptive.so").read_bytes()).hexdigest()
    assert f"sha256 {digest}" in check(f'plugin_sha256 = "{digest}";\n{PLAIN}').stdout
    assert digest in refusal(check(f'plugin_sha256 = "{"0" * 64}";\n{PLAIN}'))
