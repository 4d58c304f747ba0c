"""However `tidegate run` ends, its job is continued and sent SIGTERM."""

import os
import random
import signal
import time
from pathlib import Path

import pytest
from daemon import eventually, is_running
from driver import PATIENCE
from jobs import SLOW, is_held, stat

# Only a job that is both continued and sent SIGTERM writes its file.
# The child gives the id, since until it runs it has its parent's trap and would lose the signal.
NOTE_SIGTERM = 'trap "echo term >$0; exit" TERM; (echo $$ >$0.pid; exec sleep 100) & wait'
JOB = f"""
sh -c '{NOTE_SIGTERM}' child &
(setsid sh -c '{NOTE_SIGTERM}' orphan &)
exec sh -c '{NOTE_SIGTERM}' command
"""
NAMES = ("command", "child", "orphan")


def start(jobs, *options):
    """Returns tidegate's process, and the watchdog's id."""
    for path in jobs.folder.iterdir():
        path.unlink()
    process = jobs.start(JOB, *options)
    command, *_ = [jobs.pid(f"{name}.pid") for name in NAMES]
    return process, int(stat(command)[1])


def hold(jobs):
    jobs.pause()
    eventually(lambda: all(is_held(jobs.pid(f"{name}.pid")) for name in NAMES))


def kill(victim, process, watchdog):
    if victim == "group":
        os.killpg(process.pid, signal.SIGKILL)
    else:
        os.kill(watchdog if victim == "watchdog" else process.pid, signal.SIGKILL)


def expect_terminated(jobs, process):
    jobs.await_nothing_left(process)
    assert [jobs.read(name) for name in NAMES] == ["term\n"] * len(NAMES)


@pytest.mark.parametrize("victim", ["tidegate", "group", "watchdog"])
def test_a_kill_while_the_job_is_held(jobs, victim):
    process, watchdog = start(jobs)
    hold(jobs)
    kill(victim, process, watchdog)
    expect_terminated(jobs, process)
    if victim == "watchdog":
        assert process.wait(PATIENCE) == 1
        assert "the watchdog was killed, so sh was continued" in process.stderr.read()


def test_kills_at_seeded_moments(jobs):
    chance = random.Random(18)
    for _ in range(int(os.environ.get("TIDEGATE_KILLS", "8"))):
        share = str(chance.choice([20, 50, 90]))
        process, watchdog = start(jobs, "--min", share, "--max", share)
        time.sleep(chance.uniform(0, 0.05))
        kill(chance.choice(["tidegate", "group", "watchdog"]), process, watchdog)
        expect_terminated(jobs, process)


def test_kills_at_seeded_moments_of_the_start(jobs):
    chance = random.Random(19)
    for _ in range(int(os.environ.get("TIDEGATE_KILLS", "15"))):
        process = jobs.popen([*jobs.words(*SLOW), "sleep", "100"])
        time.sleep(chance.uniform(0, 0.08))
        kill(chance.choice(["tidegate", "group"]), process, None)
        process.wait()
        jobs.await_nothing_left(process)


def test_killing_tidegate_and_the_watchdog_at_once(jobs):
    process, watchdog = start(jobs)
    hold(jobs)
    # Neither gets to act on the other's death.
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in (process.pid, watchdog):
            os.kill(pid, number)
            eventually(lambda pid=pid: not is_running(pid) or stat(pid)[0] == "T")
    eventually(lambda: jobs.read("command") == jobs.read("child") == "term\n")
    orphan = jobs.pid("orphan.pid")
    eventually(lambda: not is_held(orphan))
    eventually(lambda: not jobs.cgroups_of(process))
    os.killpg(orphan, signal.SIGTERM)
    expect_terminated(jobs, process)


@pytest.mark.parametrize("jobs", ["signals"], indirect=True)
def test_the_watchdog_has_its_own_session_and_name_and_goes_on_if_stopped(jobs):
    _, watchdog = start(jobs)
    assert os.getsid(watchdog) == watchdog
    for name in ("comm", "cmdline"):
        assert Path(f"/proc/{watchdog}/{name}").read_text().strip("\0\n") == "tg-watchdog"
    os.kill(watchdog, signal.SIGSTOP)
    hold(jobs)


@pytest.mark.parametrize("jobs", ["signals"], indirect=True)
def test_a_child_that_tidegate_was_born_with_is_spared(jobs):
    words = [*jobs.words(), "sh", "-c", NOTE_SIGTERM, "command"]
    process = jobs.popen(["sh", "-c", 'sleep 100 & echo $! >pid; exec "$@"', "-", *words])
    os.kill(int(stat(jobs.pid("command.pid"))[1]), signal.SIGKILL)
    assert process.wait(PATIENCE) == 1
    eventually(lambda: jobs.read("command"))
    assert is_running(jobs.pid())
    os.kill(jobs.pid(), signal.SIGKILL)
