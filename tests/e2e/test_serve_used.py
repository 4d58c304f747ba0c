"""What `serve` tells a monitor of the work that its job does, when no source says."""

import itertools
import re

import pytest
from daemon import eventually, paced, replace, source, words
from driver import ROOT

CALM = source(words("echo", "0"))


def last_tick(daemon):
    daemon.await_ticks(2)
    return daemon.call("history", name="m")["entries"][-1]


def check(daemon):
    return daemon.http("HEAD", "/check/app/mysql/m").status


def test_a_limit_rises_only_once_a_client_asks(serve):
    config = paced(CALM, top='plugin = "adaptive";').replace("limit = 1000; ", "")
    daemon = serve(config)
    daemon.await_ticks(30)
    tick = last_tick(daemon)
    assert (tick["used"], tick["limit"]) == (0, 100)
    eventually(lambda: check(daemon) and daemon.monitor()["limit"] > 200)
    eventually(lambda: last_tick(daemon)["used"] == 0)


@pytest.mark.parametrize(
    ("job", "used"),
    [
        ("infer_used = false;", None),
        (source(words("echo", "7"), "used"), 7),
        ('actuators = ( { file = "cpu.limit"; on_pause = "zero"; } );', None),
        ('actuators = ( { file = "absent/limit"; on_pause = "zero"; } );', 0),
        ('actuators = ( { file = "flag"; template = "{paused?1:0}"; } );', 0),
    ],
    ids=["turned off", "a source", "told", "not reached", "told only to pause"],
)
def test_used_is_inferred_only_where_it_is_known(serve, job, used):
    daemon = serve(paced(CALM + job))
    daemon.await_ticks()
    eventually(lambda: last_tick(daemon).get("used") == used)
    assert ("used" in daemon.monitor()["sources"]) == (used == 7)


def test_the_manuals_source_tells_a_running_job_from_none(serve, tmp_path):
    (keys,) = re.findall(r"`used = \{(.*)\};`", (ROOT / "docs/sources.md").read_text())
    actuator = 'actuators = ( { file = "copy.limit"; on_pause = "floor"; } );'
    config = paced(CALM + source(keys, "used") + actuator, top='plugin = "adaptive";')
    daemon = serve(config.replace("limit = 1000; ", ""))
    daemon.await_ticks(30)
    tick = last_tick(daemon)
    assert (tick["used"], tick["limit"]) == (0, 100)
    (tmp_path / "running").touch()
    eventually(lambda: last_tick(daemon)["used"] > 200)
    (tmp_path / "running").unlink()
    eventually(lambda: last_tick(daemon)["used"] == 0)


def test_a_limit_does_not_rise_while_the_source_of_used_fails(serve, tmp_path):
    config = paced(CALM + source(words("cat", "used"), "used"), top='plugin = "adaptive";')
    daemon = serve(config.replace("limit = 1000; ", ""))
    daemon.await_ticks(30)
    assert daemon.monitor()["limit"] == 100
    replace(tmp_path / "used", "400")
    eventually(lambda: daemon.monitor()["limit"] > 200)
    (tmp_path / "used").unlink()
    eventually(lambda: last_tick(daemon)["used"] == 0)
    limit = daemon.monitor()["limit"]
    daemon.await_ticks(30)
    assert daemon.monitor()["limit"] <= limit


def test_a_source_of_quota_use_holds_the_job_back(serve):
    job = CALM + "infer_used = false;" + source(words("echo", "0.99"), "quota_use")
    daemon = serve(paced(job, top='plugin = "adaptive";'))
    eventually(lambda: daemon.monitor()["limit"] < 500)
    assert last_tick(daemon)["quota_use"] == 0.99


IO_STAT = "8:16 rbytes={0}000 wbytes=0\n8:0 rbytes=5 wbytes={0} rios={0}000 wios=1\n"


@pytest.mark.parametrize(
    ("control", "template", "counters", "text", "unit"),
    [
        ("io.max", "8:0 rbps={limit} wbps={limit}", "io.stat", IO_STAT, 1),
        ("cpu.max", "{limit} 100000", "cpu.stat", "usage_usec {0}\nuser_usec 1\n", 0.1),
    ],
    ids=["io", "cpu"],
)
def test_a_cgroups_counters_give_it(serve, tmp_path, control, template, counters, text, unit):
    growth = 10**9
    replace(tmp_path / "cgroup.events", "populated 1\nfrozen 0\n")
    replace(tmp_path / counters, text.format(0))
    actuator = f'{{ file = "{control}"; template = "{template}"; on_pause = "floor"; }}'
    daemon = serve(paced(CALM + f"actuators = ( {actuator} );").replace("20ms", "200ms"))
    eventually(lambda: last_tick(daemon).get("used") == 0)
    replace(tmp_path / counters, text.format(growth))
    daemon.await_ticks(3)

    ticks = daemon.call("history", name="m")["entries"]
    (before, busy), *more = (pair for pair in itertools.pairwise(ticks) if pair[1].get("used"))
    assert not more
    # Loose enough for late ticks, and still under the factor of a wrong counter or unit.
    assert 1 / 8 < busy["used"] * (busy["now"] - before["now"]) / 1000 / (growth * unit) < 8
    assert "used" not in daemon.monitor()["sources"]


def test_an_empty_cgroup_uses_nothing_whatever_the_control(serve, tmp_path):
    replace(tmp_path / "cgroup.events", "populated 0\nfrozen 0\n")
    daemon = serve(paced(CALM + 'actuators = ( { file = "io.weight"; on_pause = "floor"; } );'))
    eventually(lambda: last_tick(daemon).get("used") == 0)
    replace(tmp_path / "cgroup.events", "populated 1\nfrozen 0\n")
    eventually(lambda: "used" not in last_tick(daemon))


def test_the_busiest_of_several_cgroups_gives_it(serve, tmp_path):
    for name in ("idle", "busy"):
        (tmp_path / name).mkdir()
        replace(tmp_path / name / "io.stat", "8:0 rbytes=0 wbytes=0\n")
    actuator = '{{ file = "{}/io.max"; template = "8:0 wbps={{limit}}"; on_pause = "floor"; }}'
    actuators = f"actuators = ( {actuator.format('idle')}, {actuator.format('busy')} );"
    daemon = serve(paced(CALM + actuators).replace("20ms", "200ms"))
    eventually(lambda: last_tick(daemon).get("used") == 0)
    replace(tmp_path / "busy/io.stat", "8:0 rbytes=0 wbytes=1000\n")
    daemon.await_ticks(3)
    assert any(tick.get("used") for tick in daemon.call("history", name="m")["entries"])


def test_a_limit_that_the_template_scales_is_not_in_the_counters_unit(serve, tmp_path):
    replace(tmp_path / "io.stat", "8:0 rbytes=0 wbytes=0\n")
    actuator = '{ file = "io.max"; template = "8:0 wbps={limit}000"; on_pause = "floor"; }'
    daemon = serve(paced(CALM + f"actuators = ( {actuator} );"))
    daemon.await_ticks(3)
    assert "used" not in last_tick(daemon)


def test_a_client_that_asks_uses_the_limit_though_an_actuator_reaches_no_job(serve):
    daemon = serve(paced(CALM + 'actuators = ( { file = "absent/limit"; on_pause = "zero"; } );'))
    eventually(lambda: last_tick(daemon).get("used") == 0)
    eventually(lambda: check(daemon) and last_tick(daemon)["used"] > 0)
