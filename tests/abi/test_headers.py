"""Today's headers, as someone who writes C++ meets them. tests/e2e/test_install.py has C."""

import pytest
from driver import BUILD, ROOT, tidegate
from headers import EVERYTHING, Headers, output
from installed import STRICT

INCLUDE = ROOT / "include"
HEADERS = sorted(str(path.relative_to(INCLUDE)) for path in INCLUDE.rglob("*.h"))

POLICY = """
#include <tidegate/policy.h>
static int decide(const tidegate_tick *, tidegate_decision *) { return TIDEGATE_OK; }
static const tidegate_setting keys[] = {
    TIDEGATE_SETTING("gain", TIDEGATE_NUMBER, .help = "Help.", .preset = "0.25"), {}};
static const tidegate_metric metrics[] = {TIDEGATE_METRIC("level", TIDEGATE_GAUGE, "Help."), {}};
static const tidegate_monitor_calls calls = {.size = sizeof calls, .decide = decide};
static const tidegate_hook hook = {sizeof hook, TIDEGATE_MONITOR_HOOK, &calls, keys, metrics};
static const tidegate_hook *const hooks[] = {&hook, nullptr};
const struct tidegate_policy tidegate_policy = {
    TIDEGATE_POLICY_ABI, .name = "plus", .version = "1", .hooks = hooks};
"""


def cxx(source, *flags):
    output("g++", *STRICT, "-pedantic", "-I", INCLUDE, "-xc++", "-", *flags, input=source)


@pytest.mark.parametrize("header", HEADERS)
def test_each_compiles_alone(header):
    cxx(f"#include <{header}>\n" * 2, "-std=c++11", "-fsyntax-only")


def test_the_two_that_the_check_reads_include_all_the_others():
    included = output("cc", "-I", INCLUDE, "-MM", "-xc", "-", input=EVERYTHING)
    assert [header for header in HEADERS if header not in included] == []


def test_a_host_links_to_every_function(tmp_path):
    uses = "".join(f"auto use_{name} = {name};" for name in Headers(INCLUDE).functions())
    flags = ["-std=c++11", "-o", tmp_path / "host", "-L", BUILD / "lib", "-ltidegate"]
    cxx(EVERYTHING + uses + "int main() {}", *flags)


def test_a_policy_loads(tmp_path):
    flags = ["-std=c++20", "-Wno-missing-field-initializers", "-shared", "-fPIC"]
    cxx(POLICY, *flags, "-fvisibility=hidden", "-o", tmp_path / "plus.so")
    (tmp_path / "plus.conf").write_text('plugin = "./plus.so"; monitors = { m = {}; };')
    assert "gain = 0.25" in tidegate("check", "-c", tmp_path / "plus.conf").stdout
