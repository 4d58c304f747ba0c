"""conf/fleet.conf works as its comment says, and the metrics are as the reference says."""

import subprocess

from daemon import eventually
from driver import PATIENCE, ROOT
from reference import listed_metrics, published_metrics
from shipped import adapted, shown_commands


def test_two_machines_with_the_shipped_file_share_a_limit_and_a_pause(fleet):
    changes = {
        '"http://127.0.0.1:2379"': ", ".join(f'"{url}"' for url in fleet.etcd.urls),
        '"prod"': f'"{fleet.name}"',
        "fleet.conf": "t.conf",
        'pressure = "io"': 'file = "signal"',
    }
    text = adapted(ROOT / "conf/fleet.conf", changes)
    members = first, second = fleet.start(2, text)

    def pace(member):
        command = ["sh", "-ec", shown_commands(text)]
        return subprocess.check_output(command, cwd=member.folder, text=True, timeout=PATIENCE)

    for member in members:
        eventually(lambda member=member: '"state":"working"' in pace(member))
    assert first.command("set-limit", "backfill", 600).returncode == 0
    eventually(lambda: sum(member.share("backfill") for member in members) == 600)
    assert second.command("pause", "backfill").returncode == 0
    assert '"state":"paused"' in pace(first)
    status = first.command("status").stdout
    assert [each for each in members if each.fleet_status()["member"] not in status] == []


def test_a_member_publishes_just_the_fleets_metrics_that_are_listed(fleet):
    def of_fleet(metrics):
        return {name: metrics[name] for name in metrics if name.startswith("tidegate_fleet_")}

    (member,) = fleet.start(1)
    listed = of_fleet(listed_metrics())
    assert listed
    eventually(lambda: of_fleet(published_metrics(member)) == listed)
