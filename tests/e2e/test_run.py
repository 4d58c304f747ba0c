"""`tidegate run` holds a whole job, and otherwise stays out of its way."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from daemon import eventually, is_running
from driver import PATIENCE, tidegate
from installed import cached, run
from jobs import IS_ROOT, NOBODY, PYTHON, SLOW, cgroup_of, is_held, stat, ticking

once = pytest.mark.parametrize("jobs", ["signals"], indirect=True)
two_other_users = pytest.mark.skipif(not IS_ROOT, reason="it needs root to be two other users")

OTHER_USER = """
#define _GNU_SOURCE
#include <fcntl.h>
#include <unistd.h>
int main(void)
{
    if (setresuid(geteuid(), geteuid(), geteuid()) || creat("began", 0644) < 0)
        return 1;
    while (access("end", F_OK))
        usleep(10000);
    return 7;
}
"""


def test_streams_and_the_exit_code_pass_through(jobs):
    words = [*jobs.words(*SLOW), "sh", "-c", 'cat; echo "$0" >&2; exit 42', "--busy"]
    assert jobs.finish(words, "text\n") == (42, "text\n", "--busy\n")
    assert not jobs.processes()
    assert not jobs.cgroups_of(jobs.started[0])


@once
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV, signal.SIGINT, signal.SIGPIPE])
def test_death_by_a_signal_passes_through(jobs, number):
    words = [*jobs.words(), "sh", "-c", f"ulimit -c 0; kill -{number:d} $$"]
    assert jobs.finish(["env", "--default-signal", *words]) == (-number, "", "")


@once
@pytest.mark.parametrize(
    ("command", "code", "cause"),
    [
        ("no-such-command", 127, "command not found"),
        ("./absent", 127, "No such file or directory"),
        ("/etc/passwd", 126, "Permission denied"),
    ],
)
def test_a_command_that_cannot_run_is_named(jobs, command, code, cause):
    expected = (code, "", f"tidegate: cannot run {command}: {cause}\n")
    assert jobs.finish([*jobs.words(), command]) == expected


@once
def test_a_mistake_starts_no_job(jobs):
    for words, cause in [
        ([*jobs.words("--hold", "rope"), "touch", "ran"], "--hold is cgroup or signals"),
        ([*jobs.words()[:-1], "touch", "ran"], "put -- before"),
        (jobs.words(), "COMMAND"),
    ]:
        code, _, said = jobs.finish(words)
        assert (code, cause in said) == (2, True), said
    jobs.site.answer = lambda: (500, "")
    code, _, said = jobs.finish([*jobs.words(), "touch", "ran"])
    assert code != 0
    assert "500" in said
    assert not (jobs.folder / "ran").exists()
    assert not jobs.processes()


def test_the_help_warns_of_locks():
    assert "A stopped job keeps its locks" in tidegate("run", "--help").stdout


@once
@pytest.mark.parametrize(
    "look",
    [
        ["grep", "-E", "^(Sig(Blk|Ign)|Umask)", "/proc/self/status"],
        ["ls", "/proc/self/fd"],
        ["cat", "/proc/self/limits"],
        ["env"],
    ],
    ids=["signals", "descriptors", "limits", "environment"],
)
def test_the_job_inherits_what_it_would_without_tidegate(jobs, look):
    odd = ["sh", "-c", 'exec "$@" <&- 7</dev/null', "-"]
    odd += ["env", "--ignore-signal=CHLD,HUP,PIPE", "--block-signal=USR1,TERM"]
    expected = jobs.finish([*odd, *look])
    assert expected[0] == 0
    assert jobs.finish([*odd, *jobs.words(), *look]) == expected


@once
def test_the_jobs_peers_see_it_close_a_descriptor(jobs):
    reader, writer = os.pipe()
    words = [*jobs.words(), "bash", "-c", f"exec >&- {writer}>&-; sleep 100"]
    process = jobs.popen(words, stdout=subprocess.PIPE, pass_fds=[writer])
    os.close(writer)
    with os.fdopen(reader) as extra:
        assert (process.stdout.read(), extra.read(), process.poll()) == ("", "", None)


@once
def test_signals_are_passed_on_once(jobs):
    names = ["USR1", "USR2", "HUP", "INT", "QUIT", "ALRM", "WINCH", "TERM"]
    program = f"""
import os, signal
wanted = {{signal.Signals["SIG" + name] for name in {names}}}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while (got := signal.sigwait(wanted)) != signal.SIGTERM:
    print(got.name, flush=True)
os._exit(9)
"""
    process = jobs.popen([*jobs.words(*SLOW), PYTHON, "-c", program], stdout=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    for name in names:
        os.killpg(process.pid, signal.Signals[f"SIG{name}"])
        assert process.stdout.readline() == ("" if name == "TERM" else f"SIG{name}\n")
    assert process.wait(PATIENCE) == 9


@once
def test_no_signal_of_a_burst_is_lost(jobs):
    program = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGRTMIN})
print(os.getppid(), flush=True)
for _ in range(1000):
    signal.sigwait({signal.SIGRTMIN})
"""
    process = jobs.popen([*jobs.words(*SLOW), PYTHON, "-c", program], stdout=subprocess.PIPE)
    watchdog = int(process.stdout.readline())
    os.kill(process.pid, signal.SIGSTOP)
    eventually(lambda: stat(process.pid)[0] == "T")
    for _ in range(1000):
        os.kill(process.pid, signal.SIGRTMIN)
    # It falls behind, as it would on a busy machine.
    os.kill(watchdog, signal.SIGSTOP)
    os.kill(process.pid, signal.SIGCONT)
    assert process.wait(PATIENCE) == 0


def test_a_held_job_can_act_on_sigterm(jobs):
    process = jobs.start("trap 'exit 9' TERM; echo $$ >pid; sleep 100 & wait")
    job = jobs.pid()
    jobs.pause()
    eventually(lambda: is_held(job))
    process.terminate()
    assert process.wait(PATIENCE) == 9
    jobs.await_nothing_left(process)


@once
def test_a_job_that_ignores_sigterm_is_held_again(jobs):
    process = jobs.start(f"trap '' TERM; {ticking('ticks')}")
    jobs.expect_growing("ticks")
    jobs.pause()
    jobs.expect_still("ticks")
    process.terminate()
    jobs.expect_growing("ticks")
    jobs.expect_still("ticks")


@once
def test_a_job_does_not_start_during_a_stop(jobs):
    jobs.pause()
    process = jobs.start("touch ran")
    eventually(lambda: len(jobs.site.authorizations) > 3)
    assert not (jobs.folder / "ran").exists()
    jobs.resume()
    assert process.wait(PATIENCE) == 0
    assert (jobs.folder / "ran").exists()


@once
def test_a_job_at_its_ceiling_is_never_stopped(jobs):
    words = [*jobs.words(), "bash", "-c", "trap 'echo continued' CONT; sleep 1.5"]
    assert jobs.finish(words) == (0, "", "")
    words = [*jobs.words(*SLOW), "bash", "-c", "trap 'echo continued' CONT; sleep 0.3"]
    assert "continued" in jobs.finish(words)[1]


def test_every_descendant_is_held(jobs):
    (jobs.folder / "chain").write_text("echo >>chained; [ -e end ] || { sh chain & }")
    process = jobs.start(
        f"""echo $$ >pid
        {ticking("child")} &
        setsid sh -c '{ticking("session")}' &
        (setsid sh -c '{ticking("orphan")}' &)
        cp /bin/sh './a) T 1 (b'; './a) T 1 (b' -c '{ticking("named")}' &
        sh chain; wait"""
    )
    names = ("child", "session", "orphan", "named", "chained")
    for _ in range(2):
        jobs.resume()
        jobs.expect_growing(*names)
        jobs.pause()
        jobs.expect_still(*names)
    job = jobs.pid()
    assert is_held(job)
    assert jobs.cgroups_of(process) == ([cgroup_of(job)] if jobs.uses_cgroup else [])
    assert (stat(job)[0] == "T") != jobs.uses_cgroup
    (jobs.folder / "end").touch()
    process.terminate()
    assert process.wait(PATIENCE) == -signal.SIGTERM
    jobs.await_nothing_left(process)


def test_what_outlives_the_command_is_paced_to_its_end(jobs):
    process = jobs.start("(until [ -e end ]; do echo >>ticks; sleep 0.01; done &); exit 3")
    assert "sh has ended; pacing the processes that it left" in process.stderr.readline()
    jobs.pause()
    jobs.expect_still("ticks")
    (jobs.folder / "end").touch()
    jobs.resume()
    assert process.wait(PATIENCE) == 3


@once
def test_a_process_that_someone_else_stopped_stays_stopped(jobs):
    jobs.start(f"sh -c 'echo $$ >pid; kill -STOP $$; touch ran' & {ticking('ticks')}")
    stopped = jobs.pid()
    eventually(lambda: is_held(stopped))
    jobs.pause()
    jobs.expect_still("ticks")
    jobs.resume()
    jobs.expect_growing("ticks", "ticks")
    assert is_held(stopped)
    os.kill(stopped, signal.SIGCONT)
    eventually((jobs.folder / "ran").exists)


@once
def test_a_job_that_someone_else_continues_is_held_again(jobs):
    jobs.start(f"echo $$ >pid; {ticking('ticks')}")
    job = jobs.pid()
    jobs.pause()
    jobs.expect_still("ticks")
    os.killpg(job, signal.SIGCONT)
    eventually(lambda: is_held(job))


@once
@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGTSTP])
def test_the_job_is_held_while_tidegate_is_stopped(jobs, number):
    # The kernel ignores SIGTSTP in a process group that has no parent in its session.
    words = [*jobs.words(), "sh", "-c", ticking("ticks")]
    jobs.popen(["bash", "-c", 'set -m; "$@" & echo $! >pid; exec sleep 100', "-", *words])
    jobs.expect_growing("ticks")
    os.kill(jobs.pid(), number)
    jobs.expect_still("ticks")
    os.kill(jobs.pid(), signal.SIGCONT)
    jobs.expect_growing("ticks")


@pytest.mark.parametrize("jobs", ["cgroup"], indirect=True)
def test_a_process_that_leaves_the_cgroup_is_still_held(jobs):
    jobs.start(f"echo $$ >{jobs.cgroup}/cgroup.procs; echo $$ >pid; {ticking('ticks')}")
    job = jobs.pid()
    jobs.pause()
    eventually(lambda: stat(job)[0] == "T")
    jobs.expect_still("ticks")
    jobs.resume()
    jobs.expect_growing("ticks")


@pytest.mark.parametrize("jobs", ["cgroup"], indirect=True)
def test_the_job_keeps_its_limits_and_returns_to_its_cgroup(jobs):
    def version_1(pid):
        lines = Path(f"/proc/{pid}/cgroup").read_text().splitlines()
        return [line for line in lines if not line.startswith("0::")]

    process = jobs.start("trap '' TERM; echo $$ >pid; exec sleep 100")
    job = jobs.pid()
    assert version_1(job) == version_1("self")
    assert cgroup_of(job).parent == jobs.cgroup
    assert (cgroup_of(job) / "cgroup.controllers").read_text().strip() == ""
    inner = cgroup_of(job) / "its-own"
    inner.mkdir()
    (inner / "cgroup.procs").write_text(str(job))
    process.kill()
    eventually(lambda: not jobs.cgroups_of(process))
    assert (is_running(job), cgroup_of(job)) == (True, jobs.cgroup)


@pytest.fixture
def setuid_program(jobs):
    """It makes the file `began`, and runs as another user until there is a file `end`."""
    program = jobs.folder / "other"
    run(cached("CMAKE_C_COMPILER"), "-xc", "-", "-o", program, input=OTHER_USER)
    os.chown(program, NOBODY - 1, NOBODY)
    program.chmod(0o4750)


@two_other_users
@pytest.mark.parametrize("jobs", ["nobody", "delegated"], indirect=True)
@pytest.mark.parametrize("command", ["./other", "other"])
def test_a_setuid_command_starts_only_in_a_cgroup(jobs, setuid_program, command):
    jobs.environment["PATH"] += f":{jobs.folder}"
    (jobs.folder / "end").touch()
    code, _, said = jobs.finish([*jobs.words(), command])
    outcome = (code, (jobs.folder / "began").exists(), "it is setuid" in said)
    assert outcome == ((7, True, False) if jobs.uses_cgroup else (1, False, True)), said


@two_other_users
@pytest.mark.parametrize("jobs", ["nobody"], indirect=True)
@pytest.mark.parametrize("options", [(), SLOW])
def test_a_process_that_cannot_be_held_ends_the_job(jobs, setuid_program, options):
    process = jobs.start("trap 'touch ended; exit' TERM; ./other & wait", *options)
    assert process.wait(PATIENCE) == 1
    assert "(other) belongs to another user" in process.stderr.readline()
    eventually((jobs.folder / "ended").exists)
    (jobs.folder / "end").touch()


@two_other_users
@pytest.mark.parametrize("jobs", ["nobody"], indirect=True)
def test_a_brief_process_of_another_user_is_let_pass(jobs, setuid_program):
    script = "(sleep 0.1; touch end) & ./other; exit $?"
    assert jobs.finish([*jobs.words("--max", "80"), "sh", "-c", script]) == (7, "", "")


@two_other_users
@pytest.mark.parametrize("jobs", ["delegated"], indirect=True)
def test_another_users_process_is_frozen(jobs, setuid_program):
    process = jobs.start("./other & echo $! >pid; wait $!")
    eventually((jobs.folder / "began").exists)
    jobs.pause()
    eventually(lambda: is_held(jobs.pid()))
    (jobs.folder / "end").touch()
    jobs.resume()
    assert (process.wait(PATIENCE), process.stderr.read()) == (7, "")


@pytest.mark.skipif(not IS_ROOT, reason="it needs root to be a user who has no cgroup")
@pytest.mark.parametrize("jobs", ["nobody"], indirect=True)
def test_a_cgroup_that_is_demanded_is_not_done_without(jobs):
    code, _, said = jobs.finish([*jobs.words("--hold", "cgroup"), "touch", "ran"])
    assert (code, "cgroup" in said, (jobs.folder / "ran").exists()) == (1, True, False)


@once
def test_what_a_command_source_leaves_behind_is_reaped_and_not_held(jobs):
    source = ["--command", "(sleep 0.05 & echo $! >>left); echo 1", "--interval", "50ms"]
    words = [*jobs.start_words, *source, "--busy", "100", *SLOW, "--", "sleep", "100"]
    process = jobs.popen(words, stderr=subprocess.PIPE)
    eventually(lambda: len(jobs.read("left").split()) > 5)
    left = jobs.read("left").split()[:5]
    eventually(lambda: not any(Path("/proc", pid).exists() for pid in left))
    process.terminate()
    assert (process.wait(PATIENCE), process.stderr.read()) == (-signal.SIGTERM, "")
