/* Settings that a policy or a host declares. */
#include "support/test.h"

enum {
    LABEL,
    WINDOW,
    WEIGHTS,
    STEPS,
    ALARM,
};

static const char *const modes[] = {"soft", "hard", NULL};

static const struct tidegate_setting window_keys[] = {
    TIDEGATE_SETTING("length", TIDEGATE_DURATION, .preset = "90s", .at_most = "1h"),
    TIDEGATE_SETTING("mode", TIDEGATE_CHOICE, .choices = modes),
    {0},
};

static const struct tidegate_setting step_keys[] = {
    TIDEGATE_SETTING("at", TIDEGATE_INTEGER, .required = true),
    TIDEGATE_SETTING("strict", TIDEGATE_BOOLEAN, .preset = "true"),
    {0},
};

static const struct tidegate_setting weight = TIDEGATE_SETTING(NULL, TIDEGATE_NUMBER, .above = "0");
static const struct tidegate_setting step =
    TIDEGATE_SETTING(NULL, TIDEGATE_GROUP, .members = step_keys);

static const struct tidegate_setting nested_keys[] = {
    [LABEL] = TIDEGATE_SETTING("label", TIDEGATE_TEXT),
    [WINDOW] = TIDEGATE_SETTING("window", TIDEGATE_GROUP, .members = window_keys),
    [WEIGHTS] = TIDEGATE_SETTING("weights", TIDEGATE_MAP, .members = &weight),
    [STEPS] = TIDEGATE_SETTING("steps", TIDEGATE_LIST, .members = &step),
    [ALARM] = TIDEGATE_SETTING("alarm", TIDEGATE_GROUP, .members = step_keys),
    {0},
};

static const struct tidegate_value *const *received;

static int receive(struct tidegate_prepare *prepare, const struct tidegate_bounds *bounds)
{
    (void)bounds;
    received = prepare->settings->items;
    return TIDEGATE_OK;
}

static void start_nested(const char *keys)
{
    puppet.monitor.settings = nested_keys;
    puppet.calls.prepare = receive;
    install_puppet();
    start(text(PUPPET MONITOR("%s"), keys));
}

static void expect_keys_refused(const char *keys, const char *reason)
{
    expect_refusal(text(PUPPET MONITOR("%s"), keys), reason);
}

TEST(a_policy_receives_groups_maps_and_lists_with_their_defaults)
{
    start_nested("window = { mode = \"hard\"; }; weights = { b = 2; a = 0.5; };\n"
                 "steps = ({ at = -3; }, { strict = false; at = 4; });");
    assert_int_equal(received[LABEL]->origin, TIDEGATE_UNSET);
    assert_null(received[LABEL]->text);

    const struct tidegate_value *const *window = received[WINDOW]->items;
    assert_int_equal(window[0]->origin, TIDEGATE_DEFAULTED);
    assert_int_equal(window[0]->integer, 90000);
    assert_int_equal(window[1]->origin, TIDEGATE_WRITTEN);
    assert_int_equal(window[1]->integer, 1);

    assert_int_equal(received[WEIGHTS]->count, 2);
    assert_string_equal(received[WEIGHTS]->items[1]->name, "a");
    assert_true(received[WEIGHTS]->items[1]->number == 0.5);

    const struct tidegate_value *const *steps = received[STEPS]->items;
    assert_int_equal(received[STEPS]->count, 2);
    assert_int_equal(steps[0]->line, 3);
    assert_true(steps[0]->items[0]->integer == -3 && steps[0]->items[1]->integer);
    assert_true(steps[1]->items[0]->integer == 4 && !steps[1]->items[1]->integer);
}

TEST(a_fault_deep_in_a_tree_is_named_by_its_path)
{
    start_nested("");
    expect_keys_refused("window = { length = \"61m\"; };", "m.window.length: must be at most 1h");
    expect_keys_refused("window = { lenght = 1; };", "lenght: unknown key; did you mean length?");
    expect_keys_refused("window = { other = {}; };", "m.window.other: unknown key");
    expect_keys_refused("window = 5;", "m.window: must be a group");
    expect_keys_refused("weights = { a = 1; b = 0; };", "m.weights.b: must be above 0");
    expect_keys_refused("weights = (1);", "must be a group, { ... }, not a list");
    expect_keys_refused("steps = { at = 1; };", "m.steps: must be a list");
    expect_keys_refused("steps = ({ at = 1; },\n{});",
                        "test.conf:3: monitors.m.steps[1].at: is required");
}

TEST(other_policies_and_hosts_groups_are_skipped_unless_they_look_like_slips)
{
    start("postgres = { any = 1; };\n" CLASSIC_MONITOR("adaptive = { any = 1; }; classic = {};"));
    expect_text(describe(), "test.conf:1: postgres: skipped as another host's group");
    expect_text(describe(), "monitors.m.adaptive: skipped as another policy's subgroup");
    expect_refusal("monitor = { a = {}; };" MONITOR(""), "did you mean monitors?");
    expect_refusal(CLASSIC_MONITOR("clasic = {};"), "did you mean classic?");
    expect_refusal(MONITOR("Ramp-Up = {};"), "did you mean ramp_up?");
    expect_refusal(CLASSIC_MONITOR("classic = { any = 1; };"), "m.classic.any: unknown key");
    expect_refusal(MONITOR("upper_limit = 1;"), "unknown key; the nearest known one is");
}

/* Remarks name lines and origins, which differ in the described file. */
static const char *without_remarks(const char *described)
{
    char *plain = calloc(strlen(described) + 1, 1);
    size_t length = 0;

    for (const char *at = described; plain && *at; at++) {
        if (!strncmp(at, "  # default", 11) || (*at == '#' && (at == described || at[-1] == '\n')))
            at += strcspn(at, "\n");
        if (*at != '\n')
            plain[length++] = *at;
    }
    return keep(plain);
}

static void expect_description_to_load_back(void)
{
    const char *first = describe();

    reload(first);
    assert_string_equal(without_remarks(describe()), without_remarks(first));
}

TEST(the_description_loads_back_to_the_same_settings)
{
    start("state_dir = \"state\";" MONITOR("busy = 0.1; min_limit = 9; max_limit = 3;"
                                           "limit = 9223372036854775807; smoothing = \"1.5s\";"));
    expect_description_to_load_back();
    start(MONITOR("busy = 9223372036854775808;"));
    expect_description_to_load_back();
    /* This derives a subnormal `healthy`. */
    start(MONITOR("busy = 1e-307;"));
    expect_description_to_load_back();
    start_nested("");
    expect_text(describe(), "length = \"90s\";  # default");
    expect_description_to_load_back();

    start_nested("label = \"a\\\"\\\\\\n\\t# caf\xC3\xA9\" /* joined */ \"!\"; alarm = { at = 1; };"
                 "weights = { a = 1e300; b = 0.30000000000000004; }; steps = ({ at = -1; });");
    expect_description_to_load_back();
    assert_string_equal(received[LABEL]->text, "a\"\\\n\t# caf\xC3\xA9!");
    assert_true(received[WEIGHTS]->items[1]->number == 0.30000000000000004);
}

static int prepare_port(void *context, struct tidegate_prepare *prepare)
{
    const struct tidegate_value *port = prepare->settings->items[0];

    (void)context;
    prepare->config = &port->integer;
    return port->integer == 13 ? prepare->refuse(prepare, port, "is taken") : TIDEGATE_OK;
}

static void commit_port(void *context, const struct tidegate_value *settings, const void *config)
{
    (void)settings;
    *(int64_t *)context = *(const int64_t *)config;
}

TEST(a_hosts_group_stands_or_falls_with_the_rest_of_the_file)
{
    static const struct tidegate_setting keys[] = {
        TIDEGATE_SETTING("port", TIDEGATE_INTEGER, .preset = "80"), {0}};
    static const struct tidegate_host_group group = {sizeof group, "daemon", keys, prepare_port,
                                                     commit_port};
    static int64_t port;

    host.options.host_group = &group;
    host.options.context = &port;
    start(MONITOR(""));
    assert_int_equal(port, 80);
    reload("daemon = { port = 81; };" MONITOR(""));
    expect_description_to_load_back();
    expect_refusal("daemon = { port = 13; };" MONITOR("limit = 5;"), "daemon.port: is taken");
    expect_refusal("daemon = { port = 82; };" MONITOR("limit = 0;"), "must be at least 1");
    expect_refusal("daemon = { prot = 82; };" MONITOR(""), "did you mean port?");
    expect_refusal("deamon = { port = 82; };" MONITOR(""), "did you mean daemon?");
    assert_int_equal(port, 81);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_policy_receives_groups_maps_and_lists_with_their_defaults),
        RUN_TEST(a_fault_deep_in_a_tree_is_named_by_its_path),
        RUN_TEST(other_policies_and_hosts_groups_are_skipped_unless_they_look_like_slips),
        RUN_TEST(the_description_loads_back_to_the_same_settings),
        RUN_TEST(a_hosts_group_stands_or_falls_with_the_rest_of_the_file),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
