/* The meter, against a simulated open-loop client behind a pool; the ticker; and the pacer. */
#include "support/test.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MILLISECOND = 1000,
    SECOND = 1000000,
    INTERVAL = 100 * MILLISECOND,
    STEP = 20,
    WINDOWS = 30,
    POOL_MAX = 32,
    REQUESTS_MAX = 1 << 17,
};

static const struct tidegate_reading missing;

struct scene {
    int64_t rate; /* a second */
    int pool;
    int64_t stall; /* in the middle of each interval */
    int64_t slow_one_in;
    int64_t timed_one_in;
};

struct client {
    struct tidegate_connection connection;
    bool is_busy;
    int64_t arrived_at;
    int64_t sent_at;
    int64_t work_left;
};

/* The 95th percentile of each interval, in milliseconds, in rising order. */
struct outcome {
    double read[WINDOWS];
    double truth[WINDOWS];
};

static int by_value(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static double take(struct tidegate_meter *meter, int64_t now)
{
    struct tidegate_readings readings = {.size = sizeof readings};

    tidegate_meter_take(meter, now, 0.95, &readings);
    assert_true(readings.signal.known);
    return readings.signal.value;
}

static double poisson_gap(int64_t rate)
{
    return -log((double)random_between(1, SECOND) / SECOND) * SECOND / (double)rate;
}

static struct outcome play(struct scene scene)
{
    static double waits[REQUESTS_MAX];
    struct tidegate_meter meter = {0};
    struct client clients[POOL_MAX] = {0};
    struct outcome outcome;
    double next_arrival = STEP;
    size_t count = 0;
    int next = 0;

    for (int64_t now = STEP; now <= (int64_t)WINDOWS * INTERVAL; now += STEP) {
        bool is_stalled = llabs(now % INTERVAL - INTERVAL * 2 / 5) < scene.stall / 2;

        for (int offset = 0, first = next; offset < scene.pool; offset++) {
            int index = (first + offset) % scene.pool;
            struct client *client = &clients[index];

            if (!client->is_busy && next_arrival <= (double)now) {
                bool is_slow = scene.slow_one_in && one_in(scene.slow_one_in);

                *client = (struct client){client->connection, true, (int64_t)next_arrival, now,
                                          is_slow ? 40 * MILLISECOND : 100};
                next_arrival += poisson_gap(scene.rate);
                next = index + 1;
            } else if (client->is_busy && !is_stalled && (client->work_left -= STEP) <= 0) {
                client->is_busy = false;
                waits[count++] = (double)(now - client->arrived_at) / MILLISECOND;
                if (one_in(scene.timed_one_in))
                    tidegate_meter_add(&meter, &client->connection, now, now - client->sent_at);
                else
                    tidegate_meter_skip(&meter, &client->connection);
            }
        }
        if (now % INTERVAL)
            continue;
        for (struct client *client = clients; client < clients + scene.pool; client++)
            if (client->is_busy)
                tidegate_meter_add_unfinished(&meter, &client->connection, now,
                                              now - client->sent_at, false);
        qsort(waits, count, sizeof *waits, by_value);
        outcome.truth[now / INTERVAL - 1] = waits[count * 95 / 100];
        outcome.read[now / INTERVAL - 1] = take(&meter, now);
        count = 0;
    }
    qsort(outcome.read, WINDOWS, sizeof(double), by_value);
    qsort(outcome.truth, WINDOWS, sizeof(double), by_value);
    return outcome;
}

static void expect_tracking(struct scene scene, int place, double tolerance)
{
    struct outcome outcome = play(scene);

    if (fabs(outcome.read[place] / outcome.truth[place] - 1) > tolerance)
        fail_msg("%d a second, pool of %d, stall of %d us: read %.1f ms, not %.1f", (int)scene.rate,
                 scene.pool, (int)scene.stall, outcome.read[place], outcome.truth[place]);
}

TEST(the_quantile_tracks_what_clients_see_through_stalls_behind_any_pool)
{
    for (int round = 0; round < 20; round++) {
        int pool = (int)random_between(1, POOL_MAX);
        struct scene scene = {random_between(300, 1500) * random_between(1, pool), pool,
                              random_between(25, 60) * MILLISECOND, .timed_one_in = 1};

        expect_tracking(scene, WINDOWS / 2, 0.15);
        expect_tracking(scene, 1, 0.3);
    }
}

TEST(a_sample_of_the_requests_tracks_it_too)
{
    for (int round = 0; round < 10; round++)
        expect_tracking((struct scene){random_between(2000, 20000), 16, INTERVAL / 2,
                                       .timed_one_in = random_between(2, 6)},
                        WINDOWS / 2, 0.15);
}

TEST(a_steady_slow_query_in_a_pool_with_room_does_not_move_it)
{
    for (int round = 0; round < 10; round++) {
        struct scene scene = {random_between(200, 4000), 8, .slow_one_in = 100, .timed_one_in = 1};

        assert_true(play(scene).read[WINDOWS - 3] < 1);
    }
}

/* One interval of a connection that ends a quick request each millisecond. */
static int64_t serve(struct tidegate_meter *meter, struct tidegate_connection *connection,
                     int64_t now)
{
    for (int request = 0; request < 100; request++)
        tidegate_meter_add(meter, connection, now += MILLISECOND, 100);
    return now;
}

TEST(a_request_that_is_stuck_counts_while_others_finish_but_a_report_does_not)
{
    struct tidegate_meter meter = {0};
    struct tidegate_connection quick = {0};
    struct tidegate_connection stuck = {0};
    struct tidegate_connection report = {0};
    int64_t now = 1;

    for (int query = 0; query < 5; query++)
        tidegate_meter_add(&meter, &report, now += 200, 100);
    for (int request = 0; request < 1000; request++) {
        tidegate_meter_add(&meter, &quick, now += MILLISECOND, 100);
        tidegate_meter_add(&meter, &stuck, now, 100);
    }
    int64_t stuck_at = now;
    assert_true(take(&meter, now) < 1);
    for (int window = 0; window < 30; window++) {
        now = serve(&meter, &quick, now);
        tidegate_meter_add_unfinished(&meter, &report, now, now - MILLISECOND, false);
        assert_true(take(&meter, now) < 1);
    }
    now = serve(&meter, &quick, now);
    tidegate_meter_add_unfinished(&meter, &stuck, now, now - stuck_at, false);
    assert_in_range(take(&meter, now), 2900, 3400);

    now = serve(&meter, &quick, now);
    tidegate_meter_add_unfinished(&meter, NULL, now, SECOND, true);
    assert_in_range(take(&meter, now), 880, 1060);
}

TEST(a_long_report_does_not_hold_the_signal_up_once_a_peak_has_passed)
{
    struct tidegate_meter meter = {0};
    struct tidegate_connection quick = {0};
    struct tidegate_connection report = {0};
    int64_t now = 1;

    for (int request = 0; request < 4000; request++) {
        tidegate_meter_add(&meter, &quick, now += MILLISECOND / 4, 100);
        tidegate_meter_add(&meter, &report, now, 100);
    }
    int64_t began_at = now;
    assert_true(take(&meter, now) < 1);
    for (int window = 1; window < 200; window++) {
        now = serve(&meter, &quick, now);
        tidegate_meter_add_unfinished(&meter, &report, now, now - began_at, false);
        assert_int_equal(take(&meter, now) < 1, now - began_at >= 10 * (int64_t)SECOND);
    }
    now = serve(&meter, &quick, now);
    tidegate_meter_add_unfinished(&meter, &report, now, now - began_at, true);
    assert_in_range(take(&meter, now), 18000, 22000);
}

TEST(idle_reads_0_and_stuck_reads_the_wait_and_untimed_requests_read_nothing)
{
    struct tidegate_meter meter = {0};
    struct tidegate_readings readings = {.size = sizeof readings};

    tidegate_meter_take(&meter, SECOND, 0.95, &readings);
    assert_true(readings.signal.known && readings.signal.value == 0 && !readings.demand.known);

    tidegate_meter_count(&meter, 500);
    tidegate_meter_add_waits(&meter, 500, 0, INTERVAL);
    tidegate_meter_take(&meter, 1500000, 0.5, &readings);
    assert_float_equal(readings.signal.value, 50, 0.1);
    assert_float_equal(readings.demand.value, 1000, 0);
    assert_float_equal(take(&meter, 1600000), 50, 0.1);
    assert_float_equal(take(&meter, 1700000), 0, 0);

    tidegate_meter_add_unfinished(&meter, NULL, 1800000, 70000, false);
    assert_float_equal(take(&meter, 1800000), 70, 0);

    for (int64_t now = 1900000; now <= 2000000; now += INTERVAL) {
        tidegate_meter_count(&meter, 1);
        tidegate_meter_take(&meter, now, 0.95, &readings);
    }
    assert_false(readings.signal.known);
}

TEST(absurd_waits_and_counts_leave_the_signal_finite)
{
    static const int64_t times[] = {INT64_MIN, -1, 0, 1, SECOND, INT64_MAX};
    static const double amounts[] = {-1, 0, 1e-9, 1, 1e300, INFINITY, NAN};
    struct tidegate_meter meter = {0};
    struct tidegate_connection connection = {0};
    struct tidegate_readings readings = {.size = sizeof readings};

    for (int round = 0; round < 2000; round++) {
        int64_t now = random_between(1, SECOND);

        tidegate_meter_add(&meter, &connection, now, times[random_between(0, 5)]);
        tidegate_meter_add_unfinished(&meter, &connection, now, times[random_between(0, 5)], true);
        tidegate_meter_add_waits(&meter, amounts[random_between(0, 6)], times[random_between(0, 5)],
                                 times[random_between(0, 5)]);
        tidegate_meter_take(&meter, now, amounts[random_between(0, 6)], &readings);
        assert_true(readings.signal.value >= 0 && isfinite(readings.signal.value));
    }
}

TEST(ticks_keep_their_phase_and_one_that_was_stalled_lets_the_stall_be_seen)
{
    struct tidegate_ticker ticker = {0};

    assert_int_equal(tidegate_ticker_wait(&ticker, 1000000, INTERVAL), INTERVAL);
    assert_int_equal(tidegate_ticker_wait(&ticker, 1101000, INTERVAL), 0);
    assert_int_equal(tidegate_ticker_wait(&ticker, 1101000, INTERVAL), 99000);
    assert_int_equal(tidegate_ticker_wait(&ticker, 1900000, INTERVAL), 5000);
    assert_int_equal(tidegate_ticker_wait(&ticker, 1950000, INTERVAL), 0);
    assert_int_equal(tidegate_ticker_wait(&ticker, 1950000, INTERVAL), INTERVAL);
    assert_int_equal(tidegate_ticker_wait(&ticker, 1950000, SECOND), SECOND);
}

TEST(a_pacer_keeps_to_each_limit_in_batches_that_follow_it)
{
    static const int64_t batches[][2] = {{3, 3}, {200, 10}, {50000, 1000}, {900000, 5000}};
    struct tidegate_pacer pacer = {.batch_time = 20000, .max_batch = 5000};
    struct tidegate_readings readings = {.size = sizeof readings};
    int64_t now = SECOND;

    assert_false(tidegate_pacer_has_work(&pacer, now));
    assert_int_equal(tidegate_pacer_ask(&pacer, now).wait, INT64_MAX);
    tidegate_pacer_report(&pacer, now, 0, (struct tidegate_reading){true, 7});
    for (size_t index = 0; index < sizeof batches / sizeof *batches; index++) {
        tidegate_pacer_set_limit(&pacer, now, batches[index][0]);
        tidegate_pacer_take(&pacer, now, &readings);
        for (int64_t end = now + 10000000; now < end;) {
            struct tidegate_turn turn = tidegate_pacer_ask(&pacer, now);

            assert_int_equal(turn.batch, turn.wait ? 0 : batches[index][1]);
            now += turn.wait + random_between(0, 2000);
            tidegate_pacer_report(&pacer, now, (double)turn.batch, missing);
        }
        tidegate_pacer_take(&pacer, now, &readings);
        assert_float_equal(readings.used.value / (double)batches[index][0], 1, 0.01);
        assert_float_equal(readings.remaining.value, 7, 0);
    }
    assert_true(tidegate_pacer_has_work(&pacer, now));
    assert_false(tidegate_pacer_has_work(&pacer, now + 3000000));
}

TEST(a_sharp_cut_does_not_stop_the_job_but_work_beyond_its_batch_is_owed)
{
    for (int64_t overrun = 0; overrun <= 500; overrun += 500) {
        struct tidegate_pacer pacer = {0};

        tidegate_pacer_set_limit(&pacer, SECOND, 1000000);
        assert_int_equal(tidegate_pacer_ask(&pacer, SECOND).batch, 10000);
        tidegate_pacer_set_limit(&pacer, SECOND, 100);
        tidegate_pacer_report(&pacer, SECOND, (double)(10000 + overrun), missing);
        for (int again = 0; again < 2; again++)
            assert_in_range(tidegate_pacer_ask(&pacer, SECOND).wait, 380000 + overrun * 10000,
                            400000 + overrun * 10000);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(the_quantile_tracks_what_clients_see_through_stalls_behind_any_pool),
        RUN_TEST(a_sample_of_the_requests_tracks_it_too),
        RUN_TEST(a_steady_slow_query_in_a_pool_with_room_does_not_move_it),
        RUN_TEST(a_request_that_is_stuck_counts_while_others_finish_but_a_report_does_not),
        RUN_TEST(a_long_report_does_not_hold_the_signal_up_once_a_peak_has_passed),
        RUN_TEST(idle_reads_0_and_stuck_reads_the_wait_and_untimed_requests_read_nothing),
        RUN_TEST(absurd_waits_and_counts_leave_the_signal_finite),
        RUN_TEST(ticks_keep_their_phase_and_one_that_was_stalled_lets_the_stall_be_seen),
        RUN_TEST(a_pacer_keeps_to_each_limit_in_batches_that_follow_it),
        RUN_TEST(a_sharp_cut_does_not_stop_the_job_but_work_beyond_its_batch_is_owed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
