/* A monitor's day of minutes. */
#include "monitor/minute.h"
#include "support/test.h"

#include <float.h>
#include <math.h>

#define MINUTE INT64_C(60000)
#define START (30000000 * MINUTE)

static struct kept {
    struct tidegate_minute minute;
    struct tidegate_spread signals[TIDEGATE_SIGNALS_MAX + 1];
} day[1440];
static size_t day_length;

static void keep_minute(void *context, const struct tidegate_minute *minute)
{
    (void)context;
    assert_true(day_length < COUNT_OF(day));
    struct kept *kept = &day[day_length++];

    kept->minute = *minute;
    for (size_t index = 0; index < minute->signal_count; index++) {
        kept->signals[index] = minute->signals[index];
        kept->signals[index].name = text("%s", minute->signals[index].name);
    }
}

static int try_read_day(int64_t now)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, "m");

    day_length = 0;
    int result = tidegate_monitor_minutes(monitor, now, keep_minute, NULL, &host.error);
    tidegate_monitor_close(monitor);
    return result;
}

static size_t read_day(int64_t now)
{
    assert_int_equal(try_read_day(now), TIDEGATE_OK);
    return day_length;
}

static const char *spread(size_t minute, size_t signal)
{
    const struct tidegate_spread *kept = &day[minute].signals[signal];

    return kept->median.known ? text("%s %g %g %g", kept->name, kept->median.value, kept->p90.value,
                                     kept->max.value)
                              : text("%s missing", kept->name);
}

static double shortened(double value)
{
    return reading_lengthen(reading_shorten((struct tidegate_reading){true, value})).value;
}

TEST(a_reading_keeps_three_digits)
{
    assert_true(shortened(0) == 0 && shortened(0.1) == 0.1 && shortened(12.34) == 12.3);
    assert_true(shortened(999.6) == 1000 && shortened(1000) == 1000 && shortened(999.4) == 999);
    assert_true(shortened(DBL_MAX) > 9e35 && shortened(DBL_TRUE_MIN) > 0);
    assert_true(shortened(DBL_TRUE_MIN) < 2e-36);
    assert_false(reading_lengthen(reading_shorten((struct tidegate_reading){0})).known);
    for (short_reading code = 0; code < 64802; code++)
        assert_int_equal(reading_shorten(reading_lengthen(code)), code);
    for (int round = 0; round < 10000; round++) {
        double value = pow(10, (double)random_between(-35000000, 35000000) / 1e6);

        assert_true(fabs(shortened(value) / value - 1) <= 0.005);
    }
}

TEST(a_minute_has_its_median_90th_percentile_highest_reading_and_mean_limit)
{
    start(MONITOR(""));
    assert_int_equal(read_day(START), 0);
    for (int64_t second = 0; second < 60; second++) {
        set_limit(START + 1000 * second, second < 30 ? 100 : 300, UNTIL_RESUMED, NULL);
        tick("m", START + 1000 * second, (double)(1 + second * 7 % 60));
    }
    tick("m", START + MINUTE, NO_SIGNAL);
    for (int again = 0; again < 2; again++) {
        assert_int_equal(read_day(START + MINUTE), 2);
        assert_string_equal(spread(0, 0), "signal 30 54 60");
        assert_int_equal(day[0].minute.at, START);
        assert_int_equal(day[0].minute.limit, 200);
        assert_int_equal(day[0].minute.samples, 60);
        assert_string_equal(spread(1, 0), "signal missing");
    }
}

static const char *job_in_a_minute(int64_t number, double signal, double used, double used_once)
{
    for (int64_t at = 0; at < MINUTE; at += 100) {
        double now_used = at == 30100 ? used_once : used;

        tick_with("m", START + number * MINUTE + at,
                  (struct tidegate_readings){.signal = {true, signal}, .used = {true, now_used}});
    }
    size_t count = read_day(TIDEGATE_NOW);
    assert_int_equal(day[count - 1].minute.samples, MINUTE_SLOTS);
    return tidegate_job_activity_name(day[count - 1].minute.job);
}

TEST(a_minute_says_whether_a_job_ran_even_for_one_tick)
{
    start(MONITOR("stop_at = 90;"));
    assert_string_equal(job_in_a_minute(0, 1, 0, 0), "idle");
    assert_string_equal(job_in_a_minute(1, 1, 0, 5), "ran");
    assert_string_equal(job_in_a_minute(2, 1, -1, -1), "unknown");
    assert_string_equal(job_in_a_minute(3, 95, 0, 0), "stopped");
    set_limit(TIDEGATE_NOW, 0, UNTIL_RESUMED, NULL);
    assert_string_equal(job_in_a_minute(4, 1, -1, -1), "idle");
    assert_string_equal(job_in_a_minute(5, 1, 5, 5), "ran");
}

TEST(the_day_holds_exactly_the_last_1440_minutes_that_had_a_tick)
{
    static int64_t ticked[3000];
    int64_t number = 0;

    start(MONITOR(""));
    for (size_t count = 1; count <= COUNT_OF(ticked); count++) {
        number += one_in(400) ? random_between(1400, 1500) : random_between(1, 3);
        ticked[count - 1] = number;
        tick("m", START + number * MINUTE + random_between(0, MINUTE - 1), (double)(number % 997));
        if (!one_in(40))
            continue;
        number += one_in(2) ? 0 : random_between(1, 1500);
        size_t first = count;
        while (first && ticked[first - 1] > number - 1440)
            first--;
        assert_int_equal(read_day(START + (number + 1) * MINUTE - 1), count - first);
        for (size_t index = 0; index < day_length; index++) {
            assert_int_equal(day[index].minute.at, START + ticked[first + index] * MINUTE);
            assert_true(day[index].signals->max.value == (double)(ticked[first + index] % 997));
        }
    }
}

TEST(a_full_day_loses_only_its_oldest_minute)
{
    start(MONITOR(""));
    for (int64_t number = 0; number <= 1440; number++)
        tick("m", START + number * MINUTE, (double)(number % 1000));
    assert_int_equal(read_day(TIDEGATE_NOW), 1440);
    assert_string_equal(spread(0, 0), "signal 1 1 1");
    assert_string_equal(spread(1439, 0), "signal 440 440 440");
}

TEST(a_clock_that_steps_back_moves_the_times_and_loses_nothing)
{
    start(MONITOR(""));
    tick("m", START, 1);
    tick("m", START - 60 * MINUTE, 1);
    tick("m", START - 59 * MINUTE, 2);
    assert_int_equal(read_day(TIDEGATE_NOW), 2);
    assert_int_equal(day[0].minute.at, START - 60 * MINUTE);
    assert_int_equal(day[1].minute.at, START - 59 * MINUTE);
    tick("m", INT64_MAX, 3);
    assert_int_equal(read_day(INT64_MAX), 1);
    assert_string_equal(spread(0, 0), "signal 3 3 3");
}

static void tick_three(int64_t now)
{
    static const struct tidegate_signal signals[] = {
        {"a", {true, 1}}, {"b", {true, 2}}, {"c", {true, 3}}};

    tick_with("m", now, (struct tidegate_readings){.signal_count = 3, .signals = signals});
}

TEST(each_signal_keeps_its_minutes_through_a_reload_and_a_swap)
{
    start(MONITOR("signals = { a = { busy = 9; }; b = { busy = 9; }; };"));
    tick_three(START);
    tick_three(START + MINUTE);
    reload(CLASSIC_MONITOR("signals = { b = { busy = 5; }; c = { stop_at = 9; }; };"));
    assert_int_equal(read_day(TIDEGATE_NOW), 2);
    assert_string_equal(spread(1, 0), "b 2 2 2");
    tick_three(START + 2 * MINUTE);
    assert_int_equal(read_day(TIDEGATE_NOW), 3);
    assert_int_equal(day[0].minute.signal_count, 2);
    assert_string_equal(spread(0, 0), "b 2 2 2");
    assert_string_equal(spread(1, 1), "c missing");
    assert_string_equal(spread(2, 1), "c 3 3 3");
    reload("monitors = { other = {}; };");
    assert_int_equal(try_read_day(TIDEGATE_NOW), TIDEGATE_NOT_FOUND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_reading_keeps_three_digits),
        RUN_TEST(a_minute_has_its_median_90th_percentile_highest_reading_and_mean_limit),
        RUN_TEST(a_minute_says_whether_a_job_ran_even_for_one_tick),
        RUN_TEST(the_day_holds_exactly_the_last_1440_minutes_that_had_a_tick),
        RUN_TEST(a_full_day_loses_only_its_oldest_minute),
        RUN_TEST(a_clock_that_steps_back_moves_the_times_and_loses_nothing),
        RUN_TEST(each_signal_keeps_its_minutes_through_a_reload_and_a_swap),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
