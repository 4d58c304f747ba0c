"""`tidegate serve`: starting, reloading and stopping."""

import ctypes
import os
import signal
import socket
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from daemon import HANG, TCP, eventually, is_running, paced, replace, source, text_of, words
from driver import PATIENCE, TIDEGATE, error_code, tidegate

PR_SET_CHILD_SUBREAPER = 36
FROM_FILE = source('file = "signal";')
TO_FILE = 'actuators = ({ file = "limit"; on_pause = "zero"; });'


def refusal(config, text):
    config.write_text(text)
    result = tidegate("serve", "-c", config)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


def hung(daemon, count=1):
    """The ids of the commands that hung, once there are so many."""
    eventually(lambda: text_of(daemon.folder / "hung").count("\n") >= count)
    return text_of(daemon.folder / "hung").split()


def test_a_job_is_slowed_released_and_paused(serve, tmp_path):
    replace(tmp_path / "signal", 99)
    daemon = serve(paced(FROM_FILE + TO_FILE))
    eventually(lambda: text_of(tmp_path / "limit") == "100\n")
    replace(tmp_path / "signal", 0)
    eventually(lambda: text_of(tmp_path / "limit") == "2000\n")
    assert daemon.command("pause", "m").returncode == 0
    assert text_of(tmp_path / "limit") == "0\n"


def test_by_default_it_listens_only_on_a_socket_that_is_its_owners(serve):
    daemon = serve("monitors = { m = {}; };", umask=0)
    assert stat.filemode(daemon.socket.stat().st_mode) == "srw-------"
    assert daemon.address is None


def test_a_second_daemon_is_refused_and_disturbs_nothing(serve, tmp_path):
    daemon = serve(paced(group=TCP))
    assert "another daemon is listening" in refusal(daemon.config, paced(TO_FILE))
    taken = paced(TO_FILE, group=f'listen = "{daemon.address}";')
    assert "Address already in use" in refusal(tmp_path / "other.conf", taken)
    assert not (tmp_path / "limit").exists()
    assert daemon.monitor()["limit"] == 1000


def test_a_file_in_the_sockets_place_is_kept(tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "not a socket" in refusal(tmp_path / "t.conf", paced(group='socket = "notes";'))
    assert (tmp_path / "notes").read_text() == "mine"


def test_a_deep_folder_still_gets_a_socket(tmp_path):
    config = tmp_path / ("deep" * 40) / "t.conf"
    config.parent.mkdir()
    config.write_text(paced())

    def close_standard_streams():
        os.closerange(0, 3)

    command = [TIDEGATE, "serve", "-c", config]
    with subprocess.Popen(command, preexec_fn=close_standard_streams) as process:
        try:
            eventually(lambda: tidegate("status", "-c", config).returncode == 0)
            assert os.readlink(f"/proc/{process.pid}/fd/2") == "/dev/null"
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (paced(group='lisen = "1";'), "listen"),
        (paced(group='listen = "db1:9777";'), "must be an IP address and a port"),
        (paced(group='listen = "127.0.0.1:65536";'), "must be an IP address and a port"),
        (paced(group='socket = "";'), "is empty"),
        (paced(group='token_file = "absent";'), "No such file"),
        ("monitors = { m = {}; }; serve = { monitors = { n = {}; }; };", "no monitor of this"),
        (paced("signal = {};"), "needs exactly one of"),
        (paced(source('file = "a"; pressure = "io";')), "needs exactly one of"),
        (paced(source('file = "a"; token_file = "t";')), "does not apply to a file source"),
        (paced(source('probe = "http://127.0.0.1/"; token_file = "";')), "is empty"),
        (paced(source('probe = "http://127.0.0.1/"; ca_file = "ca";')), "needs an https:// URL"),
        (paced(source('prometheus = "http://127.0.0.1/"; metric = "a|";')), "bare name"),
        (paced(source('file = "a";', "used")), "needs a source for signal too"),
        (paced(source('pressure = "disk";')), 'must be "io"'),
        (paced(source('pressure = "io"; rate = true;')), "does not apply to a pressure source"),
        (paced(source("command = [];")), "needs a program"),
        (paced(source('probe = "localhost/";')), "must be an http:// or https:// URL"),
        (paced(source('prometheus = "http://localhost/";')), "is required with prometheus"),
        (paced(source('prometheus = "http://localhost/"; metric = "a{b=1}";')), "bare name"),
        (paced(source('prometheus = "http://localhost/"; metric = "a"; idle = 0;')), "with per"),
        (paced('actuators = ({ file = "a"; });'), "on_pause"),
        (paced('actuators = ({ on_pause = "zero"; });'), "needs exactly one of file and"),
        (paced('actuators = ({ file = "a"; template = "{limt}"; });'), "passes nothing"),
        (paced('actuators = ({ file = "a"; template = "{paused}"; });'), "write a choice as"),
    ],
    ids=lambda value: "" if "monitors" in value else value,
)
def test_serve_and_check_refuse_a_mistake_alike(tmp_path, text, message):
    said = refusal(tmp_path / "t.conf", text)
    assert said.startswith(f"{tmp_path}/t.conf:")
    assert message in said
    assert tidegate("check", "-c", tmp_path / "t.conf").stderr == said


def test_sighup_applies_a_good_file_and_survives_a_bad_one(serve, tmp_path):
    replace(tmp_path / "signal", 0)
    daemon = serve(paced(FROM_FILE + TO_FILE))
    daemon.await_monitor(limit=2000)

    daemon.write(paced(FROM_FILE, "bussy = 1;"))
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: "error: " in daemon.log())
    status = daemon.call("status")
    assert (status["generation"], status["failed_reloads"]) == (1, 1)
    assert status["reload_error"].startswith(f"{daemon.config}:2: monitors.m.bussy")
    replace(tmp_path / "signal", 99)
    eventually(lambda: text_of(tmp_path / "limit") == "100\n")

    daemon.write(paced(FROM_FILE + TO_FILE, "busy = 9000;"))
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: text_of(tmp_path / "limit") == "2000\n")
    status = daemon.call("status")
    assert (status["generation"], status["reload_error"]) == (2, None)


@pytest.mark.parametrize("group", ['socket = "elsewhere";', TCP])
def test_a_reload_cannot_move_a_socket(serve, group):
    answer = serve(paced()).reload(paced(group=group))
    assert error_code(answer) == "bad_config"
    assert "cannot change without a restart" in answer["error"]["message"]


def test_a_reload_ends_a_hung_source_only_if_it_changes_it(serve, tmp_path):
    daemon = serve(paced(source(words(*HANG))))
    [child] = hung(daemon)
    assert daemon.reload(paced(source(words(*HANG)), "busy = 60;"))["generation"] == 2
    assert is_running(child)

    replace(tmp_path / "signal", 7)
    daemon.reload(paced(FROM_FILE))
    daemon.await_monitor(signal=7)
    eventually(lambda: not is_running(child))
    assert hung(daemon) == [child]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_is_clean_whatever_hangs(serve, tmp_path, how):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        probe = source(f'probe = "http://127.0.0.1:{deaf.getsockname()[1]}/";', "override")
        actuators = (
            'actuators = ({ file = "limit"; on_pause = "zero"; },'
            f'{{ {words(*HANG, "{limit}")} on_pause = "zero"; timeout = "1m"; }});'
        )
        daemon = serve(paced(source(words(*HANG)) + probe + actuators))
        children = hung(daemon, 2)
        eventually(lambda: text_of(tmp_path / "limit"))
        with daemon.connect():
            assert daemon.stop(how) == 0
    eventually(lambda: not any(map(is_running, children)))
    assert not daemon.socket.exists()
    assert text_of(tmp_path / "limit") == "100\n"


def test_a_command_inherits_no_descriptor_and_no_blocked_or_ignored_signal(serve, tmp_path):
    actuators = (
        f"actuators = ({{ {words('cp', '/proc/self/status', 'status{paused?:}')} }},"
        f"{{ {words('find', '/proc/self/fd/', '-fprintf', 'open{paused?:}', '%l ')} }});"
    )
    daemon = serve(paced(actuators, group=TCP, top='state_dir = "state";'))
    eventually(lambda: not any(each["pending"] for each in daemon.monitor()["actuators"]))
    masks = dict(line.split(":", 1) for line in text_of(tmp_path / "status").splitlines())
    standard_signals = 2**31 - 1
    assert [int(masks[key], 16) & standard_signals for key in ("SigBlk", "SigIgn")] == [0, 0]
    opened = text_of(tmp_path / "open")
    assert "/dev/null" in opened
    assert [kind for kind in ("socket:", "anon_inode:", "memfd:", "/state") if kind in opened] == []


def test_as_a_containers_first_process_it_reaps_what_commands_leave(serve):
    def adopt_orphans():
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    job = f'signal = {{ {words(*HANG)} timeout = "100ms"; }};'
    daemon = serve(paced(job), preexec_fn=adopt_orphans)
    children = hung(daemon, 2)
    eventually(lambda: not any(Path("/proc", child).exists() for child in children))


def test_reloads_among_requests_lose_nothing_and_leak_nothing(serve, tmp_path):
    def file(round_number):
        scaled = source(f"{words('echo', '1')} scale = {round_number + 1};")
        return paced(scaled + TO_FILE, group=TCP, top='state_dir = "state";')

    def held():
        return [len(os.listdir(f"/proc/{daemon.process.pid}/{kind}")) for kind in ("fd", "task")]

    def reload(round_number):
        daemon.write(file(round_number))
        daemon.process.send_signal(signal.SIGHUP)
        assert "generation" in daemon.call("reload")

    def read(_):
        assert daemon.http("GET", "/metrics", tcp=True).status == 200
        assert daemon.http("GET", "/check/a/b/m", tcp=True).status in (200, 417, 429, 500)

    def overrule(limit):
        assert daemon.call("set_limit", name="m", limit=limit)["limit"] == limit

    quiet = paced(TO_FILE, group=TCP, top='state_dir = "state";')
    daemon = serve(quiet)
    before = held()
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(lambda step=step: [step(index) for index in range(40)])
            for step in (reload, read, overrule)
        ]
        for run in runs:
            run.result(4 * PATIENCE)
    eventually(lambda: text_of(tmp_path / "limit") == "39\n")
    daemon.reload(quiet)
    # A sanitizer may start a thread of its own.
    eventually(lambda: all(now <= then + 1 for now, then in zip(held(), before, strict=True)))
    assert daemon.call("status")["failed_reloads"] == 0


@pytest.mark.parametrize("mark", ["", "@"])
def test_it_tells_systemd_that_it_listens(serve, tmp_path, mark):
    name = f"{mark}{tmp_path}/notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(name.replace("@", "\0"))
        systemd.settimeout(PATIENCE)
        serve(paced(), env={**os.environ, "NOTIFY_SOCKET": name})
        assert systemd.recv(100) == b"READY=1"
