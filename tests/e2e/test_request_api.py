"""<tidegate/host/requests.h> from an installed prefix, also beside a host's own JSON library."""

import json
import os
import re

import pytest
from driver import ROOT
from installed import cc, pkg_config, run

CONFIG = """plugin = "classic";
monitors = { m = { enabled = true; limit = 1000; max_limit = 9000; healthy = 10; }; };"""
TICKS = [
    '200 {"limit":1500,"action":"up","smoothed":2.5}',
    " {3 limit=1500 action=<up> smoothed=2.50 }",
    '200 {"limit":2000,"action":"up","smoothed":2.5}',
    " {3 limit=2000 action=<up> smoothed=2.50 }",
]


@pytest.fixture
def play(prefix, tmp_path):
    """play(scene, *flags) builds request_host.c with those flags, and gives the scene's lines."""

    def build_and_run(scene, *flags, **environment):
        (tmp_path / "t.conf").write_text(CONFIG)
        source, host = ROOT / "tests/e2e/request_host.c", tmp_path / "host"
        linking = [*pkg_config(prefix, "--cflags", "--libs"), f"-Wl,-rpath,{prefix / 'lib'}"]
        cc("-Wno-missing-field-initializers", source, "-o", host, *flags, *linking)
        environment = {**os.environ, "LC_ALL": "C", **environment}
        return run(host, tmp_path / "t.conf", scene, env=environment, encoding="utf-8").splitlines()

    return build_and_run


def test_json_and_values_give_the_same_answers(play):
    assert play("tick") == TICKS


def test_hooks_add_any_value_and_cannot_unbalance_the_answer(play):
    text, visit, _, absent, *told, resumed, limit = play("hooks")
    status = json.loads(text.removeprefix("200 "))
    items = [-(2**63), 4, None, None, 1.5, True, {}]
    assert status["host"] == {"name": '"é"', "items": items}
    assert status["monitors"]["m"]["seen"] == "m"
    assert visit == f' {{2 name=<"é"> items=[7 {-(2**63)} 4.00 null null 1.50 yes {{0 }} ] }}'
    assert absent == "not_found"
    assert told == ['"é" told of m'] * 2
    assert int(limit) == json.loads(resumed.removeprefix("200 "))["limit"]


def test_a_refusal_names_its_cause_in_both_forms(play):
    expected = [
        (409, "conflict", "ask the leader"),
        (400, "bad_request", "now is not accepted here: this host keeps the time itself"),
        (400, "bad_request", "a string holds a NUL or is not UTF-8"),
        (400, "bad_request", "name is given twice, at byte 18"),
        (400, "bad_request", "the host wrote a number that is not in JSON's notation"),
        (500, "host_failed", "the host wrote a member of an object with no key"),
        (500, "unauthorized", "who?"),
    ]
    assert play("refusals") == [
        line
        for status, code, message in expected
        for line in (
            f'{status} {{"error":{{"code":"{code}","message":"{message}"}}}}',
            f" {{2 code=<{code}> message=<{message}> }}",
        )
    ]


def test_a_visitor_may_be_partial_or_jump_out_but_needs_its_size(play):
    text, *rest, misspelt = play("visitors")
    assert text.startswith('200 {"generation":2,')
    assert rest == [" 2", "bad_request", "bad_request"]
    assert misspelt.endswith("the nearest known one is tick")


def test_a_decimal_comma_changes_only_what_the_host_prints(play, tmp_path):
    run("localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de")
    lines = play("tick", LOCPATH=str(tmp_path), LC_ALL="de")
    assert lines == [line.replace("2.50", "2,50") for line in TICKS]


def test_no_name_of_a_json_library_is_imported_or_exported(prefix):
    library = prefix / "lib/libtidegate.so"
    names = re.findall(r"(\w+)(?:@\S+)?$", run("nm", "-D", library), re.M)
    assert "tidegate_dispatch_json" in names
    assert [name for name in names if re.match("json|jansson|hashtable_|strbuffer_", name)] == []
    assert not re.search("NEEDED.*(json|jansson)", run("readelf", "-d", library))


def test_a_host_may_export_every_name_that_jansson_has(play, tmp_path):
    """PostgreSQL does so with json_object."""
    archive = cc("-print-file-name=libjansson.a").strip()
    names = re.findall(r" [A-Z] (\w+)$", run("nm", "--defined-only", archive), re.M)
    assert {"json_object", "json_object_get", "json_loadb"} <= set(names)
    traps = "".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in set(names))
    (tmp_path / "traps.c").write_text(traps)
    assert play("tick", tmp_path / "traps.c", "-rdynamic") == TICKS


def test_a_host_may_load_json_c_first(play):
    assert play("tick", "-Wl,--no-as-needed", "-l:libjson-c.so.5") == TICKS


def test_a_hosts_own_jansson_keeps_its_allocator_and_is_not_used(play):
    assert play("beside_jansson", "-DOWN_JANSSON", "-ljansson") == [*TICKS, "0 1 7"]
