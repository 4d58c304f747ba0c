"""Every shipped configuration works as it stands."""

import shutil

import pytest
from driver import ROOT, tidegate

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


def test_the_request_in_the_monitor_files_comment_works(pipe):
    text = (ROOT / "conf" / "monitor.conf").read_text()
    request = text.split("echo '")[1].split("'")[0]
    answer = pipe(text).send(request.encode())
    assert (answer["limit"], answer["action"]) == (100, "down")
