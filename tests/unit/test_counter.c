/* A counter's rate, from exporters that cache, fail and restart, on a made-up clock. */
#include "serve/counter.h"
#include "support/random.h"
#include "support/test.h"

#include <math.h>

static struct counter counter;

static enum counter_certainty read_after(double seconds, double value)
{
    counter_take(&counter, &(struct counter_sample){.value = value, .seconds = seconds});
    return counter.certainty;
}

/* Ends with a known rate of 10 a second, and returns the value. */
static double start_steadily(void)
{
    counter = (struct counter){0};
    read_after(1, 1000);
    assert_int_equal(read_after(1, 1010), COUNTER_UNKNOWN);
    assert_int_equal(read_after(1, 1020), COUNTER_KNOWN);
    assert_true(counter.rate == 10);
    return 1020;
}

TEST(a_cached_counter_gives_about_its_true_rate_or_none)
{
    for (int trial = 0; trial < 2000; trial++) {
        double period = (double)random_between(trial % 2 ? 30 : 100, trial % 2 ? 400 : 1500) / 100;
        double now = (double)random_between(10000, 20000) / 100;

        counter = (struct counter){0};
        for (int read = 0; read < 200; read++) {
            double seconds = (double)random_between(98, 102) / 100;

            now += seconds;
            bool is_known = read_after(seconds, 8 * period * floor(now / period)) == COUNTER_KNOWN;
            assert_true(counter.rate < 2.05 * 8);
            assert_true(!is_known || counter.rate > 8 / 2.05);
            if (read > 60)
                assert_true(is_known && fabs(counter.rate - 8) < 0.35 * 8);
        }
    }
}

TEST(a_counter_that_is_seldom_refreshed_has_no_rate_until_it_has_the_right_one)
{
    for (int trial = 0; trial < 200; trial++) {
        int64_t period = random_between(17, 119);
        int64_t start = random_between(0, period - 1);

        counter = (struct counter){0};
        for (int64_t second = start; second < 1000; second++) {
            int64_t refreshed_at = second - second % period;
            bool is_known = read_after(1, 500 + 8 * (double)refreshed_at) == COUNTER_KNOWN;

            assert_int_equal(is_known, second >= 2 * period);
            assert_true(counter.rate == (is_known ? 8 : 0));
        }
    }
}

TEST(a_rise_shows_at_once_and_is_whole_by_the_third_read)
{
    double value = start_steadily();

    read_after(1, value + 10);
    assert_int_equal(read_after(1, value + 910), COUNTER_KNOWN);
    assert_true(counter.rate == 450);
    read_after(1, value + 1810);
    read_after(1, value + 2710);
    assert_true(counter.rate == 900);
}

TEST(a_read_that_comes_late_makes_no_leap)
{
    for (int trial = 0; trial < 500; trial++) {
        double now = 100;

        counter = (struct counter){0};
        for (int read = 0; read < 300; read++) {
            double seconds = read > 30 && one_in(20) ? (double)random_between(2, 40) : 1;

            now += seconds;
            read_after(seconds, 80 * floor(now / 10));
            assert_true(counter.rate < 2.05 * 8);
        }
    }
}

TEST(no_run_of_low_values_makes_a_leap)
{
    for (int trial = 0; trial < 2000; trial++) {
        int64_t faulty_reads = 0;
        double fault = 0;

        counter = (struct counter){0};
        for (int read = 0; read < 100; read++) {
            if (!faulty_reads && one_in(10)) {
                faulty_reads = random_between(2, 20);
                fault = read && one_in(2) ? (double)random_between(1, 1000) : 0;
            }
            faulty_reads -= faulty_reads > 0;
            read_after(1, faulty_reads ? fault : 1e6 + 8 * read);
            assert_true(counter.rate <= 8);
        }
    }
}

TEST(a_zero_after_a_fall_is_not_idle_until_it_has_lasted)
{
    struct counter_sample sample = {.value = 500, .seconds = 1, .is_live = true};

    counter = (struct counter){0};
    counter_take(&counter, &sample);
    sample.value = 0;
    assert_int_equal(counter_take(&counter, &sample), COUNTER_FELL);
    for (int read = 1; read <= 16; read++) {
        counter_take(&counter, &sample);
        assert_int_equal(counter.certainty, read < 16 ? COUNTER_QUIET : COUNTER_KNOWN);
    }
}

TEST(a_timestamp_does_not_show_that_a_still_counter_is_idle)
{
    const struct counter_sample sample = {.value = 500, .seconds = 15, .is_stamped = true};

    counter = (struct counter){0};
    counter_take(&counter, &sample);
    for (int seconds = 15; seconds <= 120; seconds += 15) {
        counter_take(&counter, &sample);
        assert_int_equal(counter.certainty, seconds < 120 ? COUNTER_QUIET : COUNTER_KNOWN);
    }
}

TEST(a_counter_that_restarts_has_its_rate_again)
{
    start_steadily();
    assert_int_equal(read_after(1, 3), COUNTER_UNKNOWN);
    read_after(1, 8);
    assert_int_equal(read_after(1, 13), COUNTER_KNOWN);
    assert_true(counter.rate == 5);
}

TEST(a_counter_that_stops_is_idle_once_a_move_is_overdue)
{
    double value = start_steadily();

    for (int read = 1; read < 100; read++) {
        assert_int_equal(read_after(1, value), COUNTER_KNOWN);
        assert_true(counter.rate == (read < 3 ? 10 : 0));
    }
}

TEST(a_burst_after_a_silence_is_never_averaged_away)
{
    double value = start_steadily();

    for (int read = 0; read < 1000; read++)
        read_after(1, value);
    assert_int_equal(read_after(1, value + 900), COUNTER_AT_LEAST);
    assert_int_equal(read_after(1, value + 1800), COUNTER_AT_LEAST);
    assert_true(counter.rate == 450);
    read_after(1, value + 2700);
    read_after(1, value + 3600);
    assert_int_equal(read_after(1, value + 4500), COUNTER_KNOWN);
    assert_true(counter.rate == 900);
}

TEST(growth_across_lost_samples_is_a_lower_bound)
{
    double value = start_steadily();

    counter_take(&counter, &(struct counter_sample){value + 600, 600, .follows_gap = true});
    assert_int_equal(counter.certainty, COUNTER_AT_LEAST);
    assert_int_equal(read_after(1, value + 1100), COUNTER_KNOWN);
    assert_true(counter.rate == 500);
}

TEST(a_live_counter_gives_each_reads_own_growth)
{
    struct counter_sample sample = {.value = 1, .seconds = 2, .is_live = true};

    counter = (struct counter){0};
    counter_take(&counter, &sample);
    for (int read = 0; read < 1000; read++) {
        double growth = one_in(3) ? (double)random_between(1, 1000) : 0;

        sample.value += growth;
        counter_take(&counter, &sample);
        assert_true(counter.certainty == COUNTER_KNOWN && counter.rate == growth / 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_cached_counter_gives_about_its_true_rate_or_none),
        RUN_TEST(a_counter_that_is_seldom_refreshed_has_no_rate_until_it_has_the_right_one),
        RUN_TEST(a_rise_shows_at_once_and_is_whole_by_the_third_read),
        RUN_TEST(a_read_that_comes_late_makes_no_leap),
        RUN_TEST(no_run_of_low_values_makes_a_leap),
        RUN_TEST(a_zero_after_a_fall_is_not_idle_until_it_has_lasted),
        RUN_TEST(a_timestamp_does_not_show_that_a_still_counter_is_idle),
        RUN_TEST(a_counter_that_restarts_has_its_rate_again),
        RUN_TEST(a_counter_that_stops_is_idle_once_a_move_is_overdue),
        RUN_TEST(a_burst_after_a_silence_is_never_averaged_away),
        RUN_TEST(growth_across_lost_samples_is_a_lower_bound),
        RUN_TEST(a_live_counter_gives_each_reads_own_growth),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
