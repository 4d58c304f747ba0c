/* Several signals for one monitor, and the level at which one stops the work. */
#include "support/test.h"

#define STEPS "limit = 1000; max_limit = 5000; ramp_up = 100; ramp_down = 300; "
#define WITH_LAG(lag, keys)                                                                        \
    CLASSIC_MONITOR(STEPS "busy = 50; healthy = 10; signals = { lag = { busy = 5; " lag            \
                          " }; }; " keys)
#define STOPPING(keys) WITH_LAG("stop_at = 30;", keys)

static struct tidegate_pace tick_both(int64_t now, double signal, double lag)
{
    const struct tidegate_signal signals[] = {{"other", {true, 1e9}}, {"lag", {true, lag}}};

    return tick_with("m", now,
                     (struct tidegate_readings){
                         .signal = {true, signal}, .signal_count = 2, .signals = signals});
}

static void expect_status(const char *governing, int64_t limit, const char *why)
{
    struct tidegate_monitor_status status = monitor_status(TIDEGATE_NOW);

    assert_string_equal(status.signals[status.governing].name, governing);
    assert_int_equal(status.limit, limit);
    expect_text(status.why, why);
}

TEST(the_worst_signal_governs_and_is_named)
{
    start(WITH_LAG("", ""));
    expect_pace(tick_both(0, 9, 0.5), "up", 1100);
    expect_status("signal", 1100, "(signal 9, busy 50)");
    expect_pace(tick_both(1, 9, 2), "hold", 1100);
    expect_pace(tick_both(2, 49, 5), "down", 800);
    expect_status("lag", 800, "(lag 5, busy 5)");
    expect_metric("monitor_signal_governs{monitor='m',signal='lag'}", 1);
    expect_metric("monitor_signal_ratio{monitor='m',signal='signal'}", 0.98);
    expect_pace(tick_both(3, 100, 9), "down", 500);
    expect_status("signal", 500, "falling");
}

TEST(a_missing_signal_lets_the_limit_fall_but_never_grow)
{
    start(WITH_LAG("", "stale_after = \"10s\"; on_stale = \"min\";"));
    expect_pace(tick_both(0, 0, NO_SIGNAL), "unavailable", 1000);
    expect_pace(tick_both(1000, NO_SIGNAL, 0), "unavailable", 1000);
    expect_pace(tick_both(2000, 60, NO_SIGNAL), "down", 700);
    expect_pace(tick_both(10999, 0, NO_SIGNAL), "unavailable", 700);
    expect_status("lag", 700, "holding: no signal lag for");
    expect_pace(tick_both(11000, 0, NO_SIGNAL), "unavailable", 100);
    expect_pace(tick_both(12000, 0, 0), "up", 200);
}

TEST(the_main_signal_counts_beside_others_only_if_busy_is_set)
{
    start(CLASSIC_MONITOR(STEPS "signals = { lag = { busy = 5; }; };"));
    expect_pace(tick_both(0, 1e6, 0), "up", 1100);
    reload(describe());
    expect_pace(tick_both(1, NO_SIGNAL, 0), "up", 1200);
}

TEST(dropping_a_missing_signal_does_not_blame_the_policy)
{
    start(WITH_LAG("", ""));
    tick_both(0, 0, NO_SIGNAL);
    reload(CLASSIC_MONITOR(STEPS));
    expect_status("signal", 1000, "no tick since");
}

TEST(a_stop_lasts_until_a_lower_reading_and_work_restarts_from_the_floor)
{
    start(STOPPING("smoothing = \"1h\"; stale_after = \"1s\";"));
    expect_pace(tick_both(0, 0, 0), "up", 1100);
    expect_pace(tick_both(1, 1e6, 30), "stop", 0);
    expect_status("lag", 0, "stopped: lag reached stop_at (30)");
    expect_pace(tick_both(5000, 0, NO_SIGNAL), "stop", 0);
    expect_status("lag", 0, "and is now missing");
    expect_pace(tick_both(5001, 0, 29), "up", 200);
}

TEST(a_reload_keeps_a_stop_unless_it_lifts_the_level)
{
    start(STOPPING("stop_at = 500;"));
    tick_both(0, 500, 40);
    tick_both(1, NO_SIGNAL, NO_SIGNAL);
    reload(WITH_LAG("stop_at = 40;", "stop_at = 500;"));
    expect_status("lag", 0, "stop_at (40)");
    reload(WITH_LAG("stop_at = 41;", "stop_at = 500;"));
    expect_status("signal", 0, "stop_at (500)");
    reload(WITH_LAG("stop_at = 41;", ""));
    expect_status("signal", 100, "set by a reload");
}

TEST(an_operator_outranks_a_stop_but_a_resume_does_not_end_it)
{
    start(STOPPING(""));
    tick_both(0, 0, 30);
    set_limit(1, 4000, UNTIL_RESUMED, "");
    expect_pace(tick_both(2, 0, 30), "manual", 4000);
    resume(3, "");
    expect_status("lag", 0, "stopped");
    expect_pace(tick_both(4, 0, 0), "up", 200);
    set_limit(5, 0, 10, "");
    expect_pace(tick_both(6, 0, 30), "manual", 0);
    expect_pace(tick_both(15, 0, NO_SIGNAL), "stop", 0);
}

TEST(an_observer_only_says_that_it_would_stop)
{
    start(STOPPING("observe = true;"));
    struct tidegate_pace pace = tick_both(0, 0, 30);
    expect_pace(pace, "observe", 1000);
    assert_int_equal(pace.would, 0);
    reload(STOPPING(""));
    expect_status("lag", 0, "stopped");
    expect_pace(tick_both(1, 0, 0), "up", 200);
}

TEST(signals_that_make_no_sense_are_refused)
{
    start(CLASSIC_MONITOR(""));
    expect_refusal(WITH_LAG("stop_at = 4;", ""), "lag.stop_at: must be at least busy (5)");
    expect_refusal(CLASSIC_MONITOR("signals = { lag = {}; };"), "lag: needs busy, stop_at or both");
    expect_refusal(CLASSIC_MONITOR("signals = { signal = { busy = 1; }; };"),
                   "the main signal's name");
    expect_refusal(CLASSIC_MONITOR("backlog = true; signals = { lag = { busy = 1; }; };"),
                   "needs busy");
    expect_refusal(CLASSIC_MONITOR("signals = { disk = { stop_at = 1; backlog = true; }; };"),
                   "needs busy");
    expect_refusal(
        text(CLASSIC_MONITOR("signals = { %s };"), numbered("s", " = { busy = 1; };", 8)),
        "at most 7");
}

TEST(timers_outlive_an_absurd_time)
{
    start(CLASSIC_MONITOR(STEPS));
    for (int round = 0; round < 100; round++) {
        tick("m", 0, 0);
        tick("m", INT64_MAX, 0);
    }
    set_limit(1000, 0, 500, "");
    expect_pace(tick("m", 1499, 0), "manual", 0);
    expect_pace(tick("m", 1500, 0), "up", 200);
}

TEST(no_work_is_allowed_until_each_signal_with_a_stop_has_been_read)
{
    start(STOPPING("stop_at = 500;"));
    expect_status("signal", 0, "signal has a stop_at (500), and has not been read yet");
    expect_metric("monitor_limit{monitor='m'}", 0);
    expect_pace(tick_both(0, 0, NO_SIGNAL), "stop", 0);
    expect_status("lag", 0, "lag has a stop_at (30), and has not been read yet");
    reload(NULL);
    expect_status("lag", 0, "has not been read yet");
    expect_pace(tick_both(1, NO_SIGNAL, 0), "unavailable", 1000);
    expect_pace(tick_both(2, 0, 0), "up", 1100);
}

TEST(a_restart_lifts_no_stop_but_an_operator_outranks_the_wait)
{
    start("state_dir = \"state\";" STOPPING(""));
    expect_pace(tick_both(0, 0, 30), "stop", 0);
    start(NULL);
    expect_pace(tick_both(1, 0, NO_SIGNAL), "stop", 0);
    set_limit(2, 4000, UNTIL_RESUMED, "");
    start(NULL);
    expect_pace(tick_both(3, 0, NO_SIGNAL), "manual", 4000);
    resume(4, "");
    expect_status("lag", 0, "has not been read yet");
}

TEST(a_reload_that_renames_a_stopped_signal_lifts_no_stop)
{
    start(STOPPING(""));
    tick_both(0, 0, 30);
    reload(CLASSIC_MONITOR(STEPS "signals = { delay = { stop_at = 30; }; };"));
    expect_status("delay", 0, "has not been read yet");
    reload(CLASSIC_MONITOR(STEPS));
    expect_status("signal", 100, "set by a reload");
}

TEST(a_stop_that_is_never_reached_does_not_change_where_pacing_starts)
{
    start(MONITOR("limit = 1000; max_limit = 5000; busy = 50;"));
    int64_t without = tick("m", 0, 10).limit;

    start(MONITOR("limit = 1000; max_limit = 5000; busy = 50; stop_at = 90;"));
    assert_int_equal(tick("m", 0, 10).limit, without);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(the_worst_signal_governs_and_is_named),
        RUN_TEST(a_missing_signal_lets_the_limit_fall_but_never_grow),
        RUN_TEST(the_main_signal_counts_beside_others_only_if_busy_is_set),
        RUN_TEST(dropping_a_missing_signal_does_not_blame_the_policy),
        RUN_TEST(a_stop_lasts_until_a_lower_reading_and_work_restarts_from_the_floor),
        RUN_TEST(a_reload_keeps_a_stop_unless_it_lifts_the_level),
        RUN_TEST(an_operator_outranks_a_stop_but_a_resume_does_not_end_it),
        RUN_TEST(an_observer_only_says_that_it_would_stop),
        RUN_TEST(signals_that_make_no_sense_are_refused),
        RUN_TEST(timers_outlive_an_absurd_time),
        RUN_TEST(no_work_is_allowed_until_each_signal_with_a_stop_has_been_read),
        RUN_TEST(a_restart_lifts_no_stop_but_an_operator_outranks_the_wait),
        RUN_TEST(a_reload_that_renames_a_stopped_signal_lifts_no_stop),
        RUN_TEST(a_stop_that_is_never_reached_does_not_change_where_pacing_starts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
