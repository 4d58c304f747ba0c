"""The alert rules and the dashboard, against what a real daemon publishes."""

import json
import re
import socket
import time
from pathlib import Path

import pytest
from daemon import eventually, paced
from driver import ROOT, promtool
from gates import behind
from routers import route

ALERTS = ROOT / "packaging/monitoring/alerts.yml"
DASHBOARD = ROOT / "packaging/monitoring/dashboard.json"
TROUBLED = """
plugin = "adaptive"; state_dir = "state";
monitors = {
  lost = { enabled = true; signals = { lag = { busy = 5; }; }; busy = 50; };
  stuck = { enabled = true; min_limit = 5; max_limit = 100; };
  paused = { enabled = true; shadow = "classic"; deadline = "2001-01-01 00:00 UTC"; };
  idle = { enabled = true; min_limit = 5; max_limit = 100; };
};
gates = { g = { kind = "cutover"; allowed_lag = 10; }; runs = { kind = "maintenance"; }; };
routers = { r = { backends = { only = {}; }; rules = (); default = "only"; }; };
serve = { monitors = { lost = {
  interval = "20ms";
  signal = { file = "absent"; };
  actuators = ( { command = ["false", "{limit}"]; on_pause = "zero"; } );
}; }; };
"""


@pytest.fixture
def cut_off(serve):
    """The fleet's samples from a member with no etcd. For files to differ, it would need one."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        member = serve(paced(group=f'fleet = {{ name = "f"; etcd = ["{url}"]; }};'))
        yield {name: value for name, value in member.metrics().items() if "_fleet_" in name}
        member.stop()


@pytest.fixture
def troubled(serve, cut_off):
    """The samples of daemons in which each alert has its cause."""
    daemon = serve(TROUBLED)
    for _ in range(5):
        daemon.call("tick", name="stuck", signal=500)
        daemon.call("tick", name="idle", signal=0, used=0)
    daemon.call("tick", name="paused", signal=1, remaining=10)
    daemon.call("set_limit", name="paused", limit=0)
    started = int(time.time() - 3 * 3600) * 1000
    daemon.call("cutover", name="g", id="late", started=started, replicas=behind(500))

    run = {"name": "runs", "id": "one"}
    daemon.call("submit", **run, resource="shop", units=[{"name": "a", "bytes": 1}])
    daemon.call("next", **run)
    daemon.call("next", **run, unit="a", outcome="optimized")
    daemon.call("publish", **run, head="c1")
    daemon.call("finish", **run, result="unknown")

    daemon.call("backend", name="r", backend="only", state="closed")
    route(daemon)
    daemon.reload("broken {")
    daemon.await_ticks(name="lost")
    eventually(lambda: daemon.metrics()['tidegate_actuator_ok{monitor="lost",actuator="0"}'] == 0)
    return daemon.metrics() | cut_off


def queries():
    panels = json.loads(DASHBOARD.read_text())["panels"]
    return [target for panel in panels for target in panel["targets"]]


def assert_promtool_passes(folder, samples, checks):
    """Runs checks on 13 hours in which each gauge stands still and each counter goes on rising."""
    series = []
    for name, value in samples.items():
        step = value if "_total" in name else 0
        values = f"{value:f}+{step:f}x200" if value == value else "NaN " * 201
        series.append({"series": name, "values": values})
    test = {"interval": "4m", "input_series": series, "promql_expr_test": checks}
    file = folder / "test.json"
    file.write_text(
        json.dumps({"rule_files": [str(ALERTS)], "evaluation_interval": "4m", "tests": [test]})
    )
    code, output = promtool("", ["test", "rules", file])
    assert code == 0, output


def test_the_rules_pass_their_unit_tests():
    unit_tests = Path(__file__).with_name("alerts_test.yml")
    code, output = promtool("", ["test", "rules", unit_tests])
    assert code == 0, output
    for alert in re.findall(r"alert: (\w+)", ALERTS.read_text()):
        assert f"- alertname: {alert}\n" in unit_tests.read_text()
        assert f"`{alert}`" in (ROOT / "docs/monitoring.md").read_text()


@pytest.mark.parametrize("file", [ALERTS, DASHBOARD], ids=lambda path: path.name)
def test_every_metric_named_is_published(troubled, file):
    named = set(re.findall(r"tidegate_\w+", file.read_text()))
    assert named
    assert named - {series.split("{")[0] for series in troubled} == set()


def test_each_alert_fires_on_real_samples_and_for_its_cause_alone(troubled, tmp_path):
    causes = {
        "SignalLost": ',monitor="lost"',
        "StuckAtFloor": ',monitor="stuck"',
        "ReloadFailed": "",
        "CutoverOverdue": ',gate="g"',
        "RecordUnresolved": ',gate="runs"',
        "ActuatorFailing": ',monitor="lost"',
        "PauseForgotten": ',monitor="paused"',
        "DeadlineAtRisk": ',monitor="paused"',
        "FleetCutOff": "",
    }
    firing = [
        {"labels": f'{{alertname="Tidegate{alert}"{labels}}}', "value": 1}
        for alert, labels in causes.items()
    ]
    query = 'count by (alertname, monitor, gate) (ALERTS{alertstate="firing"})'
    checks = [{"expr": query, "eval_time": "13h", "exp_samples": firing}]
    assert_promtool_passes(tmp_path, troubled, checks)


def test_each_query_of_the_dashboard_finds_series_with_its_legends_labels(troubled, tmp_path):
    checks = []
    for query in queries():
        expression = query["expr"].replace("$instance", "").replace("$__rate_interval", "10m")
        for label in re.findall(r"{{(\w+)}}", query.get("legendFormat", "")):
            expression = f"({expression}) unless on ({label}) vector(0)"
        found = [{"labels": "{}", "value": 1}]
        checks.append({"expr": f"group({expression})", "eval_time": "1h", "exp_samples": found})
    assert_promtool_passes(tmp_path, troubled, checks)
