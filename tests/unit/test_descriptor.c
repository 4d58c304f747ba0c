/* Policies that say something wrong about themselves. */
#include "support/test.h"

#define SETTINGS(...) ((const struct tidegate_setting[]){__VA_ARGS__, {0}})
#define METRICS(...) ((const struct tidegate_metric[]){__VA_ARGS__, {0}})

/* Classic must go on pacing. The puppet is whole again afterwards. */
static void expect_puppet_refused(const char *reason)
{
    start(CLASSIC_MONITOR(""));
    tick("m", 0, 50);
    install_puppet();
    expect_refusal(PUPPET MONITOR(""), reason);
    expect_pace(tick("m", 1, 50), "down", 6000);
    puppet_reset();
}

static void expect_settings_refused(const struct tidegate_setting *settings, const char *reason)
{
    puppet.monitor.settings = settings;
    expect_puppet_refused(reason);
}

static void expect_row_refused(struct tidegate_setting row, const char *reason)
{
    row.size = sizeof row;
    row.name = row.name ? row.name : "key";
    expect_settings_refused(SETTINGS(row), reason);
}

#define REFUSED_ROW(reason, ...) expect_row_refused((struct tidegate_setting){__VA_ARGS__}, reason)

static void expect_metric_refused(const char *name, uint32_t type, const char *help,
                                  const char *reason)
{
    puppet.monitor.metrics = METRICS(TIDEGATE_METRIC("first", TIDEGATE_GAUGE, "Help."),
                                     TIDEGATE_METRIC(name, type, help));
    expect_puppet_refused(reason);
}

TEST(another_major_or_a_newer_minor_is_refused)
{
    puppet.policy.abi_major++;
    expect_puppet_refused(
        text("built for ABI version %d.%d", TIDEGATE_ABI_MAJOR + 1, TIDEGATE_ABI_MINOR));
    puppet.policy.abi_minor++;
    expect_puppet_refused(
        text("built for ABI version %d.%d", TIDEGATE_ABI_MAJOR, TIDEGATE_ABI_MINOR + 1));
}

TEST(an_older_minor_and_an_unknown_hook_are_accepted)
{
    static const struct tidegate_hook unknown = {sizeof unknown, "example.future/9"};

    puppet.policy.abi_minor = 0;
    puppet.hooks[1] = &unknown;
    install_puppet();
    start(PUPPET MONITOR(""));
    expect_pace(tick("m", 0, 99), "hold", 10000);
}

TEST(a_policy_must_have_the_hook_that_an_instance_needs)
{
    puppet.hooks[0] = NULL;
    expect_puppet_refused("monitors.m: the policy puppet lacks the hook tidegate.monitor/1");
    puppet.monitor.id = "tidegate.monitor/2";
    expect_puppet_refused("lacks the hook");
    reload(PUPPET MONITOR("plugin = \"classic\";"));
}

TEST(a_malformed_descriptor_is_refused)
{
    puppet.policy.size = 8;
    expect_puppet_refused("its descriptor is too small");
    puppet.policy.name = NULL;
    expect_puppet_refused("its name must be lower-case");
    puppet.policy.name = "Has-Capitals";
    expect_puppet_refused("its name must be lower-case");
    puppet.policy.name = "busy";
    expect_puppet_refused("its name is one of the library's keys");
    puppet.policy.version = "1\n2";
    expect_puppet_refused("its version must be");
    puppet.policy.version = repeated("9", TIDEGATE_NAME_MAX + 1);
    expect_puppet_refused("its version must be");
    puppet.policy.hooks = NULL;
    expect_puppet_refused("no list of hooks");
}

TEST(a_malformed_hook_is_refused)
{
    puppet.monitor.id = NULL;
    expect_puppet_refused("has no id");
    puppet.monitor.size = 8;
    expect_puppet_refused("one of its hooks is too small");
    puppet.monitor.calls = NULL;
    expect_puppet_refused("lacks a required call");
    puppet.calls.decide = NULL;
    expect_puppet_refused("lacks a required call");
    puppet.calls.size = 8;
    expect_puppet_refused("its table of calls is too small");
    puppet.monitor.scratch_size = 8;
    expect_puppet_refused("no layout tag");
}

TEST(a_malformed_setting_is_refused)
{
    REFUSED_ROW("key: its type is unknown", .type = 99);
    REFUSED_ROW("not in lower case", .type = TIDEGATE_TEXT, .name = "Key");
    REFUSED_ROW("it declares busy, which is the library's", .type = TIDEGATE_TEXT, .name = "busy");
    REFUSED_ROW("key: a choice needs choices", .type = TIDEGATE_CHOICE);
    REFUSED_ROW("key: a map or list needs members", .type = TIDEGATE_LIST);
    REFUSED_ROW("its default must be true or false", .type = TIDEGATE_BOOLEAN, .preset = "1");
    REFUSED_ROW("its bound must be a duration", .type = TIDEGATE_DURATION, .at_most = "5");
    REFUSED_ROW("its default must be above 0", .type = TIDEGATE_INTEGER, .preset = "0",
                .above = "0");
    REFUSED_ROW("only a number or a duration takes bounds", .type = TIDEGATE_TEXT, .at_most = "9");
}

TEST(a_malformed_table_of_settings_is_refused)
{
    static const struct tidegate_setting endless[] = {
        TIDEGATE_SETTING("again", TIDEGATE_GROUP, .members = endless), {0}};
    const struct tidegate_setting row = TIDEGATE_SETTING("key", TIDEGATE_TEXT);

    expect_settings_refused(SETTINGS(row, row), "key is declared twice");
    expect_settings_refused(SETTINGS({8, TIDEGATE_TEXT, "key"}), "a row has the wrong size");
    expect_settings_refused(endless, "declarations nest more than");
}

TEST(a_malformed_metric_is_refused)
{
    expect_metric_refused("a b", TIDEGATE_GAUGE, "Help.", "a name that is not lower-case");
    expect_metric_refused("odd", 9, "Help.", "odd has an unknown type");
    expect_metric_refused("calls", TIDEGATE_COUNTER, "Help.", "calls must end in _total");
    expect_metric_refused("level_total", TIDEGATE_GAUGE, "Help.", "only if, it is a counter");
    expect_metric_refused("level", TIDEGATE_GAUGE, NULL, "level has no help");
    expect_metric_refused("first", TIDEGATE_GAUGE, "Help.", "first is declared twice");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(another_major_or_a_newer_minor_is_refused),
        RUN_TEST(an_older_minor_and_an_unknown_hook_are_accepted),
        RUN_TEST(a_policy_must_have_the_hook_that_an_instance_needs),
        RUN_TEST(a_malformed_descriptor_is_refused),
        RUN_TEST(a_malformed_hook_is_refused),
        RUN_TEST(a_malformed_setting_is_refused),
        RUN_TEST(a_malformed_table_of_settings_is_refused),
        RUN_TEST(a_malformed_metric_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
