/* What a monitor answers under one file. */
#include "support/test.h"

#include <math.h>

static struct tidegate_pace tick_override(int64_t now, double signal, double override)
{
    struct tidegate_readings readings = {.signal = {true, signal}, .override = {true, override}};

    return tick_with("m", now, readings);
}

static void expect_limits(const char *keys, double limit, double least, double most)
{
    start(text(CLASSIC_MONITOR("%s"), keys));
    expect_metric("monitor_limit{monitor='m'}", limit);
    expect_metric("monitor_min_limit{monitor='m'}", least);
    expect_metric("monitor_max_limit{monitor='m'}", most);
}

TEST(a_monitor_is_off_until_it_is_enabled)
{
    start(CLASSIC "monitors = { m = {}; };");
    expect_pace(tick("m", 0, 999), "off", 10000);
    expect_pace(tick("m", 1, NO_SIGNAL), "off", 10000);
    expect_metric("monitor_active{monitor='m'}", 0);
    expect_text(describe(), "this monitor is off");
}

TEST(classic_steps_at_its_thresholds_and_names_the_rule_at_a_bound)
{
    start(CLASSIC_MONITOR(""));
    expect_pace(tick("m", 0, 0), "up", 10000);
    expect_pace(tick("m", 1, 50), "down", 8000);
    expect_pace(tick("m", 2, 49.999), "hold", 8000);
    expect_pace(tick("m", 3, 1.001), "hold", 8000);
    expect_pace(tick("m", 4, 1), "up", 8500);
    for (int repeat = 0; repeat < 5; repeat++)
        tick("m", 5, 999);
    expect_pace(tick("m", 6, 999), "down", 100);
}

TEST(unset_limits_follow_the_set_ones)
{
    expect_limits("", 10000, 100, 10000);
    expect_limits("limit = 7;", 7, 7, 7);
    expect_limits("max_limit = 50;", 50, 50, 50);
    expect_limits("min_limit = 20000;", 20000, 20000, 20000);
    expect_limits("limit = 900; max_limit = 500;", 500, 100, 500);
    expect_no_text(host.log, "warning");
    expect_limits("min_limit = 300; max_limit = 200;", 300, 300, 300);
    expect_text(host.log, "warning: test.conf:1: monitors.m.max_limit: 200 is below min_limit");
    host.options.default_limit = 64;
    expect_limits("", 64, 64, 64);
}

TEST(settings_that_make_no_sense_are_refused)
{
    start(CLASSIC_MONITOR(""));
    expect_refusal(CLASSIC_MONITOR("healthy = 50;"), "monitors.m.healthy: must be below busy");
    expect_refusal(CLASSIC_MONITOR("min_limit = 0;"), "monitors.m.min_limit: must be at least 1");
    expect_refusal(CLASSIC_MONITOR("ramp_up = 0;"), "monitors.m.ramp_up: must be above 0");
    expect_refusal(CLASSIC_MONITOR("ramp_down = -1;"), "monitors.m.ramp_down: must be above 0");
    expect_refusal(CLASSIC_MONITOR("smoothing = 30;"), "monitors.m.smoothing: must be a duration");
    expect_refusal(CLASSIC_MONITOR("on_stale = \"max\";"), "must be one of \"limit\", \"min\"");
    expect_refusal(CLASSIC_MONITOR("\nbsuy = 5;"),
                   "test.conf:2: monitors.m.bsuy: unknown key; did you "
                   "mean busy?");
    expect_pace(tick("m", 0, 50), "down", 8000);
}

TEST(the_largest_limits_do_not_overflow)
{
    start(CLASSIC_MONITOR("limit = 9223372036854775807; ramp_up = 9223372036854775807;"
                          "ramp_down = 9223372036854775807; smoothing = \"1s\";"));
    expect_pace(tick("m", 0, 0), "up", INT64_MAX);
    expect_pace(tick("m", INT64_MAX, 1e308), "down", 100);
}

TEST(the_average_weighs_a_sample_by_the_time_since_the_last)
{
    start(CLASSIC_MONITOR("smoothing = \"3s\";"));
    assert_false(tick("m", 0, NO_SIGNAL).smoothed.known);
    assert_true(tick("m", 1000, 40).smoothed.value == 40);
    assert_true(tick("m", 2000, 80).smoothed.value == 50);
    assert_true(tick("m", 3000, NO_SIGNAL).smoothed.value == 50);
    assert_true(tick("m", 5000, 10).smoothed.value == 30);
}

TEST(time_that_goes_back_or_is_left_out_stands_still)
{
    start(CLASSIC_MONITOR("smoothing = \"1s\";"));
    tick("m", 9000, 40);
    assert_true(tick("m", 2000, 0).smoothed.value == 40);
    assert_true(tick("m", TIDEGATE_NOW, 0).smoothed.value == 40);
    assert_true(tick("m", 3000, 0).smoothed.value == 20);
}

TEST(a_signal_that_is_negative_or_not_finite_is_missing)
{
    const double missing[] = {-0.001, NAN, INFINITY, -INFINITY};

    start(CLASSIC_MONITOR(""));
    tick("m", 0, 60);
    for (size_t index = 0; index < COUNT_OF(missing); index++)
        expect_pace(tick("m", 1, missing[index]), "unavailable", 8000);
    expect_pace(tick_with("m", 2, (struct tidegate_readings){0}), "unavailable", 8000);
    expect_metric("monitor_signal{monitor='m'}", NAN);
    expect_metric("monitor_smoothed_signal{monitor='m'}", 60);
}

TEST(the_override_forces_the_floor_with_or_without_a_signal)
{
    start(CLASSIC_MONITOR("force_min_at = 90;"));
    expect_pace(tick_override(0, 0, 89.9), "up", 10000);
    expect_pace(tick_override(1, 0, INFINITY), "hold", 10000);
    expect_pace(tick_override(2, 0, 90), "force_min", 100);
    expect_pace(tick_override(3, 0, 0), "up", 600);
    expect_pace(tick_override(4, NO_SIGNAL, 95), "force_min", 100);
    start(CLASSIC_MONITOR(""));
    expect_pace(tick_override(0, 0, 1e9), "up", 10000);
}

TEST(an_override_that_goes_missing_raises_no_limit)
{
    start(CLASSIC_MONITOR("force_min_at = 90;"));
    expect_pace(tick_override(0, 0, NO_SIGNAL), "up", 10000);
    expect_pace(tick_override(1, 0, 90), "force_min", 100);
    expect_pace(tick_override(2, 0, NO_SIGNAL), "hold", 100);
    expect_text(monitor_status(2).why, "the override is missing");
    expect_pace(tick_override(3, 0, 0), "up", 600);
    expect_pace(tick_override(4, 0, NO_SIGNAL), "hold", 600);
    reload(CLASSIC_MONITOR(""));
    expect_pace(tick_override(5, 0, NO_SIGNAL), "up", 1100);
}

TEST(a_stale_signal_takes_back_a_raised_limit_but_never_raises_one)
{
    start(CLASSIC_MONITOR("limit = 3000; max_limit = 9000; stale_after = \"10s\";"));
    expect_pace(tick("m", 0, 0), "up", 3500);
    expect_pace(tick("m", 9999, NO_SIGNAL), "unavailable", 3500);
    expect_pace(tick("m", 10000, NO_SIGNAL), "unavailable", 3000);
    expect_pace(tick("m", 11000, 99), "down", 1000);
    expect_pace(tick("m", 99000, NO_SIGNAL), "unavailable", 1000);
}

TEST(a_signal_that_never_comes_goes_stale_from_the_first_tick)
{
    start(CLASSIC_MONITOR("on_stale = \"min\";"));
    expect_pace(tick("m", 1000000, NO_SIGNAL), "unavailable", 10000);
    expect_pace(tick("m", 1299999, NO_SIGNAL), "unavailable", 10000);
    expect_pace(tick("m", 1300000, NO_SIGNAL), "unavailable", 100);
}

TEST(an_observer_decides_and_publishes_but_answers_the_static_limit)
{
    start(CLASSIC_MONITOR("observe = true;"));
    tick("m", 0, 60);
    struct tidegate_pace pace = tick("m", 1, 60);
    expect_pace(pace, "observe", 10000);
    assert_int_equal(pace.would, 6000);
    expect_metric("monitor_limit{monitor='m'}", 10000);
    expect_metric("monitor_paced_limit{monitor='m'}", 6000);
    expect_metric("monitor_ticks_total{monitor='m',action='down'}", 2);
}

TEST(the_default_is_adaptive_and_a_file_that_counts_on_classic_is_warned)
{
    start(MONITOR(""));
    assert_string_equal(monitor_status(0).plugin, "adaptive");
    reload(CLASSIC_MONITOR("ramp_up = 5;"));
    reload(MONITOR("plugin = \"adaptive\"; ramp_up = 5;"));
    reload(MONITOR("shadow = \"classic\"; ramp_up = 5;"));
    expect_no_text(host.log, "warning");
    reload(MONITOR("ramp_up = 5; ramp_down = 5;"));
    expect_text(host.log, "m.ramp_up: the default policy is now adaptive, which ignores");
    expect_text(host.log, "add plugin = \"classic\";");
    expect_no_text(host.log, "m.ramp_down:");
    reload(MONITOR("shadow = \"adaptive\";"));
    expect_text(host.log, "m.shadow: the default policy is now adaptive, so it shadows itself");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_monitor_is_off_until_it_is_enabled),
        RUN_TEST(the_default_is_adaptive_and_a_file_that_counts_on_classic_is_warned),
        RUN_TEST(classic_steps_at_its_thresholds_and_names_the_rule_at_a_bound),
        RUN_TEST(unset_limits_follow_the_set_ones),
        RUN_TEST(settings_that_make_no_sense_are_refused),
        RUN_TEST(the_largest_limits_do_not_overflow),
        RUN_TEST(the_average_weighs_a_sample_by_the_time_since_the_last),
        RUN_TEST(time_that_goes_back_or_is_left_out_stands_still),
        RUN_TEST(a_signal_that_is_negative_or_not_finite_is_missing),
        RUN_TEST(the_override_forces_the_floor_with_or_without_a_signal),
        RUN_TEST(an_override_that_goes_missing_raises_no_limit),
        RUN_TEST(a_stale_signal_takes_back_a_raised_limit_but_never_raises_one),
        RUN_TEST(a_signal_that_never_comes_goes_stale_from_the_first_tick),
        RUN_TEST(an_observer_decides_and_publishes_but_answers_the_static_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
