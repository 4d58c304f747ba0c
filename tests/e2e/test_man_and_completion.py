"""The installed man pages and bash completion agree with the command's own help."""

import re

import pytest
from driver import tidegate
from installed import cached, run

COMPLETE = """
source "$1"; shift
compopt() { echo FILES; }
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
"$(complete -p tidegate | cut -d' ' -f3)" "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
printf '%s\\n' "${COMPREPLY[@]}"
"""


def commands():
    listing = tidegate("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def options(command):
    """Each as the help spells it, such as `-c, --config`."""
    lines = tidegate(command, "--help").stdout.split("Options:\n")[1].splitlines()
    return {re.match(r" *((-\w, )?--\S+)", line)[1] for line in lines}


def page(prefix, name):
    return (prefix / f"share/man/man{name[-1]}" / name).read_text().replace("\\-", "-")


def test_the_man_page_has_every_command_and_option_and_no_other(prefix):
    text = page(prefix, "tidegate.1")
    assert f'"tidegate {cached("CMAKE_PROJECT_VERSION")}"' in text
    sections = {part.split()[0]: part for part in re.split(r"^\.S[HS] ", text, flags=re.M)}
    assert re.findall(r"^\.SS (\S+)", text, re.M) == commands()
    for command in commands():
        groups = re.findall(r"\[(\w+-OPTIONS)\]", sections[command])
        described = "".join(sections[name] for name in [command, *groups])
        listed = re.findall(r'^\.TP\n\.B\w? "?((?:-\w, )?--[\w-]+)', described, re.M)
        assert {*listed, "-h, --help"} == options(command), command


def test_the_files_man_page_shows_a_file_that_is_accepted(prefix, tmp_path):
    example = re.search(r"^\.EX\n(.*?)^\.EE", page(prefix, "tidegate.conf.5"), re.M | re.S)[1]
    (tmp_path / "example.conf").write_text(example)
    checked = tidegate("check", "-c", tmp_path / "example.conf")
    assert (checked.returncode, checked.stderr) == (0, "")


@pytest.fixture
def complete(prefix):
    """What Tab offers for the last of these words. FILES stands for bash's own file names."""
    script = prefix / "share/bash-completion/completions/tidegate"
    start = ["bash", "-c", COMPLETE, "-", script, prefix / "bin/tidegate"]
    return lambda *words: set(run(*start, *words).split())


def test_completion_offers_every_command_and_option(complete):
    assert complete("") == {*commands(), "--help", "--version"}
    for command in commands():
        assert complete(command, "-") == {each.split()[-1] for each in options(command)}, command


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["re"], "reference reload replay resume"),
        (["pause", "job", "--f"], "--for"),
        (["pause", "--for", ""], ""),
        (["check", "-c", ""], "FILES"),
        (["status", "--socket", "=", "/r"], "FILES"),
        (["status", "--json", "--so"], "--socket"),
        (["replay", "--decimal", ""], "point comma"),
        (["replay", ""], "FILES"),
        (["ops", "-c", "file", ""], "list show cancel"),
        (["ops", "show", ""], ""),
        (["wait", "gate", "--", "./po"], "FILES"),
        (["absent", "-"], ""),
    ],
)
def test_completion_knows_what_comes_next(complete, words, offered):
    assert complete(*words) == set(offered.split())
