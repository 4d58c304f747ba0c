"""A binary upgrade, and the other times when nginx reads its own configuration."""

import os
import re
import shutil
import signal
import subprocess

import pytest
from daemon import eventually, is_running, replace
from installed import run
from rules import BROKEN, rejection, web
from server import Nginx, finish, free_ports


def edit_conf(nginx, old, new):
    conf = nginx.folder / "nginx.conf"
    conf.write_text(conf.read_text().replace(old, new))


class Detached(Nginx):
    """nginx takes an upgrade only once it has left its parent."""

    daemon = "on"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.masters = []
        self.command[0] = self.folder / "nginx"
        self.command[0].symlink_to(shutil.which("nginx"))

    def new_master(self):
        try:
            pid = (self.folder / "nginx.pid").read_text().strip()
        except FileNotFoundError:
            return None
        return pid and int(pid) not in self.masters and int(pid)

    def await_master(self):
        self.masters.append(eventually(self.new_master, self.log))
        eventually(lambda: len(self.workers()) == self.worker_count * len(self.masters), self.log)

    def start(self):
        subprocess.run(self.command, check=True)
        self.await_master()

    def begin_upgrade(self, prelude=None):
        """The new binary also listens on a port of its own, which this gives a client for.
        `prelude` is shell that runs before it."""
        if prelude:
            script = f'#!/bin/bash\n{prelude}\nexec -a "$0" {shutil.which("nginx")} "$@"\n'
            replace(self.command[0], script, 0o755)
        view = Nginx(None, self.folder, *free_ports(1), workers=1)
        edit_conf(self, "reuseport;", f"reuseport; listen 127.0.0.1:{view.port};")
        os.kill(self.masters[-1], signal.SIGUSR2)
        return view

    def upgrade(self, prelude=None):
        view = self.begin_upgrade(prelude)
        self.await_master()
        return view

    def end_master(self, index):
        pid = self.masters.pop(index)
        os.kill(pid, signal.SIGQUIT)
        try:
            eventually(lambda: not is_running(pid))
        finally:
            if is_running(pid):
                for each in [pid, *self.workers()]:
                    os.kill(each, signal.SIGKILL)

    def stop(self):
        if unawaited := self.new_master():
            self.masters.append(unawaited)
        while self.masters:
            self.end_master(0)
        assert re.findall(r".*\[(?:alert|crit)\].*", self.log()) == []


@pytest.fixture
def server_type():
    return Detached


def test_both_masters_share_rules_pins_and_states(start):
    nginx = start(web())
    assert nginx.get(pin="before").text == "stable"
    nginx.reload(web(default="canary", keys='queue_timeout = "10m";'))
    nginx.set_state("canary", "connecting")
    nginx.reload_itself()
    old = nginx.each_worker()
    replace(nginx.rules, BROKEN)

    new = nginx.upgrade()
    assert new.get(pin="before").text == "stable"
    waiting = [new.begin(pin="during"), nginx.begin(client=old[0])]
    new.await_waiters("canary", 2)
    new.set_state("canary", "ready")
    assert [finish(each).text for each in waiting] == ["canary"] * 2
    new.reload(web())
    for client in [*old, new.connect()]:
        assert nginx.get("/", client).text == "stable"
        assert nginx.get("/", client, pin="during").text == "canary"

    nginx.set_state("stable", "closing")
    nginx.end_master(0)
    newer = nginx.upgrade()
    nginx.end_master(0)
    assert rejection(newer.get()) == (503, "closing")
    assert newer.get(pin="during").text == "canary"
    assert newer.backend("stable")["sent"] == 5


def test_a_rollback_keeps_what_the_new_master_did(start):
    nginx = start(web())
    assert nginx.upgrade().get(pin="kept").text == "stable"
    nginx.end_master(1)
    nginx.reload(web(default="canary"))
    assert nginx.get(pin="kept").text == "stable"


@pytest.mark.parametrize(
    ("prelude", "cause"),
    [
        ('TIDEGATE_ZONE="0 ${TIDEGATE_ZONE#* }"', "restart nginx instead"),
        ("unset TIDEGATE_ZONE", "bakends"),
    ],
    ids=["another layout", "no zone and a broken file"],
)
def test_a_binary_that_could_not_route_alike_does_not_start(start, prelude, cause):
    nginx = start(web())
    assert nginx.get().text == "stable"
    replace(nginx.rules, BROKEN)
    nginx.begin_upgrade(prelude)
    eventually(lambda: "new binary process" in nginx.log() and "code 1" in nginx.log(), nginx.log)
    assert re.search(rf"\[emerg\].*{cause}", nginx.log())
    assert nginx.get().text == "stable"


def test_an_upgrade_from_a_module_that_hands_nothing_over_says_so(start):
    nginx = start(web())
    assert nginx.upgrade("unset TIDEGATE_ZONE").get().text == "stable"
    assert "start afresh" in nginx.log()


def test_a_new_size_waits_for_a_restart_and_loses_nothing(start):
    nginx = start(web(), zone="zone=4m")
    nginx.set_state("stable", "closing")
    edit_conf(nginx, "zone=4m", "zone=8m")
    nginx.reload_itself()
    eventually(lambda: len(nginx.workers()) == nginx.worker_count)
    for view in [nginx, nginx.upgrade()]:
        assert rejection(view.get()) == (503, "closing")
        [warning] = view.call("status")["warnings"]
        assert "4096k until nginx restarts" in warning


def zones_of(pid):
    with open(f"/proc/{pid}/maps") as maps:
        mapped = maps.read().count("memfd:tidegate-zone")
    return mapped, run("ls", "-l", f"/proc/{pid}/fd").count("memfd:tidegate-zone")


def test_another_file_is_checked_first_and_frees_the_old_zone(start):
    nginx = start(web())
    replace(nginx.folder / "other.conf", BROKEN)
    edit_conf(nginx, "rules.conf", "other.conf")
    run(*nginx.command, "-s", "reload")
    eventually(lambda: re.search(r"\[emerg\].*bakends", nginx.log()))
    assert nginx.get().text == "stable"

    replace(nginx.folder / "other.conf", web(default="canary"))
    nginx.reload_itself()
    assert nginx.get().text == "canary"
    assert zones_of(nginx.masters[0]) == (1, 1)

    eventually(lambda: len(nginx.workers()) == nginx.worker_count)
    edit_conf(nginx, "other.conf", "rules.conf")
    assert nginx.upgrade().get().text == "stable"
    assert zones_of(nginx.masters[1]) == (1, 1)
