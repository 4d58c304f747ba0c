/* Each stated limit admits its last value and refuses the next. */
#include "support/test.h"

#include "util/caps.h"

#include <unistd.h>

TEST(the_size_of_the_file)
{
    const char *head = MONITOR("") "#";
    const char *largest = text("%s%s", head, repeated("x", CONFIG_BYTES_MAX - strlen(head)));

    start(largest);
    append_file(CONFIG_FILE, "x");
    expect_refusal(NULL, text("it is larger than %d MiB", CONFIG_BYTES_MAX >> 20));
    assert_int_equal(
        tidegate_reload_bytes(host.library, largest, CONFIG_BYTES_MAX + 1, &host.error),
        TIDEGATE_BAD_CONFIG);
    expect_text(host.error.message, "it is larger than");
}

static const char *with_depth(size_t depth)
{
    return text(MONITOR("") "%s%s", repeated("other = {", depth), repeated("};", depth));
}

TEST(the_depth_of_groups)
{
    start(with_depth(CONFIG_DEPTH_MAX));
    expect_refusal(with_depth(CONFIG_DEPTH_MAX + 1), text("more than %d deep", CONFIG_DEPTH_MAX));
}

/* In lists of a hundred values, since a sanitizer's realloc makes one long list slow. */
static const char *with_values(size_t count)
{
    size_t left = count - 5;
    const char *hundred = text("[%s1],", repeated("1,", 98));

    return text("monitors = { m = {}; }; other = { a = (%s%s1); };", repeated(hundred, left / 100),
                repeated("1,", left % 100));
}

TEST(the_number_of_values)
{
    start(with_values(CONFIG_VALUES_MAX));
    expect_refusal(with_values(CONFIG_VALUES_MAX + 1),
                   text("more than %d values", CONFIG_VALUES_MAX));
}

static const char *with_keys(size_t count)
{
    return text(MONITOR("") "other = { %s };", numbered("k", "=1;", count));
}

TEST(the_keys_of_one_group)
{
    start(with_keys(CONFIG_GROUP_KEYS_MAX));
    expect_refusal(with_keys(CONFIG_GROUP_KEYS_MAX + 1),
                   text("more than %d keys", CONFIG_GROUP_KEYS_MAX));
}

TEST(the_length_of_a_text)
{
    static const struct tidegate_setting settings[] = {TIDEGATE_SETTING("note", TIDEGATE_TEXT),
                                                       {0}};
    const char *longest = repeated("x", CONFIG_TEXT_MAX);

    puppet.monitor.settings = settings;
    install_puppet();
    start(text(PUPPET MONITOR("note = \"%s\";"), longest));
    expect_text(describe(), longest);
    expect_refusal(text(PUPPET MONITOR("note = \"%sx\";"), longest),
                   text("note: is longer than %d bytes", CONFIG_TEXT_MAX));
}

TEST(the_length_of_a_name)
{
    const char *longest = repeated("n", TIDEGATE_NAME_MAX);

    start(text("monitors = { %s = {}; };", longest));
    expect_pace(tick(longest, 0, 0), "off", 10000);
    expect_refusal(text("monitors = { %sn = {}; };", longest), "is longer than 127 bytes");
}

static const char *with_instances(size_t count)
{
    return text("monitors = { %s };", numbered("m", "={};", count));
}

TEST(the_number_of_instances)
{
    start(MONITOR(""));
    expect_refusal(with_instances(INSTANCES_MAX + 1),
                   text("more than %d instances", INSTANCES_MAX));
    reload(with_instances(INSTANCES_MAX));
    expect_pace(tick(text("m%d", INSTANCES_MAX - 1), 0, 0), "off", 10000);
}

/* The file's own policy is one of them. */
static const char *with_policies(size_t count)
{
    const char *monitors = "";

    for (size_t index = 1; index < count; index++) {
        const char *path = text("./%zu.so", index);

        install_policy("tally_1", path);
        append_file(path, path);
        monitors = text("%s m%zu = { plugin = \"%s\"; };", monitors, index, path);
    }
    return text("monitors = { %s };", monitors);
}

TEST(the_number_of_policies)
{
    start(with_policies(POLICIES_MAX));
    expect_refusal(with_policies(POLICIES_MAX + 1), text("more than %d policies", POLICIES_MAX));
}

TEST(the_size_of_a_policy)
{
    install_policy("tally_1", "large.so");
    assert_int_equal(truncate("large.so", POLICY_BYTES_MAX), 0);
    start("plugin = \"./large.so\";" MONITOR(""));
    assert_int_equal(truncate("large.so", POLICY_BYTES_MAX + 1), 0);
    expect_refusal(NULL, text("large.so: it is larger than %d MiB", POLICY_BYTES_MAX >> 20));
}

static void start_with_warnings(size_t count)
{
    host.log[0] = '\0';
    start(text("monitors = { %s };", numbered("m", "={ min_limit = 2; max_limit = 1; };", count)));
}

TEST(the_warnings_that_are_logged)
{
    const char *first_left_out = text("monitors.m%d.max_limit", LOGGED_WARNINGS_MAX);

    start_with_warnings(LOGGED_WARNINGS_MAX);
    expect_text(host.log, text("monitors.m%d.max_limit", LOGGED_WARNINGS_MAX - 1));
    expect_no_text(host.log, "more warnings");
    start_with_warnings(LOGGED_WARNINGS_MAX + 1);
    expect_text(host.log, "1 more warnings");
    expect_no_text(host.log, first_left_out);
    expect_text(describe(), first_left_out);
}

TEST(the_size_of_scratch)
{
    puppet.monitor.scratch_layout = "bytes";
    puppet.monitor.scratch_size = TIDEGATE_SCRATCH_MAX;
    install_puppet();
    start(PUPPET MONITOR(""));
    puppet.monitor.scratch_size++;
    install_puppet();
    expect_refusal(NULL, "its scratch block is larger than 65536 bytes");
}

TEST(the_number_of_a_policys_metrics)
{
    static struct tidegate_metric tables[2][TIDEGATE_METRICS_MAX + 2];

    for (int extra = 0; extra < 2; extra++)
        for (int row = 0; row < TIDEGATE_METRICS_MAX + extra; row++)
            tables[extra][row] =
                (struct tidegate_metric)TIDEGATE_METRIC(text("g%d", row), TIDEGATE_GAUGE, "Help.");
    puppet.monitor.metrics = tables[0];
    install_puppet();
    start(PUPPET MONITOR(""));
    expect_metric(text("policy_puppet_g%d{monitor='m'}", TIDEGATE_METRICS_MAX - 1), 0);
    puppet.monitor.metrics = tables[1];
    install_puppet();
    expect_refusal(NULL, "it declares more than 32 metrics");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(the_size_of_the_file),    RUN_TEST(the_depth_of_groups),
        RUN_TEST(the_number_of_values),    RUN_TEST(the_keys_of_one_group),
        RUN_TEST(the_length_of_a_text),    RUN_TEST(the_length_of_a_name),
        RUN_TEST(the_number_of_instances), RUN_TEST(the_number_of_policies),
        RUN_TEST(the_size_of_a_policy),    RUN_TEST(the_warnings_that_are_logged),
        RUN_TEST(the_size_of_scratch),     RUN_TEST(the_number_of_a_policys_metrics),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
