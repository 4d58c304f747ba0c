/* The JVM shims' sensor, on a simulated daemon. */
#include "jvm/binding/sensor.h"
#include "support/test.h"

enum {
    MILLISECOND = 1000,
    PERIOD = 10 * MILLISECOND,
    SECOND = 1000000,
};

struct daemon {
    struct sensor sensor;
    struct snapshot snapshot;
    int64_t now;
};

/* Each poll finds `requests` more, of a millisecond each. */
static void serve(struct daemon *daemon, int64_t time, int64_t requests)
{
    for (int64_t end = daemon->now + time; daemon->now < end;) {
        daemon->now += PERIOD;
        daemon->snapshot.requests += requests;
        daemon->snapshot.waited += requests * MILLISECOND;
        sensor_poll(&daemon->sensor, daemon->now, daemon->snapshot);
    }
}

static struct tidegate_readings take(struct daemon *daemon)
{
    struct tidegate_readings readings = {.size = sizeof readings};

    sensor_take(&daemon->sensor, daemon->now, &readings);
    assert_true(readings.signal.known);
    return readings;
}

static void start_up(struct daemon *daemon, int64_t requests)
{
    *daemon =
        (struct daemon){.snapshot = {.requests = 1000, .waited = 1000L * SECOND, .work = 1000}};
    serve(daemon, SECOND, requests);
    (void)take(daemon);
}

TEST(totals_give_the_wait_the_demand_and_the_work)
{
    struct daemon daemon;

    start_up(&daemon, 3);
    daemon.snapshot.work += 500;
    serve(&daemon, SECOND / 2, 3);
    struct tidegate_readings readings = take(&daemon);
    assert_float_equal(readings.signal.value, 1, 0.1);
    assert_float_equal(readings.demand.value, 300, 0.01);
    assert_float_equal(readings.used.value, 1000, 0.01);
}

/* Of requests that come evenly, the slowest hundredth wait for all but that much of the tick. */
TEST(a_stall_reads_as_the_p99_of_the_requests_that_it_kept_out_at_any_rate)
{
    for (int64_t requests = 1; requests <= 10000; requests *= 10) {
        for (int64_t stall = 30; stall < 900; stall += 70) {
            struct daemon daemon;

            start_up(&daemon, requests);
            daemon.now += stall * MILLISECOND;
            serve(&daemon, SECOND - stall * MILLISECOND, requests);
            assert_float_equal(take(&daemon).signal.value, stall - 10, 6 + 0.06 * (double)stall);
            serve(&daemon, SECOND, requests);
            assert_float_equal(take(&daemon).signal.value, 1, 0.1);
        }
    }
}

TEST(a_stall_does_not_linger_in_the_short_ticks_after_it)
{
    struct daemon daemon;

    start_up(&daemon, 1);
    daemon.now += 60L * MILLISECOND;
    serve(&daemon, 4L * PERIOD, 1);
    assert_float_equal(take(&daemon).signal.value, 60, 10);
    serve(&daemon, 10L * PERIOD, 1);
    assert_float_equal(take(&daemon).signal.value, 1, 0.1);
}

TEST(a_rare_pause_or_one_with_no_clients_does_not_count)
{
    struct daemon daemon;

    start_up(&daemon, 1);
    daemon.now += 200L * MILLISECOND;
    serve(&daemon, 30L * SECOND, 1);
    assert_float_equal(take(&daemon).signal.value, 1, 0.1);

    start_up(&daemon, 0);
    daemon.now += 200L * MILLISECOND;
    serve(&daemon, SECOND, 0);
    assert_float_equal(take(&daemon).signal.value, 0, 0);
}

TEST(a_stuck_handler_counts_whether_or_not_others_finish)
{
    for (int64_t requests = 0; requests <= 1000; requests += 1000) {
        struct daemon daemon;

        start_up(&daemon, requests);
        for (int poll = 0; poll < 50; poll++) {
            daemon.snapshot.stuck += PERIOD;
            serve(&daemon, PERIOD, requests);
        }
        assert_float_equal(take(&daemon).signal.value, 500, 30);
    }
}

TEST(a_queue_counts_only_while_it_does_not_move)
{
    struct daemon daemon;

    start_up(&daemon, 0);
    daemon.snapshot.has_queue = true;
    serve(&daemon, SECOND, 0);
    assert_float_equal(take(&daemon).signal.value, 1000, 60);
    serve(&daemon, SECOND, 10);
    assert_float_equal(take(&daemon).signal.value, 1, 0.1);
}

TEST(a_slow_request_among_few_is_read_once)
{
    struct daemon daemon;

    start_up(&daemon, 0);
    for (int tick = 0; tick < 4; tick++) {
        for (int request = 0; request < 10; request++) {
            serve(&daemon, 4L * PERIOD, 0);
            daemon.snapshot.waited += tick == 2 && request == 5 ? 49 * MILLISECOND : 0;
            serve(&daemon, PERIOD, 1);
        }
        assert_float_equal(take(&daemon).signal.value, tick == 2 ? 50 : 1, 5);
    }
}

TEST(a_wait_that_shows_before_its_request_is_kept)
{
    struct daemon daemon;

    start_up(&daemon, 0);
    daemon.snapshot.waited += 99L * MILLISECOND;
    serve(&daemon, PERIOD, 0);
    serve(&daemon, PERIOD, 1);
    assert_float_equal(take(&daemon).signal.value, 100, 10);
}

/* How long after the last one the next tick comes. The daemon stalls once, a second in. */
static int64_t time_to_tick(int64_t busy, int64_t requests, int64_t stall)
{
    const int64_t interval = 10L * SECOND;
    struct daemon daemon;

    start_up(&daemon, requests);
    daemon.sensor.busy = busy;
    int64_t began = daemon.now;
    while (sensor_wait(&daemon.sensor, daemon.now, interval)) {
        daemon.now += daemon.now - began == SECOND ? stall : 0;
        serve(&daemon, PERIOD, requests);
    }
    int64_t time = daemon.now - began;
    assert_true(time >= interval || take(&daemon).signal.value * MILLISECOND >= (double)busy);
    return time;
}

TEST(a_tick_comes_early_only_if_its_signal_is_sure_to_be_busy)
{
    const int64_t busy = 20L * MILLISECOND;

    assert_in_range(time_to_tick(busy, 3, 200L * MILLISECOND), SECOND, SECOND + SECOND / 4);
    /* Under a hundredth of the interval would wait as long as `busy`. */
    assert_int_equal(time_to_tick(busy, 3, 100L * MILLISECOND), 10L * SECOND);
    assert_int_equal(time_to_tick(busy, 0, 200L * MILLISECOND), 10L * SECOND);
    assert_int_equal(time_to_tick(0, 3, 200L * MILLISECOND), 10L * SECOND);
    /* Each request takes a millisecond. */
    assert_in_range(time_to_tick(MILLISECOND / 2, 3, 0), SECOND / 10, SECOND / 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(totals_give_the_wait_the_demand_and_the_work),
        RUN_TEST(a_stall_reads_as_the_p99_of_the_requests_that_it_kept_out_at_any_rate),
        RUN_TEST(a_stall_does_not_linger_in_the_short_ticks_after_it),
        RUN_TEST(a_rare_pause_or_one_with_no_clients_does_not_count),
        RUN_TEST(a_stuck_handler_counts_whether_or_not_others_finish),
        RUN_TEST(a_queue_counts_only_while_it_does_not_move),
        RUN_TEST(a_slow_request_among_few_is_read_once),
        RUN_TEST(a_wait_that_shows_before_its_request_is_kept),
        RUN_TEST(a_tick_comes_early_only_if_its_signal_is_sure_to_be_busy),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
