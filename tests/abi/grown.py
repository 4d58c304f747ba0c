"""The library as a later minor might be: every size-first struct has a new member."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

from driver import BUILD, ROOT
from headers import Headers, bits, sized_structs
from installed import cached, run

SIZED_STRUCT = re.compile(
    r"^(struct \w+ \{\n(?: */\*.*\n)* *uint32_t size;.*\n(?:.*\n)*?)\};", re.M
)


class Build(NamedTuple):
    prefix: Path  # it has bin/ and lib/
    include: Path


def sizes(include):
    corpus = Headers(include).corpus
    return {name: bits(corpus, struct) for name, struct in sized_structs(corpus).items()}


def grow(include):
    before = sizes(include)
    for header in include.rglob("*.h"):
        header.write_text(SIZED_STRUCT.sub(r"\1    int64_t grown[8];\n};", header.read_text()))
    assert sizes(include) == {name: size + 8 * 64 for name, size in before.items()}


def build_grown(folder):
    """Its command is today's, and so is a host with older headers."""
    for part in ("cmake", "include", "lib", "plugin"):
        shutil.copytree(ROOT / part, folder / part)
    shutil.copy(ROOT / "CMakeLists.txt", folder)
    grow(folder / "include")

    prefix = folder / "build"
    settings = {
        "CMAKE_BUILD_TYPE": "None",
        "CMAKE_C_COMPILER": cached("CMAKE_C_COMPILER"),
        "TIDEGATE_SANITIZE": cached("TIDEGATE_SANITIZE"),
        "TIDEGATE_COMMAND": "OFF",
        "TIDEGATE_DEMO": "OFF",
    }
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    run("cmake", "-G", cached("CMAKE_GENERATOR"), "-S", folder, "-B", prefix, *definitions)
    run("cmake", "--build", prefix, "--parallel", "--target", "tidegate")

    command = prefix / "bin/tidegate"
    command.parent.mkdir(exist_ok=True)
    command.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH={prefix}/lib exec {BUILD}/bin/tidegate "$@"\n')
    command.chmod(0o755)
    assert str(prefix) in run("env", f"LD_LIBRARY_PATH={prefix}/lib", "ldd", BUILD / "bin/tidegate")
    return Build(prefix, folder / "include")
