"""The Python client, as pip installs it, against a real daemon."""

import contextlib
import importlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import types

import pytest
from daemon import TCP, eventually, paced, replace, text_of
from driver import PATIENCE, ROOT, tidegate
from installed import run

PACKAGE = "host-shims/python"
PACE_TOKEN = "pace-0123456789abcdef"
FIXED = "monitors = { m = { limit = 1000; min_limit = 1; max_limit = 100000; }; };"
# Notes the time and size of each batch.
WORKER = """
import json, sys, time, tidegate
pacer = tidegate.Pacer("m", **json.loads(sys.argv[1]))
for size in pacer.batches():
    print(time.monotonic(), size, flush=True)
    time.sleep(size / int(sys.argv[2]))
"""


def pip_install(folder, requirement):
    """With no registry: the build's own needs come from Debian's wheels."""
    offline = ["--isolated", "--no-index", "--find-links", "/usr/share/python-wheels"]
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        *offline,
        "--no-cache-dir",
        "--target",
        folder,
        requirement,
    )
    return folder


def copy_of_the_package(folder):
    """Since pip builds in the folder that it is given."""
    litter = shutil.ignore_patterns("build", "*.egg-info", "__pycache__")
    return shutil.copytree(ROOT / PACKAGE, folder / PACKAGE, ignore=litter)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("python")
    return pip_install(folder / "site", copy_of_the_package(folder))


@pytest.fixture
def client(installed, monkeypatch):
    """The package, with an alarm, since it would wait for a batch for ever."""
    monkeypatch.syspath_prepend(installed)
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test waited too long"))
    signal.alarm(PATIENCE)
    yield importlib.import_module("tidegate")
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


@pytest.fixture
def daemon(serve, tmp_path):
    replace(tmp_path / "pace-token", PACE_TOKEN + "\n", 0o600)
    return serve(f'{FIXED} serve = {{ {TCP} pace_token_file = "pace-token"; }};')


@pytest.fixture
def worker(installed, tmp_path):
    """worker(**arguments) starts a process that asks for ever. Its `batches()` are (time, size)."""
    with contextlib.ExitStack() as stack:

        def start(speed=100_000, **arguments):
            name = tmp_path / f"worker-{time.monotonic_ns()}"
            output, errors = name.with_suffix(".out"), name.with_suffix(".err")
            process = subprocess.Popen(
                [sys.executable, "-S", "-c", WORKER, json.dumps(arguments), str(speed)],
                env={"PYTHONPATH": str(installed)},
                stdout=stack.enter_context(output.open("w")),
                stderr=stack.enter_context(errors.open("w")),
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            process.errors = lambda: text_of(errors)
            process.batches = lambda: [
                (float(at), int(size)) for at, size in re.findall(r"(\S+) (\d+)\n", text_of(output))
            ]
            return process

        yield start


@pytest.fixture
def requests(client, monkeypatch):
    """What the client sends, on its way to the real daemon."""
    sent, post = [], client._daemon.Daemon.post

    def noting(self, op, body, timeout):
        sent.append(json.loads(body))
        return post(self, op, body, timeout)

    monkeypatch.setattr(client._daemon.Daemon, "post", noting)
    return sent


def test_pip_installs_it_from_a_git_url_with_its_types(installed, tmp_path):
    copy_of_the_package(tmp_path / "origin")
    git = ["git", "-C", tmp_path / "origin", "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        run(*git, *words, env={**os.environ, "GIT_CONFIG_GLOBAL": os.devnull})
    site = pip_install(tmp_path / "site", f"git+file://{tmp_path}/origin#subdirectory={PACKAGE}")
    version = re.search(r"\d+\.\d+\.\d+", tidegate("--version").stdout)[0]
    for folder in (site, installed):
        assert {each.name for each in folder.iterdir()} == {
            "tidegate",
            f"tidegate-{version}.dist-info",
        }
        assert (folder / "tidegate/py.typed").exists()
    run(sys.executable, "-S", "-c", "from tidegate import Pacer", cwd=site)


def test_four_workers_keep_one_limit(daemon, worker):
    local = {"socket": str(daemon.socket)}
    remote = {"url": f"http://{daemon.address}/", "token": PACE_TOKEN}
    workers = [
        worker(2000, **local),
        worker(5000, **remote),
        worker(5000, **local),
        worker(**remote),
    ]
    eventually(lambda: all(len(each.batches()) > 3 for each in workers))
    began, seconds = time.monotonic(), 8
    time.sleep(seconds)
    rates = [
        sum(size for at, size in each.batches() if began <= at < began + seconds) / seconds
        for each in workers
    ]
    print(rates)
    assert 950 <= sum(rates) <= 1050
    assert min(rates) >= 200


def test_it_does_nothing_while_the_daemon_is_away_or_paused(daemon, worker):
    daemon.crash()
    job = worker(socket=str(daemon.socket))
    eventually(lambda: f"waiting for tidegate at {daemon.socket}" in job.errors(), job.errors)
    assert job.batches() == []
    daemon.start()
    eventually(job.batches, job.errors)
    assert "answers again" in job.errors()

    for halt, go_on in [
        (daemon.crash, daemon.start),
        (lambda: daemon.command("pause", "m"), lambda: daemon.command("resume", "m")),
    ]:
        halt()
        before = len(job.batches())
        time.sleep(0.7)
        assert len(job.batches()) <= before + 1  # one may have been on its way
        go_on()
        eventually(lambda before=before: len(job.batches()) > before + 3, job.errors)
    assert job.errors().count("tidegate holds m: paused") == 1


def test_it_says_that_it_waits_for_a_signal(serve, worker):
    job = worker(socket=str(serve(paced()).socket))
    eventually(lambda: "tidegate holds m: no_signal" in job.errors(), job.errors)
    assert job.batches() == []


def test_each_batch_is_reported_once_even_the_last(client, daemon, requests):
    pacer = client.Pacer("m", socket=daemon.socket, client='a "name" é')
    pacer.report(remaining=900)
    sizes = []
    for size in pacer.batches():
        sizes.append(size)
        if len(sizes) == 2:
            pacer.report(1)
            pacer.report(3, remaining=700)
        if len(sizes) == 3:
            pacer.report(2)
            break
    assert [each["done"] for each in requests if each["done"]] == [sizes[0], 3, 2]
    assert [each["remaining"] for each in requests if each.get("remaining")] == [900, 700]
    assert {each["client"] for each in requests} == {'a "name" é'}


def test_max_batch_bounds_each_batch(client, daemon):
    batches = client.Pacer("m", socket=daemon.socket).batches(max_batch=7)
    assert [next(batches) for _ in range(5)] == [7] * 5
    with pytest.raises(client.Error, match="max_batch must be above 0"):
        next(client.Pacer("m", socket=daemon.socket).batches(0))


def test_remaining_reaches_the_forecast(client, serve, tmp_path):
    replace(tmp_path / "signal", 1)
    daemon = serve(paced('signal = { file = "signal"; timeout = "30s"; };'))
    pacer = client.Pacer("m", socket=daemon.socket)
    for _ in pacer.batches():
        pacer.report(remaining=12345)
        if (daemon.monitor().get("forecast") or {}).get("remaining") == 12345:
            break


def test_a_job_can_end_while_the_daemon_is_away(client, daemon, requests):
    pacer = client.Pacer("m", socket=daemon.socket)
    for _ in pacer.batches():
        pacer.report(7)
        daemon.crash()
        break
    daemon.start()
    requests.clear()
    next(pacer.batches())
    assert requests[0]["done"] == 7


def test_default_names_differ_between_objects_and_after_a_fork(installed):
    script = """import os, tidegate
first, second = (tidegate.Pacer("m", socket="s") for _ in "12")
child = os.fork()
os.write(1, f"{first.client}\\n{second.client}\\n{first.client}\\n".encode())
child and os.wait()"""
    names = run(sys.executable, "-c", script, cwd=installed).split()
    assert (len(names), len(set(names))) == (6, 4)


def test_a_wrong_name_or_token_is_a_clear_exception(client, daemon, tmp_path):
    url = f"http://{daemon.address}"
    for monitor, arguments, kind, words in [
        ("typo", {"socket": daemon.socket}, client.NotFound, 'no monitor named "typo"'),
        ("typo", {"url": url, "token": PACE_TOKEN}, client.NotFound, "no monitor named"),
        ("m", {"url": url}, client.Unauthorized, "Bearer TOKEN"),
        ("m", {"url": url, "token": "s3cret" * 4}, client.Unauthorized, "token"),
        ("m", {"url": url, "token": "s3cret\r\nX: y"}, client.Unauthorized, "one word"),
        ("m", {"url": url, "token_file": tmp_path / "none"}, client.Unauthorized, "cannot read"),
        ("m", {"url": url + "/elsewhere"}, client.NotFound, "path"),
        ("m", {"socket": daemon.socket, "client": "c" * 5000}, client.Error, "client"),
        ("m", {"socket": tmp_path / ("s" * 200)}, client.Error, "too long"),
    ]:
        with pytest.raises(client.Error, match=words) as raised:
            next(client.Pacer(monitor, **arguments).batches())
        assert raised.type is kind
        assert "s3cret" not in str(raised.value)


def test_a_token_file_may_be_rotated_and_saved_by_any_editor(client, daemon, tmp_path):
    replace(tmp_path / "mine", f"\ufeff{PACE_TOKEN}\r\n")
    batches = client.Pacer(
        "m", url=f"http://{daemon.address}", token_file=tmp_path / "mine"
    ).batches()
    assert next(batches) > 0
    for name in ("pace-token", "mine"):
        replace(tmp_path / name, PACE_TOKEN.upper(), 0o600)
    assert daemon.command("reload").returncode == 0
    assert next(batches) > 0


@pytest.mark.parametrize(
    "answer",
    [
        (200, "ok"),
        (200, "{}"),
        (200, '{"batch": -1, "wait": 9}'),
        (200, '{"batch": true}'),
        (302, "{}"),
    ],
)
def test_another_servers_answer_is_no_batch(client, site, answer):
    site.answer = lambda: answer
    with pytest.raises(client.Error, match=r"not tidegate's|neither a batch nor a wait"):
        next(client.Pacer("m", url=site.url).batches())


def test_it_waits_out_a_busy_daemon_and_a_proxys_errors(client, site):
    busy = '{"error": {"code": "busy", "message": "stopping"}}'
    answers = [(429, busy), (502, "<html>"), (200, '{"batch": 0, "wait": 5}')]
    site.answer = lambda: answers.pop(0) if answers else (200, '{"batch": 9}')
    assert (next(client.Pacer("m", url=site.url).batches()), answers) == (9, [])


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"socket": "s", "url": "http://127.0.0.1"},
        {"url": "127.0.0.1:9777"},
        {"url": "http://user:s3cret@127.0.0.1"},
        {"url": "http://127.0.0.1", "token": "t", "token_file": "f"},
    ],
)
def test_a_wrong_address_is_refused_at_once(client, arguments):
    with pytest.raises(ValueError, match=r"url|token"):
        client.Pacer("m", **arguments)


def test_a_wrong_report_is_refused(client, daemon):
    pacer = client.Pacer("m", socket=daemon.socket)
    with pytest.raises(RuntimeError, match="inside the loop"):
        pacer.report(1)
    for _ in pacer.batches():
        with pytest.raises(ValueError, match="done must be 0 or more, not -1"):
            pacer.report(-1)  # as a cursor's rowcount may be
        with pytest.raises(TypeError):
            pacer.report(remaining=0.5)
        break


def test_the_manuals_loop_works(client, serve, tmp_path, monkeypatch):
    (listing,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    serve(FIXED.replace("m = {", "backfill = {"))
    (tmp_path / "backfill.conf.sock").symlink_to("serve.conf.sock")
    monkeypatch.chdir(tmp_path)
    table = types.SimpleNamespace(rows=300)

    def delete_old_rows(limit):
        deleted = min(limit, table.rows)
        table.rows -= deleted
        return deleted

    exec(listing, {"delete_old_rows": delete_old_rows})
    assert table.rows == 0
