"""How `tidegate serve` hands a limit to a job."""

import os
import stat

import pytest
from daemon import AWKWARD, HANG, eventually, is_running, paced, replace, text_of, words

TO_FILE = 'file = "limit"; on_pause = "zero";'


def acting(*actuators, **parts):
    listed = ", ".join(f"{{ {each} }}" for each in actuators)
    return paced(f"actuators = ({listed});", **parts)


def noting(*arguments):
    """A command that adds its arguments to the file `calls`, each in brackets."""
    return words("sh", "-c", 'printf "[%s]" "$@" >> calls', "sh", *arguments)


def settled(daemon):
    """The actuators' status, once none has anything left to try."""

    def look():
        actuators = daemon.monitor()["actuators"]
        return not any(each["pending"] for each in actuators) and actuators

    return eventually(look)


def set_limit(daemon, limit, **fields):
    daemon.call("set_limit", name="m", limit=limit, **fields)
    return settled(daemon)


def test_a_template_gets_each_limit_exactly(serve, tmp_path):
    daemon = serve(acting(TO_FILE + 'template = "8:0 rbps={limit} wbps={limit} {x} %s";'))
    settled(daemon)
    assert text_of(tmp_path / "limit") == "8:0 rbps=100 wbps=100 {x} %s\n"
    daemon.call("tick", name="m", signal=99)
    settled(daemon)
    assert text_of(tmp_path / "limit") == "8:0 rbps=500 wbps=500 {x} %s\n"
    set_limit(daemon, 2**63 - 1)
    assert f"rbps={2**63 - 1} " in text_of(tmp_path / "limit")


def test_a_file_is_replaced_whole_through_its_link_and_keeps_its_mode(serve, tmp_path):
    replace(tmp_path / "real", "a longer text than any limit", 0o640)
    (tmp_path / "limit").symlink_to("real")
    with (tmp_path / "real").open() as reader:
        settled(serve(acting(TO_FILE)))
        assert reader.read() == "a longer text than any limit"
    assert text_of(tmp_path / "real") == "100\n"
    assert stat.filemode((tmp_path / "real").stat().st_mode) == "-rw-r-----"
    assert list(tmp_path.glob("real*")) == [tmp_path / "real"]


def test_a_kernel_file_is_written_in_place(serve):
    daemon = serve(acting('file = "/proc/self/comm"; template = "at {limit}"; on_pause = "zero";'))
    assert settled(daemon)[0]["error"] is None
    with open(f"/proc/{daemon.process.pid}/comm") as name:
        assert name.readline() == "at 100\n"


def test_a_fifo_with_no_reader_fails_and_does_not_block(serve, tmp_path):
    os.mkfifo(tmp_path / "limit")
    daemon = serve(acting(TO_FILE))
    assert "cannot open limit" in settled(daemon)[0]["error"]
    with open(tmp_path / "limit", "r+b", buffering=0) as fifo:
        eventually(lambda: daemon.monitor()["actuators"][0]["error"] is None)
        assert fifo.readline() == b"100\n"


def test_a_command_gets_its_words_with_no_shell_and_never_a_reason(serve, tmp_path):
    text = "a b; $(touch made) 'c' \"d\"\n*"
    daemon = serve(acting(noting("--bwlimit={limit}", text, "") + 'on_pause = "zero";'))
    settled(daemon)
    set_limit(daemon, 7, reason=AWKWARD)
    assert text_of(tmp_path / "calls") == f"[--bwlimit=100][{text}][][--bwlimit=7][{text}][]"
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("template", "keys", "until_paused", "afterwards"),
    [
        ("{limit}", 'on_pause = "zero";', "[100][1000][0]", "[100][5]"),
        ("{limit}", 'on_pause = "floor";', "[100][1000][100]", "[5]"),
        ("{limit}", 'on_pause = "nothing";', "[100][1000]", "[100][5]"),
        ("{paused?STOP:CONT}", "", "[CONT][STOP]", "[CONT]"),
        ("{limit}{paused?!:}", 'on_pause = "floor";', "[100][1000][100!]", "[100][5]"),
    ],
)
def test_a_pause_passes_zero_only_when_told_to(
    serve, tmp_path, template, keys, until_paused, afterwards
):
    daemon = serve(acting(noting(template) + keys))
    settled(daemon)
    daemon.call("tick", name="m", signal=10)
    settled(daemon)
    set_limit(daemon, 0)
    assert text_of(tmp_path / "calls") == until_paused
    daemon.call("resume", name="m")
    settled(daemon)
    set_limit(daemon, 5)
    assert text_of(tmp_path / "calls") == until_paused + afterwards


def test_a_restart_under_a_pause_never_releases_the_job(serve, tmp_path):
    daemon = serve(acting(noting("{limit}") + 'on_pause = "zero";', top='state_dir = "state";'))
    settled(daemon)
    set_limit(daemon, 0)
    daemon.crash_and_restart()
    settled(daemon)
    assert text_of(tmp_path / "calls") == "[100][0][0]"


def test_an_expiry_reaches_the_job_with_no_tick_and_no_question(serve, tmp_path):
    daemon = serve(acting(TO_FILE).replace("20ms", "1h"))
    daemon.call("set_limit", name="m", limit=0, **{"for": 100})
    eventually(lambda: text_of(tmp_path / "limit") == "100\n")


def test_an_unchanged_limit_is_repeated_but_not_for_a_reload(serve, tmp_path):
    text = acting(TO_FILE + 'repeat = "20ms";', noting("{limit}") + 'on_pause = "zero";')
    daemon = serve(text)
    settled(daemon)
    daemon.reload(text)
    replace(tmp_path / "limit", "the job restarted")
    eventually(lambda: text_of(tmp_path / "limit") == "100\n")
    assert text_of(tmp_path / "calls") == "[100]"


def test_a_failure_is_shown_counted_and_retried(serve, tmp_path):
    daemon = serve(
        acting(
            'file = "later/limit"; on_pause = "zero";',
            words("rmdir", "ready{limit}") + 'on_pause = "zero";',
            TO_FILE,
        )
    )
    file, command, working = settled(daemon)
    assert (file["target"], command["target"]) == ("later/limit", "rmdir")
    assert "later/limit does not exist, and cannot be made" in file["error"]
    assert command["error"].startswith("rmdir exited with 1: rmdir: ")
    assert (working["error"], text_of(tmp_path / "limit")) == (None, "100\n")
    assert daemon.metrics()['tidegate_actuator_ok{monitor="m",actuator="0"}'] == 0

    (tmp_path / "later").mkdir()
    (tmp_path / "ready100").mkdir()
    eventually(lambda: not any(each["error"] for each in daemon.monitor()["actuators"]))
    assert text_of(tmp_path / "later" / "limit") == "100\n"
    metrics = daemon.metrics()
    failures = metrics['tidegate_actuator_failures_total{monitor="m",actuator="1"}']
    assert failures == settled(daemon)[1]["failures"] >= 1
    assert metrics['tidegate_actuator_runs_total{monitor="m",actuator="1"}'] == failures + 1
    assert "monitor m: rmdir works again" in daemon.log()


def test_a_hung_command_delays_no_other_actuator_and_is_killed(serve, tmp_path):
    hanging = words(*HANG, "{limit}") + 'on_pause = "zero"; timeout = "%s";'
    daemon = serve(acting(hanging % "1h", TO_FILE))
    child = eventually(lambda: text_of(tmp_path / "hung"))
    daemon.call("set_limit", name="m", limit=0)
    eventually(lambda: text_of(tmp_path / "limit") == "0\n")
    assert daemon.monitor()["actuators"][0]["pending"]

    daemon.reload(acting(hanging % "50ms"))
    eventually(lambda: daemon.monitor()["actuators"][0]["error"] == "sh did not finish in 50ms")
    eventually(lambda: not is_running(child))


def test_an_observer_passes_the_static_limit_and_warns_if_that_holds_the_job_back(serve, tmp_path):
    daemon = serve(acting(TO_FILE, keys="observe = true;"))
    assert daemon.call("tick", name="m", signal=99)["would"] == 500
    settled(daemon)
    assert text_of(tmp_path / "limit") == "1000\n"
    assert daemon.log().count("its actuators apply `limit`, 1000, which is under max_limit") == 1
