"""Every shipped configuration works as it stands."""

import functools
import http.server
import os
import shutil
import subprocess
import threading

import pytest
from daemon import eventually, replace
from driver import PATIENCE, ROOT, tidegate
from shipped import adapted, shown_commands

SHIPPED = sorted(path.name for path in (ROOT / "conf").glob("*.conf"))


def test_the_folder_holds_only_files_that_are_tested():
    assert "monitor.conf" in SHIPPED
    assert sorted(path.name for path in (ROOT / "conf").iterdir() if path.is_file()) == SHIPPED


@pytest.mark.parametrize("name", SHIPPED)
def test_it_loads_with_no_warning(name, tmp_path):
    # A copy, because a clone made under umask 0 is world-writable.
    result = tidegate("check", "-c", shutil.copyfile(ROOT / "conf" / name, tmp_path / name))
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("# policy ")


@pytest.mark.parametrize(("name", "action"), [("monitor.conf", "up"), ("classic.conf", "down")])
def test_the_request_in_a_monitor_files_comment_works(pipe, name, action):
    text = (ROOT / "conf" / name).read_text()
    request = text.split("echo '")[1].split("'")[0]
    answer = pipe(text).send(request.encode())
    assert (answer["action"], answer["limit"] > 100) == (action, action == "up")


def quickened(name, changes):
    """A shipped file that ticks every 20 ms."""
    text = adapted(ROOT / "conf" / name, changes).replace('interval = "2s";', "")
    return text.replace("signal = {", 'interval = "20ms"; signal = {')


def holds(path, text):
    return eventually(lambda: path.exists() and path.read_text() == text)


def with_mysql(folder, script):
    """An environment whose `mysql` is this shell script."""
    replace(folder / "mysql", f"#!/bin/sh\n{script}\n", 0o755)
    return {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"}


@pytest.fixture
def site(tmp_path):
    """HOST:PORT of a web server for the test's folder."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_backfill_files_loop_waits_out_a_pause(serve, tmp_path):
    daemon = serve(quickened("backfill.conf", {"backfill.conf.sock": "serve.conf.sock"}))
    assert daemon.monitor("backfill")["action"] == "observe"
    assert daemon.command("pause", "backfill").returncode == 0
    command = ["timeout", str(PATIENCE), "sh", "-xc", shown_commands(daemon.config.read_text())]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as loop:
        assert any(line.startswith("+ sleep") for line in loop.stderr)
        assert daemon.command("resume", "backfill").returncode == 0
        assert loop.wait() == 0


def test_the_gh_ost_files_address_follows_the_running_threads(serve, tmp_path):
    replace(tmp_path / "threads", 2)
    text = quickened("gh-ost.conf", {":9777": ":0"})
    daemon = serve(text, env=with_mysql(tmp_path, "cat threads"))
    path = shown_commands(text).strip().removeprefix("--throttle-http=http://127.0.0.1:0")

    def status():
        return daemon.http("HEAD", path, tcp=True).status

    eventually(lambda: status() == 200 and daemon.monitor("migration")["limit"] == 100)
    replace(tmp_path / "threads", 900)
    eventually(lambda: daemon.monitor("migration")["limit"] == 50 and status() == 429)


def test_the_cgroup_file_caps_and_freezes(serve, tmp_path):
    scope = "/sys/fs/cgroup/system.slice/backup.scope"
    text = (ROOT / "conf/cgroup-io.conf").read_text()
    assert "--scope --unit=backup -p Delegate=yes" in text
    assert f"scope={scope}\n" in shown_commands(text)
    changes = {"/sys/fs/cgroup/system.slice/mysql.service": ".", f"{scope}/job": "."}
    replace(tmp_path / "io.pressure", "some avg10=0.00 avg60=0.00 avg300=0.00 total=7\n")
    daemon = serve(quickened("cgroup-io.conf", changes))
    holds(tmp_path / "io.max", "8:0 rbps=200000000 wbps=200000000\n")
    holds(tmp_path / "cgroup.freeze", "0\n")
    assert daemon.command("pause", "backup").returncode == 0
    assert (tmp_path / "io.max").read_text() == "8:0 rbps=2000000 wbps=2000000\n"
    assert (tmp_path / "cgroup.freeze").read_text() == "1\n"


def test_the_rsync_files_loop_copies_only_once_resumed(serve, site, tmp_path):
    daemon = serve(quickened("rsync.conf", {"127.0.0.1:8080": site}))
    eventually(lambda: daemon.monitor("copy")["signal"])
    (tmp_path / "from/a folder").mkdir(parents=True)
    (tmp_path / "from/a folder/file").write_text("copied")
    (tmp_path / "from/.hidden").write_text("copied too")
    assert daemon.command("pause", "copy").returncode == 0
    script = "SOURCE=from TARGET=to\n" + shown_commands(daemon.config.read_text())
    command = ["timeout", str(PATIENCE), "sh", "-xc", script]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as loop:
        assert any(line.startswith("+ sleep") for line in loop.stderr)
        assert not (tmp_path / "to").exists()
        assert daemon.command("resume", "copy").returncode == 0
        assert loop.wait() == 0
    assert (tmp_path / "to/a folder/file").read_text() == "copied"
    assert (tmp_path / "to/.hidden").read_text() == "copied too"


@pytest.mark.parametrize("column", ["seconds_behind_source", "seconds_behind_master"])
def test_the_replica_lag_file_sets_the_batch_size(serve, site, tmp_path, column):
    series = f"mysql_slave_status_{column}" + '{{master_host="{}"}} {}\n'
    statement = "REPLACE INTO ops.pace VALUES ('purge', {})\n"
    replace(tmp_path / "metrics", series.format("a", 0) + series.format("b", 0))
    text = quickened("replica-lag.conf", {"127.0.0.1:9104": site})
    text = text.replace("used = {", f'used = {{ timeout = "{PATIENCE}s";')
    replace(tmp_path / "done_rows", 0)
    mysql = 'if [ "$2" = -e ]; then echo "$3" >statement; else cat done_rows; fi'
    daemon = serve(text, env=with_mysql(tmp_path, mysql))
    daemon.await_ticks(30, "purge")
    assert daemon.monitor("purge")["limit"] == 100
    replace(tmp_path / "done_rows", 10000)
    holds(tmp_path / "statement", statement.format(10000))
    replace(tmp_path / "metrics", series.format("a", 0) + series.format("b", 40))
    holds(tmp_path / "statement", statement.format(100))
    assert daemon.command("pause", "purge").returncode == 0
    assert (tmp_path / "statement").read_text() == statement.format(0)
    replace(tmp_path / "metrics", series.format("a", 60))
    assert daemon.command("resume", "purge").returncode == 0
    daemon.await_monitor("purge", action="stop")
    holds(tmp_path / "statement", statement.format(0))
