"""`tidegate run` under an interactive shell, on a pseudo-terminal."""

import fcntl
import os
import select
import shlex
import signal
import struct
import termios
import time

import pytest
from daemon import eventually, is_running
from driver import PATIENCE
from jobs import IS_ROOT, PYTHON, SLOW, is_held, stat, ticking

CTRL_C, CTRL_Z = "\x03", "\x1a"
BASH = "bash --norc --noprofile --noediting +o history -i"

pytestmark = pytest.mark.parametrize(
    "jobs", ["cgroup", "nobody" if IS_ROOT else "signals"], indirect=True
)


class Terminal:
    """Its shell has $fast and $slow, each a `tidegate run ... --`."""

    def __init__(self, jobs):
        self.master, slave = os.openpty()
        self.unread = self.shown = ""
        jobs.environment |= {
            "fast": " ".join(jobs.words("--quiet")),
            "slow": " ".join(jobs.words("--quiet", *SLOW)),
        }
        words = ["env", "--default-signal", "PS1=outer> ", "setsid", "--ctty", *BASH.split()]
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
        jobs.popen(words, start_new_session=False, **streams)
        os.close(slave)
        self.expect("outer> ")

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, text):
        deadline = time.monotonic() + PATIENCE
        while text not in self.unread:
            patience = max(deadline - time.monotonic(), 0)
            assert select.select([self.master], [], [], patience)[0], (text, self.shown)
            fresh = os.read(self.master, 4096).decode()
            self.unread += fresh
            self.shown += fresh
        self.unread = self.unread.partition(text)[2]

    def expect_code(self, code):
        self.expect("outer> ")
        self.type("echo code=$?.\n")
        self.expect(f"code={code}.")
        self.expect("outer> ")

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
        self.master = None


@pytest.fixture
def terminal(jobs):
    opened = Terminal(jobs)
    yield opened
    opened.hang_up()


def test_the_job_and_the_rest_of_its_pipeline_read_the_terminal(jobs, terminal):
    reader = "(read -r a; read -r b </dev/tty; echo got-$a-$b)"
    terminal.type(f"$slow sh -c 'echo $$ >pid; read -r a; echo $a; exec sleep 0.3' | {reader}\n")
    jobs.pid()
    terminal.type("one\ntwo\n")
    terminal.expect("got-one-two")
    terminal.expect_code(0)


def test_ctrl_c_ends_a_held_job_and_the_shells_loop(jobs, terminal):
    terminal.type("for n in 1 2; do $fast sh -c 'echo $$ >>pid; exec sleep 100'; done\n")
    job = jobs.pid()
    jobs.pause()
    eventually(lambda: is_held(job))
    terminal.type(CTRL_C)
    terminal.expect_code(130)
    assert (jobs.pid(), is_running(job)) == (job, False)


def test_ctrl_c_reaches_a_command_that_makes_its_own_group(jobs, terminal):
    terminal.type("$slow timeout 100 sh -c 'echo $$ >pid; exec sleep 100'\n")
    jobs.pid()
    terminal.type(CTRL_C)
    terminal.expect_code(130)


def test_ctrl_c_and_a_new_window_size_arrive_once(jobs, terminal):
    program = """
import os, signal
wanted = {signal.SIGINT, signal.SIGWINCH}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready")
for _ in wanted:
    print("got", signal.sigwait(wanted).name, os.get_terminal_size().columns)
os.system("sleep 0.2")
os._exit(len(signal.sigpending()))
"""
    (jobs.folder / "job.py").write_text(program)
    terminal.type(f"$fast {PYTHON} job.py\n")
    terminal.expect("ready")
    fcntl.ioctl(terminal.master, termios.TIOCSWINSZ, struct.pack("4H", 30, 123, 0, 0))
    terminal.expect("got SIGWINCH 123")
    terminal.type(CTRL_C)
    terminal.expect("got SIGINT")
    terminal.expect_code(0)


@pytest.mark.parametrize("is_paused", [False, True])
def test_ctrl_z_stops_the_whole_job_until_fg(jobs, terminal, is_paused):
    script = f"setsid sh -c '{ticking('session')}' & ({ticking('ticks')}) & read -r a; kill 0"
    terminal.type(f"$slow sh -c {shlex.quote(script)}\n")
    for _ in range(2):
        jobs.expect_growing("ticks", "session")
        if is_paused:
            jobs.pause()
            jobs.expect_still("ticks")
        terminal.type(CTRL_Z)
        terminal.expect("Stopped")
        terminal.expect_code(128 + signal.SIGTSTP)
        jobs.resume()
        jobs.expect_still("ticks", "session")
        terminal.type("fg\n")
    jobs.expect_growing("ticks", "session")
    terminal.type("end\n")
    terminal.expect_code(128 + signal.SIGTERM)


def test_a_background_job_that_reads_the_terminal_waits_for_fg(terminal):
    terminal.type("set -b; $slow sh -c 'read -r a; echo got-$a' &\n")
    terminal.expect("Stopped")
    terminal.type("fg\nword\n")
    terminal.expect("got-word")
    terminal.expect_code(0)


def test_a_shell_inside_the_job_sees_only_real_stops(jobs, terminal):
    terminal.type(f"PS1='in''ner> ' $slow {BASH}\n")
    terminal.expect("inner> ")
    terminal.type("for n in 1 2 3 4 5; do sleep 0.1 | cat; done; echo done-$?\n")
    terminal.expect("done-0")
    assert "Stopped" not in terminal.shown
    terminal.type("sh -c 'echo $$ >pid; exec sleep 100'\n")
    job = jobs.pid()
    jobs.pause()
    eventually(lambda: is_held(job))
    time.sleep(0.3)
    terminal.type(CTRL_Z)
    jobs.resume()
    terminal.expect("Stopped")
    terminal.type("kill -9 %1; disown -a; exit 5\n")
    terminal.expect_code(5)


def test_a_hang_up_ends_a_held_job(jobs, terminal):
    terminal.type("exec $fast sh -c 'echo $$ >pid; exec sleep 100'\n")
    job = jobs.pid()
    jobs.pause()
    eventually(lambda: is_held(job))
    terminal.hang_up()
    assert jobs.started[0].wait(PATIENCE) == -signal.SIGHUP
    jobs.await_nothing_left(jobs.started[0])


def test_a_held_job_outlives_the_script_that_put_it_in_the_background(jobs, terminal):
    (jobs.folder / "script").write_text(f"$fast sh -c 'echo $$ >pid; {ticking('ticks')}' & read a")
    terminal.type("sh script\n")
    job = jobs.pid()
    jobs.pause()
    eventually(lambda: is_held(job))
    terminal.type("\n")
    terminal.expect_code(0)
    jobs.resume()
    time.sleep(0.2)
    jobs.expect_growing("ticks")
    os.kill(job, signal.SIGKILL)


def test_killing_the_shells_job_leaves_nothing_held(jobs, terminal):
    terminal.type("$fast sh -c 'setsid sh -c \"echo \\$\\$ >pid; exec sleep 100\" & wait' &\n")
    job = jobs.pid()
    jobs.pause()
    eventually(lambda: is_held(job))
    terminal.type("kill -9 %1\n")
    eventually(lambda: not is_running(job), lambda: stat(job))


def test_killing_tidegate_gives_a_held_job_sigterm_and_no_hang_up(jobs, terminal):
    script = 'trap "echo term >got; exit" TERM; (echo $$ >pid; exec sleep 100) & wait'
    terminal.type(f"$fast sh -c '{script}' & echo $! >tidegate\n")
    job = jobs.pid()
    jobs.pause()
    eventually(lambda: is_held(job))
    os.kill(jobs.pid("tidegate"), signal.SIGKILL)
    eventually(lambda: jobs.processes() == [jobs.started[0].pid])
    assert jobs.read("got") == "term\n"


def test_a_held_job_outlives_a_script_that_is_killed(jobs, terminal):
    (jobs.folder / "script").write_text(f"$fast sh -c 'echo $$ >pid; {ticking('ticks')}'; true")
    terminal.type("sh script\n")
    job = jobs.pid()
    jobs.pause()
    eventually(lambda: is_held(job))
    os.kill(os.getpgid(job), signal.SIGKILL)
    terminal.expect_code(128 + signal.SIGKILL)
    jobs.resume()
    jobs.expect_growing("ticks", "ticks", "ticks")
    os.kill(job, signal.SIGKILL)


def test_a_suspended_job_is_hung_up_when_its_shell_is_killed(jobs, terminal):
    terminal.type("$slow sh -c 'echo $$ >pid; exec sleep 100'\n")
    jobs.pid()
    terminal.type(CTRL_Z)
    terminal.expect("Stopped")
    jobs.started[0].kill()
    eventually(lambda: not jobs.processes())
