"""The examples, built and run from a moved prefix."""

import contextlib
import json
import random
import re
import shutil
import signal
import subprocess
import sys
import threading
import time

import pytest
from driver import PATIENCE, ROOT
from installed import InstalledPipe, cc, cmake_build, example, pkg_config, run

CUTS = 'tidegate_policy_aimd_cuts_total{monitor="backfill"}'


@contextlib.contextmanager
def started(*command):
    """A process whose output ends if it hangs, so that reading it cannot hang the test."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **pipes) as process:
        watchdog = threading.Timer(PATIENCE, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def line_with(process, text):
    found = next((line for line in process.stdout if text in line), None)
    assert found, f"no line has {text!r}"
    return found


def fixed_at(limit, name):
    return (
        f"monitors = {{ {name} = {{ enabled = true; limit = {limit}; min_limit = {limit}; }}; }};"
    )


@pytest.fixture(params=["pkg-config", "cmake"])
def daemon(request, prefix, tmp_path):
    source = example(prefix, "minimal")
    if request.param == "cmake":
        return cmake_build(prefix, source, tmp_path / "build") / "daemon"
    flags = [*pkg_config(prefix, "--cflags", "--libs"), f"-Wl,-rpath,{prefix}/lib"]
    cc(source / "daemon.c", "-o", tmp_path / "daemon", *flags)
    return tmp_path / "daemon"


def test_the_daemon_starts_broken_then_reloads_publishes_and_ends(daemon, tmp_path):
    config = tmp_path / "daemon.conf"
    config.write_text("monitors = {")
    with started(daemon, config) as process:
        assert "daemon.conf:1:" in line_with(process, "error: ")
        assert line_with(process, "limit ") == "limit 0\n"

        config.write_text(fixed_at(700, "backfill"))
        process.send_signal(signal.SIGHUP)
        line_with(process, "generation 1")
        assert line_with(process, "limit ") == "limit 700\n"

        config.write_text(fixed_at(900, "backfill").replace("enabled", "enabeld"))
        process.send_signal(signal.SIGHUP)
        assert "enabeld" in line_with(process, "error: ")
        assert line_with(process, "limit ") == "limit 700\n"

        process.send_signal(signal.SIGUSR1)
        assert line_with(process, "tidegate_monitor_limit{").endswith(" 700\n")
        process.terminate()
        assert process.wait() == 0


def test_the_daemons_configuration_is_accepted(prefix):
    config = example(prefix, "minimal/daemon.conf")
    assert "backfill" in run(prefix / "bin/tidegate", "check", "-c", config)


def listings(page):
    return re.findall(r"^```c\n(.*?)^```$", (ROOT / "docs" / page).read_text(), re.M | re.S)


def test_the_manual_lists_the_daemon_verbatim():
    assert (ROOT / "examples/minimal/daemon.c").read_text() in listings("embedding.md")


def test_the_manual_quotes_the_policy_verbatim():
    source = (ROOT / "examples/policy/aimd_v1.c").read_text()
    assert "\n".join(listings("policies.md")) == source
    page = (ROOT / "docs/policies.md").read_text()
    assert (ROOT / "examples/policy/aimd.conf").read_text() in page


def test_the_manuals_commands_build_and_try_the_policy(prefix, tmp_path):
    page = (ROOT / "docs/policies.md").read_text()
    (commands,) = re.findall(r"^```sh\n(.*?)^```$", page, re.M | re.S)
    (tmp_path / "aimd_v1.c").write_text("\n".join(listings("policies.md")))
    shutil.copy(ROOT / "examples/policy/aimd.conf", tmp_path)
    paths = f'export PATH="{prefix}/bin:$PATH" PKG_CONFIG_PATH="{prefix}/lib/pkgconfig"\n'
    output = run("sh", "-ec", paths + commands, cwd=tmp_path)
    (answer,) = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    assert (answer["action"], answer["limit"]) == ("down", 4000)
    assert "adaptive" in output


@pytest.fixture(scope="module", params=["cc", "cmake"])
def aimd(request, prefix, tmp_path_factory):
    """A folder outside the tree, with aimd_v1.so, aimd_v2.so and aimd.conf."""
    folder = tmp_path_factory.mktemp("aimd")
    shutil.copytree(example(prefix, "policy"), folder, dirs_exist_ok=True)
    if request.param == "cmake":
        return cmake_build(prefix, folder, folder / "build")
    flags = ["-O2", "-shared", "-fPIC", "-fvisibility=hidden", *pkg_config(prefix, "--cflags")]
    for name in ("aimd_v1", "aimd_v2"):
        cc(*flags, f"{name}.c", "-o", f"{name}.so", cwd=folder)
    return folder


def aimd_config(aimd, version):
    return (aimd / "aimd.conf").read_text().replace("./aimd_v1.so", f"{aimd}/aimd_v{version}.so")


def tick(running, level, now=0):
    answer = running.call("tick", name="backfill", now=now, signal=level)
    return answer["action"], answer["limit"]


def test_two_versions_swap_both_ways_in_one_host(aimd, prefix, tmp_path):
    with InstalledPipe(prefix, tmp_path, aimd_config(aimd, 1)) as running:

        def swap_to(version):
            answer = running.reload(aimd_config(aimd, version))
            assert (answer["plugin"], answer["version"]) == ("aimd", str(version))

        # Time stands still, so only a reset of the scratch block can end a cooldown.
        assert tick(running, 80) == ("down", 4000)
        assert tick(running, 0) == ("up", 4100)
        swap_to(1)
        assert tick(running, 80) == ("hold", 4100)

        swap_to(2)
        assert tick(running, None) == ("unavailable", 4100)
        assert running.metrics()[CUTS] == 1
        assert tick(running, 80) == ("down", 2050)
        assert tick(running, 0) == ("up", 2870)  # half way to 90% of 4100

        swap_to(1)
        assert tick(running, None) == ("unavailable", 2870)
        assert running.metrics()[CUTS] == 2
        assert tick(running, 80) == ("down", 1435)

        swap_to(2)
        assert tick(running, 0) == ("up", 1535)  # it has forgotten 4100
        assert running.metrics()[CUTS] == 3


@pytest.mark.parametrize("version", [1, 2])
def test_cuts_are_a_cooldown_apart(aimd, version, prefix, tmp_path):
    with InstalledPipe(prefix, tmp_path, aimd_config(aimd, version)) as running:
        assert [tick(running, 80, now)[1] for now in (0, 1999, 2000)] == [4000, 4000, 2000]


def test_the_policys_own_key_is_shown_checked_and_obeyed(aimd, prefix, tmp_path):
    assert "decrease = 0.5;" in run(prefix / "bin/tidegate", "check", "-c", aimd / "aimd.conf")
    text = aimd_config(aimd, 1)
    with InstalledPipe(prefix, tmp_path, text.replace("0.5", "0.75")) as running:
        assert tick(running, 80) == ("down", 6000)
        assert "decrease" in running.reload(text.replace("0.5", "1.5"))["error"]["message"]
        assert tick(running, 80, now=2000) == ("down", 4500)


class Copying:
    def __init__(self, prefix, folder):
        self.folder = folder
        self.source, self.target, self.config = folder / "from", folder / "to", folder / "copy.conf"
        self.content = random.Random(1).randbytes((1 << 20) + 123)
        self.source.write_bytes(self.content)
        self.config.write_text(fixed_at(1024, "copy"))
        script = example(prefix, "paced-copy/paced_copy.py")
        self.with_defaults = [sys.executable, script, self.source, self.target]
        self.command = [*self.with_defaults, "-c", self.config]

    def refusal(self):
        with started(*self.command) as process:
            output = process.stdout.read()
            assert process.wait() == 1
        assert "Traceback" not in output
        return output

    def made(self):
        return {path.name for path in self.folder.iterdir()} - {"from", "copy.conf"}


@pytest.fixture
def copying(prefix, tmp_path):
    return Copying(prefix, tmp_path)


@pytest.mark.parametrize("length", [0, 1 << 20])
def test_a_copy_with_the_shipped_file_has_the_same_bytes_and_mode(copying, length):
    copying.source.write_bytes(copying.content[:length])
    copying.source.chmod(0o600)
    run(*copying.with_defaults)
    assert copying.target.read_bytes() == copying.content[:length]
    assert copying.target.stat().st_mode & 0o777 == 0o600
    assert copying.made() == {"to"}


def test_a_copy_slows_on_latency_and_never_outruns_its_limit(copying):
    # Any real read takes longer than this `busy`, whatever else the machine is doing.
    copying.config.write_text(
        'plugin = "classic"; monitors = { copy = { enabled = true; busy = 1e-9;'
        " limit = 1024; min_limit = 512; ramp_down = 256; }; };"
    )
    began = time.monotonic()
    rows = [line.split() for line in run(*copying.command).splitlines()[1:]]
    assert time.monotonic() - began >= 1  # 1 MiB at no more than 1 MiB a second
    assert copying.target.read_bytes() == copying.content

    expected, before = 1024, 0
    for _, latency, limit, copied in rows:
        expected = expected if latency == "-" else max(512, expected - 256)
        assert int(limit) == expected
        assert int(copied) - before <= expected / 4
        before = int(copied)
    assert expected == 512


@pytest.mark.parametrize("name", ["to", "to.part"])
def test_a_copy_overwrites_nothing(copying, name):
    (copying.folder / name).write_text("precious")
    assert "exists" in copying.refusal()
    assert (copying.folder / name).read_text() == "precious"
    assert copying.made() == {name}


@pytest.mark.parametrize(
    ("text", "cause"), [("monitors = {", "copy.conf:1:"), (fixed_at(1, "other"), "no monitor")]
)
def test_a_copy_with_a_bad_file_says_why_and_leaves_nothing(copying, text, cause):
    copying.config.write_text(text)
    assert cause in copying.refusal()
    assert not copying.made()


def test_an_interrupted_copy_leaves_nothing(copying):
    copying.config.write_text(fixed_at(1, "copy"))
    with started(*copying.command) as process:
        line_with(process, "copied_KiB")
        process.terminate()
        line_with(process, "interrupted")
        assert process.wait() == 1
    assert not copying.made()
