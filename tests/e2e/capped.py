"""Runs tidegate with its memory and processor time capped, and gives what it objects to.

Each of these returns "" if all was accepted. A process that a cap ends fails the test.
"""

import json
import os
import resource
import subprocess
from pathlib import Path

from driver import TIDEGATE

MEMORY_BYTES = 1 << 30
PROCESSOR_SECONDS = 20
PATIENCE = 10 * PROCESSOR_SECONDS
# Each of glibc's arenas takes address space, and their number follows the machine's cores.
CAPPED = {
    "env": {**os.environ, "MALLOC_ARENA_MAX": "2"},
    "preexec_fn": lambda: (
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES)),
        resource.setrlimit(resource.RLIMIT_CPU, (PROCESSOR_SECONDS, PROCESSOR_SECONDS)),
    ),
}


def run(*arguments, **options):
    command = [TIDEGATE, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, check=False, timeout=PATIENCE, **CAPPED, **options
    )
    assert done.returncode >= 0, f"signal {-done.returncode} ended it"
    return done


def command(*arguments, **options):
    done = run(*arguments, **options)
    return f"exit {done.returncode}: {done.stderr}" if done.returncode else ""


def saved(name, text, size=0):
    """Writes a file in the working directory. NULs, which take no disk, pad it to `size`."""
    Path(name).write_text(text)
    if size > len(text):
        os.truncate(name, size)
    return name


def check(config):
    return command("check", "-c", saved("a.conf", config))


def answers_to_file(config, requests):
    with open(requests) as lines:
        done = run("pipe", "-c", saved("a.conf", config), stdin=lines)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def answers(config, *requests):
    """A request is a line, or an object."""
    lines = (each if isinstance(each, str) else json.dumps(each) for each in requests)
    return answers_to_file(config, saved("requests", "\n".join(lines)))


def objection(answer):
    if "error" in answer:
        return "{code}: {message}".format(**answer["error"])
    return answer["reason"] if answer.get("verdict") == "reject" else ""


def ask(config, *requests):
    return next(filter(None, map(objection, answers(config, *requests))), "")
