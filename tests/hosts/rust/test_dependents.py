"""A user's own program, which takes the crate by a git URL as the manual says."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
MANUAL = (ROOT / "docs/rust.md").read_text()
NOTHING_INSTALLED = {"TIDEGATE_NO_PKG_CONFIG": "1", "LD_LIBRARY_PATH": ""}


@pytest.fixture(scope="module")
def url():
    """A repository of the tree as it stands, which may be edited, shallow or from an archive."""
    # Cargo keeps a copy for each URL and commit, so neither changes without cause.
    repository = ROOT / "build/rust/tidegate.git"
    date = "2020-01-01T00:00:00Z"
    environment = {"PATH": os.environ["PATH"], "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    git = ["git", f"--git-dir={repository}", "-c", "user.name=test", "-c", "user.email=test@test"]
    shutil.rmtree(repository, ignore_errors=True)
    for step in ["init -q --bare", "--work-tree=. add --all", "--work-tree=. commit -qm tree"]:
        subprocess.run([*git, *step.split()], cwd=ROOT, env=environment, check=True)
    return repository.as_uri()


def cargo_build(folder, url, environment):
    """Builds the manual's program, after the manual's command."""
    (folder / "src").mkdir()
    (folder / "src/main.rs").write_text(re.search(r"```rust\n(.*?)```", MANUAL, re.DOTALL)[1])
    (folder / "Cargo.toml").write_text('[package]\nname = "dependent"\nedition = "2024"\n')
    add = re.search(r"`(cargo add tidegate --git) URL`", MANUAL)[1]
    subprocess.run([*add.split(), url], cwd=folder, check=True)
    return subprocess.run(
        ["cargo", "build", "--quiet"],
        cwd=folder,
        env=os.environ | environment | {"CARGO_TARGET_DIR": str(folder / "target")},
        capture_output=True,
        text=True,
        check=False,
    )


def build(folder, url, environment):
    """Gives the program, and deletes the rest of the build."""
    done = cargo_build(folder, url, environment)
    assert done.returncode == 0, done.stderr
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
def bundled(tmp_path_factory, url):
    return build(tmp_path_factory.mktemp("bundled"), url, NOTHING_INSTALLED)


def test_an_installed_library_is_linked(tmp_path, url):
    program = build(tmp_path, url, {})
    assert route(program, LD_LIBRARY_PATH=os.environ["LD_LIBRARY_PATH"]).stdout == "canary\n"
    assert "libtidegate.so.1" in subprocess.check_output(["ldd", program], text=True)


def test_an_older_library_is_passed_over_and_a_failed_build_gives_both_causes(tmp_path, url):
    prefix = shutil.copytree(Path(os.environ["LD_LIBRARY_PATH"]).parent, tmp_path / "prefix")
    header = prefix / "include/tidegate/host/library.h"
    header.write_text(header.read_text().replace("tidegate_upkeep(", "older("))
    environment = {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig"), "CC": "no-such-compiler"}
    done = cargo_build(tmp_path, url, environment)
    assert done.returncode
    for words in ["is too old, and lacks tidegate_upkeep", "no-such-compiler", "apt-get install"]:
        assert words in done.stderr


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
