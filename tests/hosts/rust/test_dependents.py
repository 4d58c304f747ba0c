"""A user's own program, which takes the crate from this repository's last commit by its git URL."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
MANIFEST = f"""
[package]
name = "dependent"
edition = "2024"

[dependencies]
tidegate = {{ git = "{ROOT.as_uri()}" }}
"""
NOTHING_INSTALLED = {"TIDEGATE_NO_PKG_CONFIG": "1", "LD_LIBRARY_PATH": ""}


def build(folder, environment):
    """Builds the manual's program, and deletes all of the build but that."""
    manual = (ROOT / "docs/rust.md").read_text()
    (folder / "src").mkdir()
    (folder / "src/main.rs").write_text(re.search(r"```rust\n(.*?)```", manual, re.DOTALL)[1])
    (folder / "Cargo.toml").write_text(MANIFEST)
    environment = os.environ | environment | {"CARGO_TARGET_DIR": str(folder / "target")}
    subprocess.run(["cargo", "build", "--quiet"], cwd=folder, env=environment, check=True)
    program = shutil.move(folder / "target/debug/dependent", folder)
    shutil.rmtree(folder / "target")
    return program


def route(program, **environment):
    return subprocess.run(
        [program, ROOT / "conf/canary.conf", "staff"],
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.fixture(scope="module")
def bundled(tmp_path_factory):
    return build(tmp_path_factory.mktemp("bundled"), NOTHING_INSTALLED)


def test_an_installed_library_is_linked(tmp_path):
    program = build(tmp_path, {})
    assert route(program, LD_LIBRARY_PATH=os.environ["LD_LIBRARY_PATH"]).stdout == "canary\n"
    assert "libtidegate.so.1" in subprocess.check_output(["ldd", program], text=True)


def test_a_bundled_program_runs_alone_and_repairs_its_policies(bundled, tmp_path):
    assert "libtidegate" not in subprocess.check_output(["ldd", bundled], text=True)
    assert route(bundled, TMPDIR=tmp_path).stdout == "canary\n"
    (folder,) = tmp_path.iterdir()
    (folder / "adaptive.so").write_text("damaged")
    assert route(bundled, TMPDIR=tmp_path).stdout == "canary\n"
    assert sorted(path.name for path in tmp_path.glob("*/*")) == ["adaptive.so", "classic.so"]


def test_a_bundled_library_keeps_its_own_names_to_itself(bundled):
    names = subprocess.check_output(["nm", "--defined-only", bundled], text=True)
    assert " t json_load" in names
    assert " t library_log\n" in names


@pytest.mark.parametrize("fault", ["open to others", "a link"])
def test_policies_are_not_run_from_a_doubtful_folder(bundled, tmp_path, fault):
    assert route(bundled, TMPDIR=tmp_path).returncode == 0
    (folder,) = tmp_path.iterdir()
    if fault == "a link":
        folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    else:
        folder.chmod(0o770)
    refused = route(bundled, TMPDIR=tmp_path)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "not a folder of this user's alone" in refused.stderr
