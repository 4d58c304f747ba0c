"""`tidegate reference`, and the page that it prints."""

import re

import pytest
from driver import ROOT, tidegate
from installed import cc
from reference import PAGE, listed_metrics, published_metrics

EVERY_METRIC = """
plugin = "adaptive";
state_dir = "state";
monitors = { m = { enabled = true; shadow = "classic"; deadline = "2030-01-01 00:00 UTC";
                   signals = { lag = { busy = 5; }; }; }; };
gates = { c = { kind = "cutover"; }; r = { kind = "reassign"; }; k = { kind = "maintenance"; }; };
routers = { t = { backends = { a = {}; };
                  rules = ( { after = { gate = "c"; id = "x"; }; to = "a"; } ); }; };
serve = { monitors = { m = { signal = { file = "signal"; };
                             actuators = ( { file = "limit"; on_pause = "zero"; } ); }; }; };
"""

OWN_POLICY = r"""
#include <tidegate/policy.h>
static int decide(const struct tidegate_tick *tick, struct tidegate_decision *decision)
{
    decision->limit = tick->limit;
    return TIDEGATE_OK;
}
static const struct tidegate_setting step[] = {
    TIDEGATE_SETTING("by", TIDEGATE_INTEGER_OR_DURATION, .preset = "2s", .above = "0",
                     .help = "a | b\n<b> or `<i>`"),
    TIDEGATE_SETTING("at", TIDEGATE_NUMBER, .required = true, .at_most = "1"),
    {0}};
static const struct tidegate_setting item = TIDEGATE_SETTING(0, TIDEGATE_GROUP, .members = step);
static const struct tidegate_setting list = TIDEGATE_SETTING(0, TIDEGATE_LIST, .members = &item);
static const struct tidegate_setting settings[] = {
    TIDEGATE_SETTING("steps", TIDEGATE_MAP, .members = &list, .help = "By shift."), {0}};
static const struct tidegate_metric metrics[] = {
    TIDEGATE_METRIC("cuts_total", TIDEGATE_COUNTER, "Cuts."), {0}};
static const struct tidegate_monitor_calls calls = {.size = sizeof calls, .decide = decide};
static const struct tidegate_hook hook = {.size = sizeof hook, .id = TIDEGATE_MONITOR_HOOK,
    .calls = &calls, .settings = settings, .metrics = metrics};
static const struct tidegate_hook *const hooks[] = {&hook, NULL};
const struct tidegate_policy tidegate_policy = {
    TIDEGATE_POLICY_ABI, .name = "own", .version = "1", .hooks = hooks};
"""

OWN_PAGE = r"""# Reference

## Monitor

With `own`:

| key | takes | default | meaning |
|---|---|---|---|
| `steps` | map of list of group |  | By shift. |
| `steps.NAME[].by` | whole number or duration > `0` | `"2s"` | a \| b \<b> or `<i>` |
| `steps.NAME[].at` | number <= `1` | required |  |

| metric | type | meaning |
|---|---|---|
| `tidegate_policy_own_cuts_total` | counter | Cuts. |
"""


def test_the_page_is_what_the_declarations_give():
    printed = tidegate("reference")
    assert (printed.returncode, printed.stderr) == (0, "")
    assert PAGE.read_text() == printed.stdout, "run: tidegate reference >docs/reference.md"


def test_every_row_has_a_meaning():
    assert not re.findall(r"^.*\|  \|$", PAGE.read_text(), re.M)


def test_the_page_has_just_the_metrics_and_labels_that_are_published(serve):
    daemon = serve(EVERY_METRIC)
    daemon.call("tick", name="m", signal=1, remaining=10)
    daemon.call("pace", name="m", client="worker")
    listed = listed_metrics()
    # A Redis module and a fleet have tests of their own.
    assert published_metrics(daemon) == {
        name: listed[name] for name in listed if not re.match("tidegate_(redis|fleet)_", name)
    }


def test_it_prints_a_users_own_policy(tmp_path):
    (tmp_path / "own.c").write_text(OWN_POLICY)
    cc("-shared", "-fPIC", f"-I{ROOT}/include", "own.c", "-o", "own.so", cwd=tmp_path)
    printed = tidegate("reference", "./own.so", cwd=tmp_path)
    assert (printed.returncode, printed.stdout) == (0, OWN_PAGE)


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ("own.so", "a path needs a slash"),
        ("./absent.so", "No such file"),
        ("./notes.txt", "cannot load ./notes.txt"),
        ("", "POLICY is empty"),
    ],
)
def test_a_bad_policy_is_named_and_nothing_is_printed(policy, cause, tmp_path):
    (tmp_path / "notes.txt").write_text("not a policy\n")
    printed = tidegate("reference", "classic", policy, cwd=tmp_path)
    assert (printed.returncode, printed.stdout) == (1, "")
    assert cause in printed.stderr
