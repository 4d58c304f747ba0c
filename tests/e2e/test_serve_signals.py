"""Several signals, a stop, a forecast and a shadow, in the daemon and its commands."""

import pytest
from daemon import eventually, paced, replace, source, text_of
from driver import error_code, promtool

KEYS = "busy = 50; signals = { lag = { busy = 5; stop_at = 30; }; };"
LAG = "signals = { " + source('file = "lag";', "lag") + " };"
SOURCES = source('file = "signal";') + LAG + source('file = "left";', "remaining")
ACTUATORS = """actuators = (
  { file = "zero"; template = "{limit} {paused?paused:running}"; on_pause = "zero"; },
  { file = "nothing"; on_pause = "nothing"; } );"""


@pytest.fixture
def daemon(serve, tmp_path):
    """At its ceiling, with all of its work left."""
    for name, value in {"signal": 0.5, "lag": 0, "left": 1000}.items():
        replace(tmp_path / name, value)
    keys = KEYS + 'shadow = "classic"; deadline = "2001-02-03 04:05 UTC";'
    started = serve(paced(SOURCES + ACTUATORS, keys))
    started.await_monitor(limit=2000, governing="signal")
    return started


def rows(daemon, *command):
    return [line.split() for line in daemon.command(*command).stdout.splitlines()]


def test_a_stop_pauses_actuators_and_is_not_an_operators_pause(daemon, tmp_path):
    def applied():
        return text_of(tmp_path / "zero"), text_of(tmp_path / "nothing")

    def check():
        return daemon.http("HEAD", "/check/app/mysql/m").status

    replace(tmp_path / "lag", 30)
    eventually(lambda: applied() == ("0 paused\n", "100\n"))
    assert check() == 429
    (tmp_path / "lag").unlink()
    status = daemon.await_monitor(signal=None, action="stop", governing="lag")
    assert "lag" in status["sources"]["signals.lag"]["error"]
    assert check() == 429
    assert daemon.command("pause", "m").returncode == 0
    assert check() == 417
    assert "stopped: lag reached stop_at (30)" in daemon.command("resume", "m").stdout
    replace(tmp_path / "lag", 0)
    eventually(lambda: applied() == ("2000 running\n", "2000\n") and check() == 200)


def test_status_history_and_metrics_show_the_signal_forecast_and_shadow(daemon, tmp_path):
    replace(tmp_path / "lag", 7)
    replace(tmp_path / "left", 900)
    daemon.await_monitor(limit=100, shadow=100)
    eventually(lambda: daemon.monitor()["forecast"]["finish"])
    status = rows(daemon, "status")
    assert ["m", "signal", "0.5", "50", "-", "-"] in status
    assert ["m", "lag", "7", "5", "30", "yes"] in status
    (forecast,) = (row for row in status if row[:2] == ["m", "900"])
    assert forecast[2] > forecast[3]
    assert forecast[3:] == ["2001-02-03T04:05:00.000Z", "yes"]
    assert status[-1][:2] + status[-1][3:] == ["m", "classic", "100", "down"]
    assert " ".join(rows(daemon, "history", "m")[-1][1:]) == (
        "down 100 7 7 governed by lag; shadow 100"
    )

    assert promtool(daemon.http("GET", "/metrics").text) == (0, "")
    metrics = daemon.metrics()
    assert metrics['tidegate_source_ok{monitor="m",reading="signals.lag"}'] == 1
    assert metrics['tidegate_monitor_deadline_at_risk{monitor="m"}'] == 1


def test_named_sources_need_no_main_one_and_an_unheeded_one_is_logged(serve, tmp_path):
    replace(tmp_path / "lag", 0)
    daemon = serve(paced(LAG, "signals = { lag = { busy = 5; }; };"))
    daemon.await_monitor(limit=2000, governing="lag")
    assert "no effect" not in daemon.log()
    daemon.reload(paced(LAG, "signals = { lga = { busy = 5; }; };"))
    daemon.await_ticks()
    assert "no signal lga" in daemon.monitor()["why"]
    assert daemon.log().count("sets no busy level for signals.lag") == 1


@pytest.mark.parametrize(
    ("signals", "code"),
    [
        ('{"lag":0,"lag":99}', "bad_request"),
        ('{"lag":"high"}', "bad_request"),
        ("[1]", "bad_request"),
        ("{" + ",".join(f'"s{number}":0' for number in range(65)) + "}", "too_large"),
    ],
    ids=["repeated", "text", "array", "many"],
)
def test_a_ticks_bad_signals_are_refused(pipe, signals, code):
    running = pipe(f"monitors = {{ m = {{ enabled = true; {KEYS} }}; }};")
    request = f'{{"op":"tick","name":"m","signals":{signals}}}'
    assert error_code(running.send(request.encode())) == code
    assert running.call("history", name="m")["entries"] == []


def test_overload_lets_no_client_work_while_another_signal_is_missing(serve, tmp_path):
    replace(tmp_path / "load", "90")
    lag = source('file = "lag";', "lag")
    job = source('file = "load";') + f"signals = {{ {lag} }};"
    daemon = serve(paced(job, "busy = 5; signals = { lag = { busy = 5; }; };"))
    daemon.await_monitor(signal=90, action="down")
    grant = daemon.call("pace", name="m", client="a")
    assert (grant["batch"], grant["state"]) == (0, "no_signal")
    assert daemon.http("GET", "/check/b/host/m").status == 500
    replace(tmp_path / "lag", "0")
    eventually(lambda: daemon.call("pace", name="m", client="a")["batch"])
