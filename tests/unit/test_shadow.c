/* A second policy that watches, and what a policy may ask of its start. */
#include "support/test.h"

#define STEPS "limit = 1000; max_limit = 5000; "
#define SHADOW(file) "shadow = \"./" file ".so\"; "
#define TALLY "plugin = \"./tally.so\"; "

static int64_t applied;

static int misbehave(const struct tidegate_tick *given, struct tidegate_decision *decision)
{
    applied = given->applied;
    decision->action = TIDEGATE_DOWN;
    decision->limit = one_in(2) ? INT64_MAX : -1;
    return one_in(3) ? TIDEGATE_BAD_REQUEST : TIDEGATE_OK;
}

TEST(a_failing_shadow_changes_no_answer)
{
    puppet.calls.decide = misbehave;
    install_puppet();
    start(CLASSIC "monitors = { m = { enabled = true; healthy = 40; smoothing = \"3ms\"; " SHADOW(
        "puppet") "};"
                  "         alone = { enabled = true; healthy = 40; smoothing = \"3ms\"; }; };");
    for (int64_t now = 0, before = 10000; now < 500; now++) {
        double signal = (double)random_between(0, 70);
        struct tidegate_pace shadowed = tick("m", now, signal);
        struct tidegate_pace alone = tick("alone", now, signal);

        expect_pace(shadowed, tidegate_action_name(alone.action), alone.limit);
        assert_true(shadowed.smoothed.value == alone.smoothed.value);
        assert_in_range(shadowed.shadow, 100, 10000);
        assert_int_equal(alone.shadow, TIDEGATE_NONE);
        assert_int_equal(applied, before);
        before = alone.limit;
    }
    assert_true(metric("monitor_shadow_failures_total{monitor='m'}") > 100);
    expect_metric("monitor_policy_failures_total{monitor='m'}", 0);
}

TEST(a_promoted_shadow_keeps_its_scratch_and_makes_no_jump)
{
    install_policy("tally_1", "tally.so");
    start(CLASSIC_MONITOR(STEPS SHADOW("tally")));
    tick("m", 0, 0);
    assert_int_equal(tick("m", 1, 0).shadow, 1002);
    expect_metric("monitor_shadow_limit{monitor='m',policy='tally'}", 1002);
    reload(CLASSIC_MONITOR(STEPS TALLY "shadow = \"classic\";"));
    struct tidegate_pace pace = tick("m", 2, 0);
    expect_pace(pace, "up", 2001);
    assert_int_equal(pace.shadow, 2500);
    expect_metric("policy_tally_scratch_count{monitor='m'}", 3);
}

TEST(a_policy_that_shadows_itself_shares_no_scratch)
{
    install_policy("tally_1", "tally.so");
    start(CLASSIC_MONITOR(STEPS TALLY));
    for (int now = 0; now < 3; now++) {
        reload(CLASSIC_MONITOR(STEPS TALLY SHADOW("tally")));
        tick("m", now, 0);
    }
    expect_metric("policy_tally_scratch_count{monitor='m'}", 3);
}

static void swap_around(int rounds)
{
    static const char *const files[] = {
        CLASSIC_MONITOR(STEPS SHADOW("tally")),
        CLASSIC_MONITOR(STEPS TALLY SHADOW("next")),
        CLASSIC_MONITOR(STEPS TALLY "shadow = \"classic\";"),
        CLASSIC_MONITOR(STEPS SHADOW("next") "deadline = \"refused\";"),
        CLASSIC_MONITOR(STEPS),
    };

    for (size_t index = 0; index < (size_t)rounds * COUNT_OF(files); index++) {
        assert_int_equal(try_reload(files[index % COUNT_OF(files)]) != 0,
                         index % COUNT_OF(files) == 3);
        tick("m", 0, 0);
    }
}

TEST(swaps_of_shadows_leak_nothing)
{
    install_policy("tally_1", "tally.so");
    install_policy("tally_2", "next.so");
    start(CLASSIC_MONITOR(STEPS));
    for (int count = 0; count < 1024; count++)
        tick("m", 0, 0);
    swap_around(20);
    size_t heap = heap_in_use();
    size_t descriptors = open_descriptors();
    swap_around(60);
    assert_in_range(heap_in_use(), 0, heap + 4096);
    assert_int_equal(open_descriptors(), descriptors);
}

static int add_step(const struct tidegate_tick *given, struct tidegate_decision *decision)
{
    const struct tidegate_value *keys = given->config;

    decision->action = TIDEGATE_UP;
    decision->limit += keys->items[0]->integer;
    return TIDEGATE_OK;
}

static int keep_keys(struct tidegate_prepare *prepare, const struct tidegate_bounds *bounds)
{
    (void)bounds;
    prepare->config = prepare->settings;
    return TIDEGATE_OK;
}

TEST(the_printed_settings_keep_each_policys_own_default)
{
    static const struct tidegate_setting keys[] = {
        TIDEGATE_SETTING("ramp_up", TIDEGATE_INTEGER, .preset = "7"),
        TIDEGATE_SETTING("own", TIDEGATE_INTEGER, .preset = "1"),
        {0},
    };

    puppet.monitor.settings = keys;
    puppet.calls.prepare = keep_keys;
    puppet.calls.decide = add_step;
    install_puppet();
    start(CLASSIC_MONITOR(STEPS SHADOW("puppet") "own = 3;"));
    start(describe());
    expect_text(describe(), "own = 3;");
    struct tidegate_pace pace = tick("m", 0, 0);
    expect_pace(pace, "up", 1500);
    assert_int_equal(pace.shadow, 1007);
}

TEST(a_start_at_the_floor_survives_printing_and_yields_to_limit)
{
    puppet.calls.starts_at_floor = true;
    install_puppet();
    for (int observes = 0; observes < 2; observes++) {
        start(text(PUPPET MONITOR("min_limit = 7; observe = %s;"), observes ? "true" : "false"));
        start(describe());
        struct tidegate_pace pace = tick("m", 0, 0);
        assert_int_equal(pace.would, 7);
        assert_int_equal(pace.limit, observes ? 10000 : 7);
    }
    start(PUPPET MONITOR(STEPS));
    expect_pace(tick("m", 0, 0), "hold", 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_failing_shadow_changes_no_answer),
        RUN_TEST(a_promoted_shadow_keeps_its_scratch_and_makes_no_jump),
        RUN_TEST(a_policy_that_shadows_itself_shares_no_scratch),
        RUN_TEST(swaps_of_shadows_leak_nothing),
        RUN_TEST(the_printed_settings_keep_each_policys_own_default),
        RUN_TEST(a_start_at_the_floor_survives_printing_and_yields_to_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
