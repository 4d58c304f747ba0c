"""An installed prefix works after it has moved."""

import json
import re
import stat
from pathlib import Path

from driver import BUILD, ROOT
from installed import InstalledPipe, cached, cc, cmake_build, pkg_config, run


def is_elf(path):
    return path.read_bytes().startswith(b"\x7fELF")


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_the_program_uses_the_library_and_policy_beside_it(prefix, tmp_path):
    config = 'plugin = "classic"; monitors = { m = { enabled = true; }; };'
    with InstalledPipe(prefix, tmp_path, config) as running:
        assert running.call("tick", name="m", signal=80)["limit"] == 8000
        mapped = Path(f"/proc/{running.process.pid}/maps").read_text()
        assert str(prefix / "lib/libtidegate.so") in mapped
        assert str(BUILD) not in mapped


def test_the_default_policy_is_loaded_from_the_prefix(prefix, tmp_path):
    with InstalledPipe(prefix, tmp_path, "monitors = { m = {}; };") as running:
        assert running.call("status")["plugin"] == "adaptive"
        refusal = running.reload('plugin = "absent"; monitors = { m = {}; };')["error"]["message"]
        assert str(prefix) in refusal
        assert (prefix / "lib/tidegate/adaptive.so").is_file()


def test_a_symlink_to_the_program_runs_an_installed_configuration(prefix, tmp_path):
    (tmp_path / "link").symlink_to(prefix / "bin/tidegate")
    config = prefix / "share/tidegate/conf/monitor.conf"
    request = '{"op":"tick","name":"backfill","signal":0}\n'
    answer = run(tmp_path / "link", "pipe", "-c", config, input=request, cwd="/")
    assert json.loads(answer)["action"] == "up"


def test_every_header_is_installed_and_compiles_alone(prefix):
    headers = sorted(path.relative_to(ROOT / "include") for path in ROOT.glob("include/**/*.h"))
    assert headers
    for header in headers:
        assert (prefix / "include" / header).is_file()
        flags = ["-std=c11", "-pedantic", "-fsyntax-only", "-I", prefix / "include"]
        cc(*flags, "-xc", "-", input=f"#include <{header}>\n" * 2)


def test_pkg_config_points_into_the_prefix(prefix):
    places = {"includedir": "include", "libdir": "lib", "policydir": "lib/tidegate"}
    for variable, folder in places.items():
        found = " ".join(pkg_config(prefix, f"--variable={variable}"))
        assert Path(found).resolve() == prefix / folder
    assert pkg_config(prefix, "--modversion") == [cached("CMAKE_PROJECT_VERSION")]


def test_the_cmake_package_has_the_version_and_points_into_the_prefix(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(user LANGUAGES NONE)
        find_package(tidegate {cached("CMAKE_PROJECT_VERSION")} EXACT REQUIRED)
        file(GENERATE OUTPUT found CONTENT "$<TARGET_FILE_DIR:tidegate::tidegate>")
    """)
    build = cmake_build(prefix, tmp_path, tmp_path / "build")
    assert Path((build / "found").read_text()) == prefix / "lib"


def test_no_text_file_names_the_old_place_or_the_tree(prefix, old_prefix):
    texts = [path for path in files_in(prefix) if not is_elf(path)]
    assert prefix / "lib/pkgconfig/tidegate.pc" in texts
    for path in texts:
        for place in (old_prefix, f"{BUILD}/", f"{ROOT}/include"):
            assert str(place).encode() not in path.read_bytes(), path


def test_every_search_path_and_link_is_relative(prefix):
    sections = "".join(run("readelf", "-d", path) for path in files_in(prefix) if is_elf(path))
    searched = ":".join(re.findall(r"\((?:RUNPATH|RPATH)\).*\[(.*)\]", sections))
    assert all(folder.startswith("$ORIGIN") for folder in searched.split(":")), searched
    assert not [path for path in prefix.rglob("*") if path.is_symlink() and not path.exists()]


def test_the_installed_manual_lacks_only_the_source_files_that_it_links(prefix):
    manual = prefix / "share/doc/tidegate"
    pages = [*manual.glob("*.md"), *manual.glob("docs/*.md")]
    assert manual / "docs/install.md" in pages
    for page in pages:
        for link in re.findall(r"\]\(([^)\s#:]+)[)#]", page.read_text()):
            is_source = re.match(r"(\.\./)?(plugin|host-shims|tests)\b(?!.*\.md$)", link)
            assert is_source or (page.parent / link).exists(), f"{page.name} links to {link}"


def test_an_open_umask_leaves_nothing_that_the_library_would_refuse(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix", umask=0)
    paths = [tmp_path / "prefix", *(tmp_path / "prefix").rglob("*")]
    assert not [path for path in paths if path.stat().st_mode & stat.S_IWOTH]
