"""Another project pulls tidegate from a git URL, as docs/install.md shows."""

import json
import re
import shutil

import pytest
from driver import ROOT
from installed import cached, run

SOURCES = ["CMakeLists.txt", "cmake", "cli", "include", "lib", "plugin"]
HOST = r"""
#include <stdio.h>
#include <tidegate/host.h>

int main(int argc, char **argv)
{
    struct tidegate_options options = {.size = sizeof options, .config_path = argv[argc - 1]};
    struct tidegate_error error = {0};
    struct tidegate *library = tidegate_open(&options, &error);

    if (error.code)
        return puts(error.message), 1;
    struct tidegate_monitor *monitor = tidegate_monitor_open(library, "backfill");
    for (int tick = 0; tick < 2; tick++) {
        struct tidegate_readings readings = {.size = sizeof readings};
        struct tidegate_pace pace = {.size = sizeof pace};

        readings.signal.known = true;
        readings.signal.value = tick ? 0 : 80;
        if (tidegate_monitor_tick(monitor, tick * 1000, &readings, &pace, NULL))
            return 1;
        printf("%lld\n", (long long)pace.limit);
    }
    tidegate_close(library);
    return 0;
}
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The outside project, built. Its repository has this tree's files, committed or not."""
    repository, folder = tmp_path_factory.mktemp("repository"), tmp_path_factory.mktemp("project")
    run("cp", "-r", *SOURCES, repository, cwd=ROOT)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "-m", "Release")

    shown = re.search(r"^```cmake\n(.*?)^```", (ROOT / "docs/install.md").read_text(), re.M | re.S)
    pinned = shown[1].replace("YOUR_URL", repository.as_uri())
    (folder / "CMakeLists.txt").write_text(
        pinned.replace("YOUR_COMMIT", run(*git, "rev-parse", "HEAD").strip())
    )
    (folder / "host.c").write_text(HOST)
    shutil.copy(ROOT / "examples/policy/aimd_v1.c", folder / "my_policy.c")
    settings = [f"-DCMAKE_C_COMPILER={cached('CMAKE_C_COMPILER')}", "-G", cached("CMAKE_GENERATOR")]
    run("cmake", "-B", "build", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", *settings, cwd=folder)
    run("cmake", "--build", "build", "--target", "host", "my_policy", cwd=folder)
    return folder


def limits(project, plugin):
    """After a busy tick, and then an idle one."""
    monitors = "monitors = { backfill = { enabled = true; limit = 8000; }; };"
    (project / "host.conf").write_text(f'plugin = "{plugin}"; {monitors}')
    return [int(line) for line in run(project / "build/host", project / "host.conf").split()]


def test_its_host_is_paced_by_the_shipped_policies(project):
    assert limits(project, "classic") == [6000, 6500]
    assert limits(project, "adaptive")[0] < 8000


def test_its_host_is_paced_by_its_own_policy(project):
    assert limits(project, "build/my_policy.so") == [4000, 4100]


def test_it_keeps_its_own_flags_and_needs_none_of_the_commands_libraries(project):
    compiled = json.loads((project / "build/compile_commands.json").read_text())
    own = [each["command"] for each in compiled if each["file"] == str(project / "host.c")]
    assert not re.search(r" -[WDO]| -std", own[0]), own
    assert not re.search("curl|microhttpd", (project / "build/CMakeCache.txt").read_text())


def test_its_install_has_the_library_and_policies_and_none_of_our_documents(project):
    run("cmake", "--install", "build", "--prefix", "prefix", cwd=project)
    assert list(project.glob("prefix/lib*/**/tidegate/adaptive.so"))
    assert not (project / "prefix/share").exists()
