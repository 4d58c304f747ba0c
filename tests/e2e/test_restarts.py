"""What a restart or a reload of `tidegate serve` must not undo."""

import os
import signal

from daemon import Daemon, eventually, paced, replace, source, text_of, words
from driver import BUILD, ROOT
from installed import run

LAG = source('file = "lag";')
TO_FILE = 'actuators = ({ file = "limit"; on_pause = "zero"; });'
DURABLE = 'state_dir = "state";'


def await_text(path, text):
    eventually(lambda: text_of(path) == text, lambda: f"{path} holds {text_of(path)!r}")


def test_a_restart_lifts_no_stop(serve, tmp_path):
    actuators = """actuators = ({ file = "limit"; on_pause = "zero"; },
                                { file = "nothing"; on_pause = "nothing"; });"""
    replace(tmp_path / "lag", 500)
    daemon = serve(paced(LAG + actuators, "busy = 50; stop_at = 60;"))
    daemon.await_monitor(signal=500, action="stop")
    daemon.crash()
    for name in ("lag", "limit", "nothing"):
        (tmp_path / name).unlink(missing_ok=True)
    daemon.start()
    daemon.await_ticks()
    assert "has not been read yet" in daemon.await_monitor(limit=0, action="stop")["why"]
    await_text(tmp_path / "limit", "0\n")
    await_text(tmp_path / "nothing", "100\n")
    assert daemon.http("HEAD", "/check/app/mysql/m").status == 500
    replace(tmp_path / "lag", 0)
    await_text(tmp_path / "limit", "2000\n")


def test_actuators_get_the_floor_until_each_signal_has_been_read(serve, tmp_path):
    daemon = serve(paced(TO_FILE, "busy = 50; signals = { lag = { busy = 5; }; };"))
    daemon.call("tick", name="m", signal=10)
    eventually(lambda: not daemon.monitor()["actuators"][0]["pending"])
    assert text_of(tmp_path / "limit") == "100\n"
    daemon.call("set_limit", name="m", limit=700)
    await_text(tmp_path / "limit", "700\n")
    daemon.call("resume", name="m")
    await_text(tmp_path / "limit", "100\n")
    limit = daemon.call("tick", name="m", signal=10, signals={"lag": 1})["limit"]
    assert limit >= 700
    await_text(tmp_path / "limit", f"{limit}\n")


def test_a_restart_reopens_no_backend_that_an_operator_closed(serve):
    def route():
        return daemon.call("route", name="r")["reason"]

    daemon = serve(DURABLE + 'routers = { r = { backends = { a = {}; }; default = "a"; }; };')
    assert daemon.command("backend", "r", "a", "closed").returncode == 0
    daemon.crash_and_restart()
    assert route() == "closed"
    assert "closed" in daemon.command("route").stdout
    daemon.call("backend", name="r", backend="a", state="failed")
    daemon.crash_and_restart()
    assert route() is None


def test_a_pause_and_a_close_that_cannot_be_stored_take_effect_and_say_so(serve, tmp_path):
    router = 'routers = { r = { backends = { a = {}; }; default = "a"; }; };'
    daemon = serve(paced(TO_FILE, top=DURABLE + router))
    (tmp_path / "state/tidegate.db").unlink()
    for command in (("pause", "m"), ("backend", "r", "a", "closed")):
        result = daemon.command(*command)
        assert result.returncode == 0
        assert "will not survive a restart: the store" in result.stderr
    assert text_of(tmp_path / "limit") == "0\n"
    assert daemon.monitor()["durable"] is False
    assert daemon.call("route", name="r")["reason"] == "closed"


def test_relative_paths_follow_a_swapped_link(tmp_path):
    text = paced(LAG + source(words("cat", "left"), "remaining") + TO_FILE, top=DURABLE)
    current = tmp_path / "current"

    def deploy(release):
        folder = tmp_path / str(release)
        folder.mkdir(exist_ok=True)
        for name, content in {"t.conf": text, "lag": release, "left": release}.items():
            replace(folder / name, content)
        (tmp_path / "next").symlink_to(folder.name)
        (tmp_path / "next").rename(current)

    deploy(1)
    daemon = Daemon(current / "t.conf", text)
    try:
        assert daemon.command("pause", "m").returncode == 0
        for generation, release in enumerate((2, 1, 3), 2):
            deploy(release)
            (current / "limit").unlink(missing_ok=True)
            daemon.process.send_signal(signal.SIGHUP)
            await_text(current / "limit", "0\n")
            assert daemon.call("status")["generation"] == generation
            daemon.await_monitor(signal=release)
            eventually(lambda left=release: daemon.monitor()["forecast"]["remaining"] == left)
        daemon.crash_and_restart()
        daemon.await_monitor(action="manual", limit=0)
    finally:
        assert daemon.stop() == 0


def test_a_refused_reload_comes_into_force_once_its_policy_is_there(serve, tmp_path):
    daemon = serve(paced())
    assert daemon.reload(paced(top='plugin = "./late.so";'))["error"]["code"] == "bad_config"
    replace(tmp_path / "late.so", (BUILD / "lib/tidegate/adaptive.so").read_bytes())
    eventually(lambda: daemon.call("status")["plugin"] == "adaptive")
    assert daemon.call("status")["failed_reloads"] == 1


def test_a_pause_outlasts_a_step_of_the_clock_and_a_restart(serve, tmp_path):
    def started():
        return daemon.call("history", name="m")["entries"][-1]["now"]

    run("cc", "-shared", "-fPIC", ROOT / "tests/e2e/clock_step.c", "-o", tmp_path / "step.so")
    env = {**os.environ, "LD_PRELOAD": str(tmp_path / "step.so"), "STEP_IF": str(tmp_path / "step")}
    daemon = serve(paced(top=DURABLE).replace("20ms", "1h"), env=env)
    daemon.command("pause", "m", "--for", "30m")
    before = started()
    (tmp_path / "step").touch()
    assert daemon.stop() == 0
    daemon.start()
    assert 25 * 60_000 < daemon.monitor()["remaining"] <= 30 * 60_000
    assert started() - before > 3_000_000
