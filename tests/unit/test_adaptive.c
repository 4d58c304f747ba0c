/* What the adaptive policy promises, and the faults that other limiters are known for. */
#include "support/test.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

/* A queue that foreground and background share. With busy = 50 it is full at 90%. */
static struct server {
    double capacity;
    double load;     /* the foreground's share of it */
    double base;     /* latency with no queue */
    double appetite; /* the most that the work can take */
    double noise;
    bool reports_use;
    int64_t now;
    int64_t limit;
    long harmed;
} server;

static const char *adaptive(int64_t least, int64_t most, const char *keys)
{
    return text("plugin = \"adaptive\";\n" MONITOR("min_limit = %" PRId64 "L; max_limit = %" PRId64
                                                   "L; %s"),
                least, most, keys);
}

static void start_server(double capacity, int64_t least, int64_t most)
{
    server = (struct server){capacity, 0.2, 0, INFINITY, 0.15, true, .limit = least};
    start(adaptive(least, most, ""));
}

static double ideal_limit(void)
{
    return (1 - 5 / (55 - server.base) - server.load) * server.capacity;
}

static int64_t feed(double signal, double used)
{
    struct tidegate_readings readings = {.signal = {true, signal}, .used = {used >= 0, used}};

    server.limit = tick_with("m", server.now += 1000, readings).limit;
    return server.limit;
}

/* Gives the mean limit. */
static double serve(int ticks)
{
    double total = 0;

    for (int tick = 0; tick < ticks; tick++) {
        double used = fmin((double)server.limit, server.appetite);
        double busy = fmin(server.load + used / server.capacity, 0.995);
        double latency = server.base + 5 * busy / (1 - busy);
        double spread = (double)(random_between(-1000, 1000) + random_between(-1000, 1000)) / 816;

        server.harmed += latency > 50;
        total += (double)feed(latency * exp(server.noise * spread), server.reports_use ? used : -1);
    }
    return total / ticks;
}

static void expect_near_ideal(int ticks, double least_share)
{
    server.harmed = 0;
    double share = serve(ticks) / ideal_limit();
    if (share < least_share || server.harmed > 2 + ticks / 20)
        fail_test("a share of %.3f, with %ld of %d ticks over busy", share, server.harmed, ticks);
}

TEST(it_starts_at_the_floor_unless_limit_is_set)
{
    start(adaptive(20, 5000, ""));
    expect_pace(tick("m", 0, NO_SIGNAL), "unavailable", 20);
    start(adaptive(20, 5000, "limit = 700;"));
    expect_pace(tick("m", 0, NO_SIGNAL), "unavailable", 700);
}

TEST(it_takes_the_step_rules_file_and_refuses_what_that_would)
{
    start(adaptive(1, 10, "healthy = 2; ramp_up = 5; ramp_down = 9;"));
    expect_refusal(adaptive(1, 10, "healthy = 50;"), "must be below busy");
}

TEST(it_finds_the_capacity_at_any_scale_with_or_without_used)
{
    for (int run = 0; run < 12; run++) {
        double capacity = pow(1000, 1 + run % 6);

        start_server(capacity, 1, INT64_MAX);
        server.reports_use = run < 6;
        serve(150);
        expect_near_ideal(500, 0.9);
    }
}

TEST(an_idle_signal_crosses_any_range_within_1000_ticks_and_overload_within_20)
{
    static const int64_t ceilings[] = {2, 10, 10000, INT64_C(1) << 40, INT64_MAX};
    static const double idle[] = {0, 0.5, 5};
    static const double gross[] = {100, 500, DBL_MAX};

    for (size_t run = 0; run < COUNT_OF(ceilings) * 6; run++) {
        int64_t most = ceilings[run / 6];

        start_server(1, 1, most);
        for (int round = 0; round < 3; round++) {
            for (int tick = 0; tick < 1000; tick++)
                feed(idle[run % 3], run % 6 < 3 ? (double)server.limit : -1);
            assert_int_equal(server.limit, most);
            for (int tick = 0; tick < 20; tick++)
                feed(gross[run % 3], run % 6 < 3 ? (double)server.limit : -1);
            assert_int_equal(server.limit, 1);
        }
    }
}

TEST(it_does_not_wind_up_while_the_work_is_idle_or_stalled)
{
    start_server(10000, 10, 1000000);
    serve(300);
    server.appetite = 0;
    for (int tick = 0; tick < 1000; tick++) {
        int64_t before = server.limit;
        assert_in_range(serve(1), 10, before);
    }
    server.appetite = INFINITY;
    serve(20);
    expect_near_ideal(200, 0.88);
}

TEST(it_recovers_from_the_floor_once_a_load_that_was_not_its_own_has_gone)
{
    static const double foreign_loads[] = {0.915, 0.95, 1.5};

    for (size_t run = 0; run < 2 * COUNT_OF(foreign_loads); run++) {
        start_server(10000, 10, 1000000);
        server.reports_use = run % 2;
        serve(300);
        server.load = foreign_loads[run / 2];
        serve(100);
        assert_true(serve(5000) < 100);
        server.load = 0.2;
        serve(50);
        expect_near_ideal(200, 0.85);
    }
}

TEST(lasting_overload_never_becomes_the_baseline)
{
    start_server(10000, 10, 1000000);
    serve(300);
    for (int tick = 0; tick < 20000; tick++) {
        int64_t limit = feed(60, (double)server.limit);
        assert_true(tick < 200 || limit == 10);
    }
}

TEST(a_small_limit_is_not_stuck_by_rounding)
{
    start_server(8, 1, 16);
    server.load = 0.1;
    serve(300);
    assert_true(serve(300) > 4.9);
    server.load = 0.55;
    serve(50);
    assert_true(serve(300) < 2.5);
    server.load = 0.1;
    serve(100);
    expect_near_ideal(300, 0.75);
}

TEST(one_outlier_wipes_nothing_out)
{
    static const double outliers[] = {0, 5000, DBL_MAX};

    for (size_t run = 0; run < COUNT_OF(outliers); run++) {
        start_server(10000, 10, 1000000);
        serve(500);
        double before = serve(50);
        assert_in_range(feed(outliers[run], (double)server.limit), before * 0.6, before * 1.15);
        serve(10);
        expect_near_ideal(50, 0.9);
    }
}

TEST(a_high_base_latency_leaves_it_most_of_the_room)
{
    start_server(10000, 10, 1000000);
    server.base = 30;
    server.noise = 0.05;
    serve(500);
    expect_near_ideal(500, 0.8);
}

TEST(spikes_that_the_work_does_not_cause_do_not_pin_it_to_the_floor)
{
    double total = 0;

    start_server(1e6, 100, 2000000);
    for (int tick = 0; tick < 3000; tick++) {
        double latency = 20 + 30 * (double)server.limit / server.capacity;
        double spread = exp((double)random_between(-500, 500) / 1000);

        feed(latency * spread * (one_in(25) ? 8 : 1), (double)server.limit);
        total += tick < 1000 ? 0 : (double)server.limit / 2000;
    }
    assert_in_range(total, 0.3 * server.capacity, server.capacity);
}

TEST(noise_that_begins_late_is_learned)
{
    start_server(10000, 10, 1000000);
    server.noise = 0;
    serve(2000);
    server.noise = 0.3;
    serve(1000);
    expect_near_ideal(500, 0.85);
}

static double harm_with_delay(int delay)
{
    double limits[32] = {0};

    start_server(10000, 10, 20000);
    for (int tick = 0; tick < 3000; tick++) {
        double busy = fmin(0.2 + limits[tick % delay] / server.capacity, 0.995);
        double latency = 5 * busy / (1 - busy);

        server.harmed += tick >= 1000 && latency > 50;
        limits[tick % delay] =
            (double)feed(latency * (1 + (double)random_between(-200, 200) / 1000), -1);
    }
    return (double)server.harmed / 2000;
}

TEST(a_late_signal_is_learned)
{
    assert_true(harm_with_delay(9) < 0.04);
    assert_true(harm_with_delay(4) < 0.04);
}

TEST(it_goes_on_from_another_policys_or_an_operators_limit_with_no_leap)
{
    static const double signals[] = {0, 20, 45, 55};

    for (size_t run = 0; run < COUNT_OF(signals); run++) {
        start(CLASSIC_MONITOR("limit = 5000; min_limit = 10; max_limit = 100000;"));
        expect_pace(tick("m", 0, 20), "hold", 5000);
        reload(adaptive(10, 100000, ""));
        assert_in_range(tick("m", 1, signals[run]).limit, 4000, 5501);
    }
    start_server(10000, 10, 1000000);
    serve(300);
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, "m");
    const struct tidegate_manual_limit manual = {sizeof manual, 100, 1};
    assert_int_equal(tidegate_monitor_set_limit(monitor, server.now, &manual, NULL), TIDEGATE_OK);
    assert_in_range(feed(2, 100), 100, 111);
}

TEST(a_pause_at_the_floor_ends_with_no_leap)
{
    start_server(10000, 10, 1000000);
    serve(300);
    while (server.limit > 10)
        feed(500, (double)server.limit);
    set_limit(server.now, 0, UNTIL_RESUMED, "");
    feed(1, 0);
    resume(server.now, "");
    assert_in_range(feed(2, 10), 10, 11);
}

TEST(time_spent_at_the_ceiling_earns_no_speed_above_it)
{
    start_server(1, 10, 1000);
    for (int tick = 0; tick < 2000; tick++)
        feed(0, (double)server.limit);
    reload(adaptive(10, 1000000000, ""));
    for (int tick = 0; tick < 60; tick++)
        feed(0, (double)server.limit);
    assert_in_range(server.limit, 1001, 2500);
}

TEST(no_readings_make_it_fail_or_grow_while_the_work_falls_short)
{
    static const double wild[] = {-1, 0, 1e-300, 1, 40, 50, 60, 1e6, 1e18, 1e300, DBL_MAX};

    for (int run = 0; run < 40; run++) {
        start_server(1, 1, run % 2 ? INT64_MAX : 1000);
        for (int tick = 0; tick < 500; tick++) {
            double used = one_in(2) ? (double)server.limit : wild[random_between(0, 10)];
            struct tidegate_readings readings = {
                .signal = {true, wild[random_between(0, one_in(4) ? 10 : 4)]},
                .used = {true, used},
                .demand = {true, wild[random_between(0, 10)]},
            };
            int64_t limit = tick_with("m", server.now++, readings).limit;

            assert_true(used < 0 || used >= (double)server.limit / 2 || limit <= server.limit);
            assert_true(readings.signal.value < 50 || limit <= server.limit);
            assert_true(readings.signal.value < 100 || limit < server.limit || limit == 1);
            assert_true(tick % 50 < 49 ||
                        isfinite(metric("policy_adaptive_capacity{monitor='m'}")));
            server.limit = limit;
        }
        expect_metric("monitor_policy_failures_total{monitor='m'}", 0);
        for (int tick = 0; tick < 1000; tick++)
            feed(0, (double)server.limit);
        assert_int_equal(server.limit, run % 2 ? INT64_MAX : 1000);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(it_starts_at_the_floor_unless_limit_is_set),
        RUN_TEST(it_takes_the_step_rules_file_and_refuses_what_that_would),
        RUN_TEST(it_finds_the_capacity_at_any_scale_with_or_without_used),
        RUN_TEST(an_idle_signal_crosses_any_range_within_1000_ticks_and_overload_within_20),
        RUN_TEST(it_does_not_wind_up_while_the_work_is_idle_or_stalled),
        RUN_TEST(it_recovers_from_the_floor_once_a_load_that_was_not_its_own_has_gone),
        RUN_TEST(lasting_overload_never_becomes_the_baseline),
        RUN_TEST(a_small_limit_is_not_stuck_by_rounding),
        RUN_TEST(one_outlier_wipes_nothing_out),
        RUN_TEST(a_high_base_latency_leaves_it_most_of_the_room),
        RUN_TEST(noise_that_begins_late_is_learned),
        RUN_TEST(spikes_that_the_work_does_not_cause_do_not_pin_it_to_the_floor),
        RUN_TEST(a_late_signal_is_learned),
        RUN_TEST(it_goes_on_from_another_policys_or_an_operators_limit_with_no_leap),
        RUN_TEST(a_pause_at_the_floor_ends_with_no_leap),
        RUN_TEST(time_spent_at_the_ceiling_earns_no_speed_above_it),
        RUN_TEST(no_readings_make_it_fail_or_grow_while_the_work_falls_short),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
