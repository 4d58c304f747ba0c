"""Files depend on each other in one direction only, and each layer keeps to its side."""

import json
import re
import subprocess
from collections import defaultdict
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest
from driver import BUILD, ROOT

SHIMS = ROOT / "host-shims"
PARTS = [ROOT / "lib", ROOT / "plugin", ROOT / "cli"]
PARTS += sorted(shim for shim in SHIMS.iterdir() if any(shim.rglob("*.c")))


def module(path):
    """x.c and x.h count as one."""
    return str(path.relative_to(ROOT).with_suffix(""))


def included(source, part):
    """The tree's files that `source` includes. A name that is found in no folder of its own part
    is looked for in the others, since a build could add any of them to its search path."""
    for mark, name in re.findall(r'^\s*#\s*include\s*([<"])(.+?)[">]', source.read_text(), re.M):
        own = [folder for folder in source.parents if folder.is_relative_to(part)]
        folders = [*own, SHIMS, ROOT, *PARTS] if mark == '"' else [SHIMS, ROOT, *PARTS]
        if found := next((each / name for each in folders if (each / name).is_file()), None):
            yield found.resolve()


def includes(part):
    """(source, what it includes) for every file of the part."""
    return [(source, each) for source in part.rglob("*.[ch]") for each in included(source, part)]


@cache
def compiled():
    """(source, object) for what the build compiles, but for the tests' own copies."""
    pairs = []
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        output = Path(entry["directory"], re.search(r" -o (\S+)", entry["command"])[1])
        if not output.is_relative_to(BUILD / "tests"):
            pairs.append((Path(entry["file"]).resolve(), output))
    return pairs


def calls(part):
    """(source, the source that defines a symbol which it uses) within the part."""
    sources = {
        str(output): source
        for source, output in compiled()
        if source.is_relative_to(part) and output.exists()
    }
    if not sources:
        return []
    listing = subprocess.check_output(["nm", "-AgP", *sources], text=True)
    definers, uses = defaultdict(list), []
    for output, symbol, kind in re.findall(r"^(.+): (\S+) (\S)", listing, re.M):
        if kind == "U":
            uses.append((sources[output], symbol))
        else:
            definers[symbol].append(sources[output])
    return [(user, definer) for user, symbol in uses for definer in definers[symbol]]


def cycle(edges, name=module):
    """The names along one cycle, each of which needs the next; empty if there is none."""
    needs = defaultdict(set)
    for user, used in edges:
        needs[name(user)] |= {name(used)} - {name(user)}
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


@pytest.mark.parametrize("part", PARTS, ids=lambda part: part.name)
def test_no_files_need_each_other(part):
    by_includes, by_calls = includes(part), calls(part)
    assert by_includes
    assert by_calls or part.is_relative_to(SHIMS), "the part has not been built"
    assert " -> ".join(cycle(by_includes + by_calls)) == ""


def test_no_folders_of_the_library_need_each_other():
    lib = ROOT / "lib"
    edges = includes(lib) + calls(lib)
    assert " -> ".join(cycle(edges, lambda path: path.relative_to(ROOT).parts[1])) == ""


def test_a_cycle_through_a_header_and_its_source_is_found():
    edges = [(ROOT / "a.c", ROOT / "a.h"), (ROOT / "a.h", ROOT / "b.h")]
    assert cycle(edges) == []
    assert set(cycle([*edges, (ROOT / "b.c", ROOT / "a.c")])) == {"a", "b"}


@pytest.mark.parametrize(("part", "other"), [("cli", "host-shims"), ("plugin", "lib")])
def test_a_part_takes_no_source_from_the_other_side(part, other):
    built = [source for source, output in compiled() if output.is_relative_to(BUILD / part)]
    taken = built + [each for _, each in includes(ROOT / part)]
    assert built
    assert [path for path in taken if path.is_relative_to(ROOT / other)] == []
