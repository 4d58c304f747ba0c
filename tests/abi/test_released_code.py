"""Policies and hosts that were built against a release's headers, on today's library and on
one whose structs have all grown."""

import re
import shutil
from pathlib import Path

import pytest
from driver import ROOT, error_code
from headers import Headers
from installed import InstalledPipe, cc, run

HERE = Path(__file__).parent
TODAY = Headers(ROOT / "include")


def build_policy(include, source, target):
    cc("-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-I", include, source, "-o", target)


@pytest.fixture
def example(release, build, tmp_path):
    build_policy(release / "include", release / "policy/aimd_v1.c", tmp_path / "aimd_v1.so")
    with InstalledPipe(
        build.prefix, tmp_path, (release / "policy/aimd.conf").read_text()
    ) as running:
        yield running


def tick(running, now, signal):
    answer = running.call("tick", name="backfill", now=now, signal=signal)
    return answer["action"], answer["limit"]


def test_the_example_keeps_its_settings_scratch_and_metrics(example):
    assert example.call("status")["plugin"] == "aimd"
    assert tick(example, 0, 80) == ("down", 4000)
    assert tick(example, 1999, 80) == ("hold", 4000)
    assert tick(example, 2000, 80) == ("down", 2000)
    assert tick(example, 3000, 0) == ("up", 2100)
    assert example.metrics()['tidegate_policy_aimd_cuts_total{monitor="backfill"}'] == 2


@pytest.mark.parametrize(
    ("major", "minor"), [(TODAY.major, TODAY.minor + 1), (TODAY.major + 1, 0), (TODAY.major - 1, 0)]
)
def test_a_newer_minor_or_another_major_is_refused(example, release, tmp_path, major, minor):
    include = shutil.copytree(release / "include", tmp_path / "include")
    base = include / "tidegate/base.h"
    for part, number in (("MAJOR", major), ("MINOR", minor)):
        base.write_text(re.sub(rf"ABI_{part} \d+", f"ABI_{part} {number}", base.read_text()))
    assert tick(example, 0, 80) == ("down", 4000)
    build_policy(include, release / "policy/aimd_v1.c", tmp_path / "aimd_v1.so")

    refusal = example.call("reload")
    assert error_code(refusal) == "bad_config"
    versions = f"ABI version {major}.{minor}, and this library has {TODAY.major}.{TODAY.minor}"
    assert versions in refusal["error"]["message"]
    assert tick(example, 1000, 0) == ("up", 4100)


def test_a_router_policy_gets_its_backend_s_verdict_in_every_state(release, build, tmp_path):
    build_policy(release / "include", HERE / "other_hooks.c", tmp_path / "other_hooks.so")
    text = """plugin = "./other_hooks.so";
              routers = { r = { backends = { only = {}; spare = {}; }; }; };"""
    with InstalledPipe(build.prefix, tmp_path, text) as running:
        for state, verdict in [("connecting", "queue"), ("failed", "reject"), ("ready", "send")]:
            running.call("backend", name="r", backend="only", state=state)
            answer = running.call("route", name="r", attrs={})
            assert (answer["verdict"], answer["backend"]) == (verdict, "only")


@pytest.mark.parametrize("policy_is_as_old", [True, False])
def test_each_struct_is_taken_at_its_released_size_and_at_a_newer_one(
    release, build, policy_is_as_old, tmp_path
):
    include = release / "include" if policy_is_as_old else build.include
    build_policy(include, HERE / "other_hooks.c", tmp_path / "other_hooks.so")
    link = ["-L", build.prefix / "lib", "-ltidegate", f"-Wl,-rpath,{build.prefix}/lib"]
    cc("-I", release / "include", HERE / "sizes.c", "-o", tmp_path / "sizes", *link)
    (tmp_path / "sizes.conf").write_text("""
        plugin = "./other_hooks.so"; state_dir = "state";
        monitors = { monitor = { plugin = "classic"; enabled = true; }; };
        gates = { cutover = { kind = "cutover"; }; reassign = { kind = "reassign"; };
                  maintenance = { kind = "maintenance"; }; };
        routers = { router = { backends = { only = {}; }; }; };
    """)
    lines = [line.split() for line in run(tmp_path / "sizes", cwd=tmp_path).splitlines()]

    # Far too short; a word short; as released; longer, with zeros; longer, with a new member set.
    expected = {
        "question": ["refused", "refused", "taken", "taken", "refused"],
        "answer": ["refused", "refused", "taken", "taken", "taken"],
    }
    assert len(lines) == (HERE / "sizes.c").read_text().count("\n    TRY(")
    assert [line for line in lines if line[2:] != expected[line[1]]] == []
