/* What a policy is told of each signal, and what a guard keeps from it. */
#include "support/test.h"

#include <inttypes.h>

#define LAG "lag = { busy = 5; };"
#define DISK "disk = { stop_at = 90; };"
#define WITHOUT_M "monitors = { other = {}; };"
#define PACED(keys) PUPPET MONITOR("limit = 1000; max_limit = 9000; stale_after = \"1m\"; " keys)

/* "NAME VALUE/BUSY AGE[ new][ timed][ backlog]; " for each sample of the last call. */
static const char *told;
static double merged;

static int note_and_climb(const struct tidegate_tick *given, struct tidegate_decision *decision)
{
    merged = given->readings->signal.value;
    for (size_t index = 0; index < given->sample_count; index++) {
        const struct tidegate_signal_sample *sample = given->samples[index];

        told = text("%s%s %s/%g %" PRId64 "%s%s%s; ", told, sample->name,
                    sample->reading.known ? text("%g", sample->reading.value) : "-", sample->busy,
                    sample->age, sample->is_new ? " new" : "", sample->is_timed ? " timed" : "",
                    sample->is_backlog ? " backlog" : "");
    }
    decision->action = TIDEGATE_UP;
    decision->limit += 100;
    return TIDEGATE_OK;
}

static void start_noting(const char *config)
{
    puppet.calls.decide = note_and_climb;
    install_puppet();
    start(config);
}

static struct tidegate_pace tick_all(int64_t now, double signal, double lag, double disk,
                                     const struct tidegate_hint *hint)
{
    const struct tidegate_signal signals[] = {{"disk", {true, disk}}, {"lag", {true, lag}}};

    told = "";
    return tick_with("m", now,
                     (struct tidegate_readings){.signal = {true, signal},
                                                .signal_count = 2,
                                                .signals = signals,
                                                .hint_count = hint != NULL,
                                                .hints = hint});
}

static const char *untimed(int64_t now, double signal, double lag)
{
    tick_all(now, signal, lag, 0, NULL);
    return told;
}

static const char *timed(int64_t now, double signal, int64_t age)
{
    tick_all(now, signal, 0, 0, &(struct tidegate_hint){.age = age, .is_timed = true});
    return told;
}

TEST(with_no_hint_a_sample_is_as_old_as_its_last_change)
{
    start_noting(PACED("busy = 50; signals = { " DISK LAG " };"));
    assert_string_equal(untimed(1000, 0, NO_SIGNAL), "signal 0/50 0 new; lag -/5 0; ");
    assert_string_equal(untimed(2000, 0, 4), "signal 0/50 1000; lag 4/5 0 new; ");
    assert_string_equal(untimed(3000, 7, NO_SIGNAL), "signal 7/50 0 new; lag -/5 1000; ");
    assert_string_equal(untimed(4000, NO_SIGNAL, 4), "signal -/50 1000; lag 4/5 2000; ");
    reload(PACED("signals = { lag = { busy = 8; backlog = true; }; };"));
    assert_string_equal(untimed(5000, 7, 4), "lag 4/8 3000 backlog; ");
}

TEST(with_an_age_a_sample_is_new_if_it_was_measured_later)
{
    start_noting(PACED(""));
    assert_string_equal(timed(0, 7, 30000), "signal 7/50 30000 new timed; ");
    assert_string_equal(timed(1000, 7, 31000), "signal 7/50 31000 timed; ");
    /* The same sample, by a clock that was read a little early. */
    assert_string_equal(timed(2000, 7, 31997), "signal 7/50 31997 timed; ");
    assert_string_equal(timed(3000, 7, 30000), "signal 7/50 30000 new timed; ");
    assert_string_equal(timed(4000, 8, 40000), "signal 8/50 40000 timed; ");
    assert_string_equal(timed(5000, 8, 0), "signal 8/50 0 new timed; ");
    assert_string_equal(timed(6000, 8, 0), "signal 8/50 0 new timed; ");
}

TEST(a_hint_finds_its_signal_by_name)
{
    start_noting(PACED("busy = 50; signals = { " LAG " };"));
    tick_all(0, 1, 2, 0, &(struct tidegate_hint){"lag", 99, .is_backlog = true});
    assert_string_equal(told, "signal 1/50 0 new; lag 2/5 0 new backlog; ");
    tick_all(10, 1, 2, 0, &(struct tidegate_hint){"signal", 0, .is_timed = true});
    assert_string_equal(told, "signal 1/50 0 new timed; lag 2/5 10; ");
    tick_all(20, 1, 2, 0, &(struct tidegate_hint){"other", 0, true, true});
    assert_string_equal(told, "signal 1/50 10; lag 2/5 20; ");
}

TEST(a_sample_as_old_as_stale_after_raises_no_limit_and_lifts_no_stop)
{
    start_noting(PACED("stop_at = 90;"));
    timed(0, 1, 0);
    timed(1, 1, 0);
    timed(60000, 1, 59999);
    assert_int_equal(monitor_status(60000).limit, 1200);
    assert_string_equal(timed(60001, 1, 60000), "");
    assert_int_equal(monitor_status(60001).limit, 1000);
    timed(61000, 90, 0);
    timed(62000, 1, INT64_MAX);
    timed(63000, 1, INT64_MIN);
    assert_int_equal(monitor_status(63000).action, TIDEGATE_STOP);
}

TEST(a_first_sample_that_is_old_raises_no_limit_until_another_comes)
{
    start_noting(PACED(""));
    timed(0, 1, 10000);
    timed(1000, 1, 11000);
    assert_int_equal(monitor_status(1000).limit, 1000);
    assert_int_equal(monitor_status(1000).stale_after, 60000);
    expect_text(monitor_status(1000).why, "waiting for a new sample");
    timed(2000, 1, 10000);
    assert_int_equal(monitor_status(2000).limit, 1100);
}

static struct tidegate_pace tick_guard(int64_t now, int64_t age)
{
    return tick_all(now, 3, 0, 1, &(struct tidegate_hint){"disk", age, .is_timed = true});
}

TEST(an_overdue_sample_raises_no_limit_under_any_policy_even_as_a_guard)
{
    start_noting(PACED("signals = { " DISK " };"));
    expect_pace(tick_guard(0, 0), "up", 1100);
    expect_pace(tick_guard(9999, 9999), "up", 1200);
    expect_pace(tick_guard(10000, 10000), "hold", 1200);
    /* Now it is known to come every 20 seconds. */
    expect_pace(tick_guard(20000, 0), "up", 1300);
    expect_pace(tick_guard(49999, 29999), "up", 1400);
    expect_pace(tick_guard(50000, 30000), "hold", 1400);

    start_noting(PACED(""));
    timed(0, 1, 0);
    timed(10000, 1, 10000);
    assert_int_equal(monitor_status(10000).limit, 1100);
}

TEST(classic_takes_no_step_up_on_a_repeated_sample_that_is_ten_seconds_old)
{
    start("plugin = \"classic\";" MONITOR("limit = 1000; max_limit = 9000; ramp_up = 100;"));
    timed(0, 0, 0);
    timed(9999, 0, 9999);
    timed(10000, 0, 10000);
    assert_int_equal(monitor_status(10000).limit, 1200);
    timed(20000, 0, 10000);
    assert_int_equal(monitor_status(20000).limit, 1300);
}

TEST(a_sample_from_before_a_stop_does_not_lift_it)
{
    start_noting(PACED("stop_at = 90;"));
    timed(0, 95, 0);
    timed(1000, 1, 15000);
    timed(2000, 1, 16000);
    assert_int_equal(monitor_status(2000).action, TIDEGATE_STOP);
    timed(3000, 1, 2000);
    assert_int_equal(monitor_status(3000).action, TIDEGATE_UP);
}

TEST(a_stop_that_a_reload_lowers_applies_to_the_last_known_reading)
{
    start_noting(PACED("signals = { " DISK " };"));
    expect_pace(tick_all(0, 3, 0, 80, NULL), "up", 1100);
    reload(PACED("signals = { disk = { stop_at = 70; }; };"));
    expect_pace(tick_all(1, 3, 0, NO_SIGNAL, NULL), "stop", 0);
}

TEST(a_guard_stops_the_work_and_never_sets_its_pace)
{
    start_noting(PACED("signals = { " DISK " };"));
    reload(describe());
    expect_pace(tick_all(0, 3, 0, 89, NULL), "up", 1100);
    assert_string_equal(told, "signal 3/50 0 new; ");
    assert_true(merged == 3);
    expect_text(monitor_status(0).why, "(signal 3, busy 50)");
    expect_metric("monitor_signal_ratio{monitor='m',signal='disk'}", 89.0 / 90);
    expect_pace(tick_all(1, 3, 0, 90, NULL), "stop", 0);
    expect_text(monitor_status(1).why, "stopped: disk reached stop_at (90)");
    assert_true(monitor_status(1).busy == 0);
    expect_pace(tick_all(2, 3, 0, NO_SIGNAL, NULL), "stop", 0);
    expect_pace(tick_all(3, 3, 0, 89, NULL), "up", 200);
}

TEST(neither_a_missing_guard_nor_a_guard_alone_raises_the_limit)
{
    start_noting(PACED("on_stale = \"min\"; signals = { " DISK " };"));
    expect_pace(tick_all(0, NO_SIGNAL, 0, 1, NULL), "unavailable", 1000);
    assert_string_equal(told, "");
    expect_pace(tick_all(1, 3, 0, NO_SIGNAL, NULL), "unavailable", 1000);
    expect_text(monitor_status(1).why, "holding: no signal disk");
    expect_pace(tick_all(60000, 3, 0, NO_SIGNAL, NULL), "unavailable", 100);
}

TEST(beside_a_signal_that_paces_the_main_one_can_be_a_guard)
{
    start_noting(PACED("stop_at = 20; signals = { " LAG " };"));
    reload(describe());
    expect_pace(tick_all(0, 19, 1, 0, NULL), "up", 1100);
    assert_string_equal(told, "lag 1/5 0 new; ");
    expect_pace(tick_all(1, 20, 1, 0, NULL), "stop", 0);
}

static int64_t limit_of(struct tidegate_monitor *monitor, int64_t now, int result)
{
    int64_t limit = TIDEGATE_NONE;

    assert_int_equal(tidegate_monitor_limit(monitor, now, &limit, NULL), result);
    return limit;
}

TEST(the_limit_in_force_needs_no_tick)
{
    start_noting(WITHOUT_M);
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, "m");
    assert_int_equal(limit_of(monitor, 0, TIDEGATE_NOT_FOUND), 0);
    reload(PACED(""));
    assert_int_equal(limit_of(monitor, 0, TIDEGATE_OK), 1000);
    set_limit(0, 0, 500, "");
    assert_int_equal(limit_of(monitor, 499, TIDEGATE_OK), 0);
    assert_int_equal(limit_of(monitor, 500, TIDEGATE_OK), 100);
    reload(PACED("min_limit = 300;"));
    assert_int_equal(limit_of(monitor, 501, TIDEGATE_OK), 300);
    reload(WITHOUT_M);
    assert_int_equal(limit_of(monitor, 502, TIDEGATE_NOT_FOUND), 300);
    tidegate_monitor_close(monitor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(with_no_hint_a_sample_is_as_old_as_its_last_change),
        RUN_TEST(with_an_age_a_sample_is_new_if_it_was_measured_later),
        RUN_TEST(a_hint_finds_its_signal_by_name),
        RUN_TEST(a_sample_as_old_as_stale_after_raises_no_limit_and_lifts_no_stop),
        RUN_TEST(a_first_sample_that_is_old_raises_no_limit_until_another_comes),
        RUN_TEST(an_overdue_sample_raises_no_limit_under_any_policy_even_as_a_guard),
        RUN_TEST(classic_takes_no_step_up_on_a_repeated_sample_that_is_ten_seconds_old),
        RUN_TEST(a_sample_from_before_a_stop_does_not_lift_it),
        RUN_TEST(a_stop_that_a_reload_lowers_applies_to_the_last_known_reading),
        RUN_TEST(a_guard_stops_the_work_and_never_sets_its_pace),
        RUN_TEST(neither_a_missing_guard_nor_a_guard_alone_raises_the_limit),
        RUN_TEST(beside_a_signal_that_paces_the_main_one_can_be_a_guard),
        RUN_TEST(the_limit_in_force_needs_no_tick),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
