"""A pause and its actuators, through a reload that moves them and through the daemon's death."""

import os
import signal

import pytest
from daemon import CLASSIC, HANG, STEPS, eventually, is_running, replace, source, text_of, words

LIMIT = 'file = "limit"; on_pause = "zero";'
FREEZE = 'file = "freeze"; template = "{paused?1:0}";'
CALM = source(words("echo", "0"))


def noting(template):
    return words("sh", "-c", 'printf "[%s]" "$0" >> calls', template)


def job(*actuators, signals=CALM):
    listed = ", ".join(f"{{ {each} }}" for each in actuators)
    return f'interval = "20ms"; {signals} actuators = ({listed});'


def config(**jobs):
    monitors = "".join(f"{name} = {{ enabled = true; {STEPS} }};" for name in jobs)
    served = "".join(f"{name} = {{ {keys} }};" for name, keys in jobs.items())
    return (
        f'{CLASSIC} state_dir = "state"; monitors = {{ {monitors} }};'
        f"serve = {{ monitors = {{ {served} }}; }};"
    )


def paused(daemon, *options):
    assert daemon.command("pause", "m", *options).returncode == 0
    return daemon


def settled(daemon, name="m"):
    daemon.await_ticks(name=name)
    eventually(lambda: not any(each["pending"] for each in daemon.monitor(name)["actuators"]))


def test_a_killed_daemon_takes_its_commands_and_their_children_with_it(serve, tmp_path):
    actuator = words(*HANG, "{limit}") + 'on_pause = "zero"; timeout = "1h";'
    daemon = serve(config(m=job(actuator, signals=source(words(*HANG)))))
    eventually(lambda: text_of(tmp_path / "hung").count("\n") == 2)
    children = text_of(tmp_path / "hung").split()
    daemon.crash()
    eventually(lambda: not any(map(is_running, children)))
    daemon.start()


def test_what_a_finished_command_has_started_outlives_the_daemon(serve, tmp_path):
    starter = words("sh", "-c", "[ -e child ] || { sleep 120 & echo $! > child; }", "{paused?:}")
    daemon = serve(config(m=job(starter)))
    settled(daemon)
    child = int(text_of(tmp_path / "child"))
    try:
        daemon.crash_and_restart()
        assert is_running(child)
    finally:
        os.kill(child, signal.SIGKILL)


@pytest.mark.parametrize(
    "after",
    [config(m=job()), config(n=job()), config(m=job(FREEZE.replace("freeze", "another")))],
    ids=["the actuators", "the monitor", "for another file"],
)
def test_a_reload_that_drops_an_actuator_ends_its_halt(serve, tmp_path, after):
    daemon = paused(serve(config(m=job(FREEZE, LIMIT, noting("{paused?STOP:CONT}")))))
    assert (text_of(tmp_path / "freeze"), text_of(tmp_path / "limit")) == ("1\n", "0\n")
    assert "error" not in daemon.reload(after)
    eventually(lambda: daemon.log().count("had halted its job and has released it") == 3)
    assert (text_of(tmp_path / "freeze"), text_of(tmp_path / "limit")) == ("0\n", "100\n")
    assert text_of(tmp_path / "calls").endswith("[STOP][CONT]")


def test_so_it_does_after_a_stop_and_after_a_failure(serve, tmp_path):
    (tmp_path / "cgroup").mkdir()
    actuator = FREEZE.replace("freeze", "cgroup/freeze")
    stopping = config(m=job(actuator, signals=source(words("echo", "99"))))
    daemon = serve(stopping.replace("enabled = true;", "enabled = true; stop_at = 60;"))
    daemon.await_monitor(action="stop", signal=99)
    settled(daemon)
    (tmp_path / "cgroup").rename(tmp_path / "away")
    daemon.reload(config(m=job()))
    eventually(lambda: "cannot be made" in daemon.log())
    assert text_of(tmp_path / "away/freeze") == "1\n"
    (tmp_path / "away").rename(tmp_path / "cgroup")
    eventually(lambda: text_of(tmp_path / "cgroup/freeze") == "0\n")


def test_an_actuator_that_is_kept_or_halts_nothing_is_not_released(serve, tmp_path):
    kept = noting("{paused?STOP:CONT}")
    daemon = paused(serve(config(m=job(kept, 'file = "limit"; on_pause = "floor";'))))
    replace(tmp_path / "calls", "")
    replace(tmp_path / "limit", "untouched")
    daemon.reload(config(m=job(kept + 'timeout = "1m";')))
    settled(daemon)
    assert (text_of(tmp_path / "calls"), text_of(tmp_path / "limit")) == ("[STOP]", "untouched")
    assert daemon.stop() == 0
    assert text_of(tmp_path / "calls") == "[STOP]"


@pytest.mark.parametrize("name", ["m", "n"], ids=["edited", "and renamed"])
def test_a_command_that_is_edited_in_a_pause_releases_nothing_before_the_resume(
    serve, tmp_path, name
):
    daemon = paused(serve(config(m=job(noting("{paused?STOP:CONT}")))))
    replace(tmp_path / "calls", "")
    for edit in ("a", "b"):
        daemon.reload(config(**{name: job(noting(edit + "{paused?stop:cont}"))}))
        settled(daemon, name)
    assert text_of(tmp_path / "calls") == "[astop][bstop]"
    assert daemon.log().count("stays halted") == 2

    # The old words may have halted another job than the new ones.
    assert daemon.command("resume", name).returncode == 0
    eventually(lambda: daemon.log().count("has released it") == 2)
    settled(daemon, name)
    calls = text_of(tmp_path / "calls")
    assert (calls.count("[CONT]"), calls.count("[acont]")) == (1, 1)
    assert calls.endswith("[bcont]")


NOTED = noting("{limit}") + 'on_pause = "zero";'
ELSEWHERE = source(words("echo", "1"))


@pytest.mark.parametrize(
    "after",
    [config(n=job(NOTED)), config(m=job(), n=job(NOTED, signals=ELSEWHERE))],
    ids=["renamed", "moved"],
)
def test_a_pause_follows_its_actuator_to_another_monitor(serve, tmp_path, after):
    daemon = paused(serve(config(m=job(NOTED))), "--for", "1h", "--reason", "failover")
    replace(tmp_path / "calls", "")
    assert "error" not in daemon.reload(after)
    settled(daemon, "n")
    daemon.crash_and_restart()
    settled(daemon, "n")
    status = daemon.monitor("n")
    assert (status["limit"], status["reason"], status["durable"]) == (0, "failover", True)
    assert 3_000_000 < status["remaining"] <= 3_600_000
    assert text_of(tmp_path / "calls") == "[0][0]"
    assert daemon.command("resume", "n").returncode == 0
    eventually(lambda: text_of(tmp_path / "calls").endswith("[2000]"))


def test_a_limit_follows_a_renamed_monitor_with_no_actuator_and_no_other(serve):
    daemon = serve(config(m=job(), old=job()))
    daemon.call("set_limit", name="m", limit=7)
    daemon.reload(config(n=job(), old=job(), new=job(signals=ELSEWHERE)))
    monitors = daemon.call("status")["monitors"]
    manual = {name: each["limit"] for name, each in monitors.items() if each["action"] == "manual"}
    assert manual == {"n": 7}


def test_a_monitor_keeps_its_own_pause_over_an_inherited_limit(serve):
    daemon = paused(serve(config(m=job(), n=job(LIMIT))))
    daemon.call("set_limit", name="n", limit=500)
    daemon.reload(config(m=job(LIMIT)))
    assert daemon.monitor()["limit"] == 0
