"""The check fails on each kind of break, and passes each kind of growth."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from headers import RELEASES, Headers, output

RELEASE = RELEASES[0] / "include"
FUNCTIONS = sorted(Headers(RELEASE).functions())
NEXT_MINOR = ("base.h", "ABI_MINOR 0", "ABI_MINOR 1")
NEW_FUNCTION = ("host/gate.h", "#endif", "TIDEGATE_API int tidegate_gate_new(void);\n#endif")


def append(header, last, added):
    return header, last, f"{last} {added}"


NEW_FACT = append("policy/monitor.h", "int64_t applied;", "int64_t added;")
REORDERED = ("cutover.h", "ready;\n    uint32_t lagging;", "lagging;\n    uint32_t ready;")


@pytest.fixture
def compare(tmp_path):
    """Runs the check on edited headers, and on a library with those functions in each version."""

    def run(*edits, versions=None, soname="libtidegate.so.1"):
        include = shutil.copytree(RELEASE, tmp_path / "include")
        for header, old, new in edits:
            path = include / "tidegate" / header
            assert path.read_text().count(old) == 1, old
            path.write_text(path.read_text().replace(old, new))
        versions = versions or {"1.0": FUNCTIONS}
        nodes = [f"TIDEGATE_{key} {{ {'; '.join(names)}; }};" for key, names in versions.items()]
        (tmp_path / "map").write_text("\n".join(nodes))
        source = "".join(f"void {name}(void) {{}}" for names in versions.values() for name in names)
        link = f"-Wl,--version-script=map,-soname={soname}"
        output("cc", "-shared", link, "-o", "library", "-xc", "-", input=source, cwd=tmp_path)
        command = [sys.executable, Path(__file__).with_name("compare.py"), include, "library"]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, cwd=tmp_path, check=False)
        return done.returncode, done.stdout

    return run


def test_a_new_minor_may_append_and_add(compare):
    assert compare(
        NEXT_MINOR,
        NEW_FACT,
        NEW_FUNCTION,
        append("policy/monitor.h", "char padding[7];", "int (*reset)(void *);"),
        append("monitor.h", "*signals;", "struct tidegate_reading cost;"),
        append("base.h", "TIDEGATE_HOST_FAILED,", "TIDEGATE_ADDED,"),
        versions={"1.0": FUNCTIONS, "1.1": ["tidegate_gate_new"]},
    ) == (0, "ABI 1.1 keeps 1.0\n")


BREAKS = {
    "reordered members": ([REORDERED], "'uint32_t ready' offset changed"),
    "reordered and appended": (
        [REORDERED, append("cutover.h", "int64_t ready_in;", "int64_t added;")],
        "'uint32_t ready' offset changed",
    ),
    "a change inside a struct that grew": (
        [NEW_FACT, ("policy/monitor.h", "double busy;", "int64_t busy;")],
        "double busy",
    ),
    "an enum value": ([("cutover.h", "TIDEGATE_MS = 1", "TIDEGATE_MS = 2")], "TIDEGATE_MS"),
    "a closed enum": (
        [append("host/router.h", "TIDEGATE_QUEUE,", "TIDEGATE_MIRROR,")],
        "TIDEGATE_MIRROR",
    ),
    "a hook's signature": (
        [("policy/router.h", "struct tidegate_choice *);", "struct tidegate_choice *, int);")],
        "tidegate_router_calls",
    ),
    "a function's signature": (
        [("host/meters.h", "int64_t microseconds", "double microseconds")],
        "tidegate_latencies_add",
    ),
    "a member in a hole": (
        [append("policy/cutover.h", "bool approved;", "bool added;")],
        "'bool added'",
    ),
    "a struct that comes in arrays": (
        [append("maintenance.h", "int64_t bytes;", "int64_t rows;")],
        "'int64_t rows'",
    ),
    "tail padding": (
        [append("policy/monitor.h", "int64_t applied;", "bool added;")],
        "tidegate_tick ends in padding",
    ),
    "padding among additions": (
        [append("policy/monitor.h", "int64_t applied;", "bool first; int64_t second;")],
        "tidegate_tick has padding among",
    ),
    "a limit": ([("cutover.h", "REPLICAS_MAX 256", "REPLICAS_MAX 512")], "was 256, and is 512"),
    "a hook's id": ([("policy/router.h", "router/1", "router/2")], "TIDEGATE_ROUTER_HOOK was"),
}


def expect_break(outcome, reason):
    code, report = outcome
    assert code == 1
    assert "breaks 1.0" in report
    assert reason in report


@pytest.mark.parametrize(("edits", "reason"), BREAKS.values(), ids=BREAKS)
def test_a_break_in_the_headers_fails(compare, edits, reason):
    expect_break(compare(NEXT_MINOR, *edits), reason)


def test_growth_needs_a_new_minor(compare):
    expect_break(compare(NEW_FACT), "raise TIDEGATE_ABI_MINOR")


@pytest.mark.parametrize(
    ("library", "reason"),
    [
        ({"versions": {"1.0": FUNCTIONS[1:]}}, f"{FUNCTIONS[0]} is not exported"),
        ({"versions": {"1.1": FUNCTIONS}}, f'{FUNCTIONS[0]} has the version "TIDEGATE_1.1"'),
        ({"versions": {"1.0": [*FUNCTIONS, "tidegate_gate_new"]}}, "tidegate_gate_new has the"),
        ({"versions": {"1.0": [*FUNCTIONS, "helper"]}}, "helper is exported, and no header"),
        ({"soname": "libtidegate.so.2"}, "the soname is not libtidegate.so.1"),
    ],
    ids=["removed", "moved", "added to a released version", "leaked", "soname"],
)
def test_a_break_in_the_symbols_fails(compare, library, reason):
    expect_break(compare(NEXT_MINOR, NEW_FUNCTION, **library), reason)
