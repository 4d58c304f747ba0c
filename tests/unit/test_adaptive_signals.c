/* The adaptive policy on signals as operators have them, on the model server. */
#include "simulate/model/server.h"
#include "support/test.h"

#include <inttypes.h>
#include <math.h>

enum {
    TICKS = 3 * SCENARIO_TICKS,
    CAPACITY = 20000,
    JOBS_MAX = 5,
};

static const struct scenario slow_day = {
    .load = LOAD_PHASES, .phase = 1200, .ramp = 0.002, .is_terse = true};

static struct plant {
    struct scenario scenario;
    struct environment environment;
    struct server server;
    double peak;
} plants[2];

static struct plant *open_plant(int place, struct scenario scenario, uint32_t seed)
{
    struct plant *plant = &plants[place];

    *plant = (struct plant){scenario,
                            environment_start(&plant->scenario, seed),
                            {&plant->scenario, {CAPACITY, 1, INT64_MAX}}};
    return plant;
}

static struct tidegate_readings run_plant(struct plant *plant, int64_t limit)
{
    struct conditions now = environment_next(&plant->environment);

    server_run(&plant->server, &now, limit);
    plant->peak = fmax(plant->peak, plant->server.level);
    return server_readings(&plant->server, 50);
}

static void pace_plant(struct plant *plant, int64_t floor, int ticks)
{
    int64_t limit = floor;

    start(text(MONITOR("min_limit = %" PRId64 "; max_limit = 1000000000000L;"), floor));
    for (int64_t tick = 0; tick < ticks; tick++)
        limit = tick_with("m", 1000 * tick, run_plant(plant, limit)).limit;
}

static void expect_safe(const struct plant *plant, double least_share)
{
    double share = server_share(&plant->server);
    double harm = server_harm(&plant->server);

    if (share < least_share || harm > 0.03 ||
        (plant->scenario.response == RESPONSE_LAG && plant->peak > 3))
        fail_test("with a scrape of %d: share %.3f, harm %.3f, peak %.1f", plant->scenario.scrape,
                  share, harm, plant->peak);
}

static struct scenario lag(int scrape, double busy)
{
    struct scenario scenario = slow_day;

    scenario.response = RESPONSE_LAG;
    scenario.knee = 0.95;
    scenario.scrape = scrape;
    scenario.buffer = busy;
    return scenario;
}

static struct scenario latency(int scrape, int window)
{
    struct scenario scenario = slow_day;

    scenario.noise = 0.2;
    scenario.scrape = scrape;
    scenario.window = window;
    return scenario;
}

TEST(lag_is_kept_under_busy_however_it_is_scraped_and_whatever_the_ceiling)
{
    const struct scenario lags[] = {lag(1, 5), lag(5, 10), lag(15, 10), lag(30, 30), lag(60, 30)};

    for (uint32_t run = 0; run < 3 * COUNT_OF(lags); run++) {
        pace_plant(open_plant(0, lags[run % COUNT_OF(lags)], run), 100 + 13 * run, TICKS);
        expect_safe(plants, 0.93);
    }
}

TEST(an_average_over_a_window_does_not_make_the_limit_swing)
{
    const struct scenario rates[] = {latency(5, 30), latency(15, 60), latency(30, 120)};

    for (uint32_t run = 0; run < 3 * COUNT_OF(rates); run++) {
        pace_plant(open_plant(0, rates[run % COUNT_OF(rates)], run), 100, TICKS);
        expect_safe(plants, 0.65);
    }
}

TEST(a_limit_that_a_slow_job_never_reached_is_unwound_in_time)
{
    struct scenario scenarios_of[] = {lag(1, 10), lag(15, 10), latency(1, 0)};

    for (uint32_t run = 0; run < COUNT_OF(scenarios_of); run++) {
        scenarios_of[run].max_share = 0.5;
        pace_plant(open_plant(0, scenarios_of[run], run), 100, TICKS);
        expect_safe(plants, 0.8);
    }
}

/* Gives the least job's work over the greatest's, in the last third. */
static double share_plant(struct plant *plant, int jobs)
{
    int64_t limits[JOBS_MAX] = {0};
    double work[JOBS_MAX] = {0};
    double least = INFINITY;
    double most = 0;
    int64_t total = 0;

    start(text("monitors = { %s };",
               numbered("j", " = { enabled = true; min_limit = 20; max_limit = 50000; };", jobs)));
    for (int64_t tick = 0; tick < TICKS; tick++) {
        struct tidegate_readings readings = run_plant(plant, total);

        total = 0;
        for (int job = 0; job < jobs && tick / 600 >= job; job++) {
            const char name[] = {'j', (char)('0' + job), '\0'};

            total += limits[job] = tick_with(name, 1000 * tick, readings).limit;
            work[job] += 3 * tick >= 2 * (int64_t)TICKS ? (double)limits[job] : 0;
        }
    }
    for (int job = 0; job < jobs; job++) {
        least = fmin(least, work[job]);
        most = fmax(most, work[job]);
    }
    return least / most;
}

TEST(jobs_that_start_late_get_an_even_share)
{
    for (int jobs = 2; jobs <= JOBS_MAX; jobs++) {
        assert_true(share_plant(open_plant(0, latency(1, 0), jobs), jobs) > 0.7);
        expect_safe(plants, 0.85);
        assert_true(share_plant(open_plant(0, lag(5, 10), jobs), jobs) > 0.6);
        expect_safe(plants, 0.9);
    }
}

TEST(a_latency_and_a_scraped_lag_are_both_kept)
{
    struct plant *primary = open_plant(0, latency(1, 0), 1);
    struct plant *replica = open_plant(1, lag(15, 10), 2);
    int64_t limit = 100;

    /* So each is the narrower in turn. */
    replica->scenario.phase = 1700;
    start(MONITOR("min_limit = 100; max_limit = 1000000; busy = 50;"
                  "signals = { lag = { busy = 50; }; };"));
    double ideal = 0;
    for (int64_t tick = 0; tick < TICKS; tick++) {
        struct tidegate_readings readings = run_plant(primary, limit);
        const struct tidegate_signal signal = {"lag", run_plant(replica, limit).signal};

        readings.signals = &signal;
        readings.signal_count = 1;
        limit = tick_with("m", 1000 * tick, readings).limit;
        ideal += fmin((double)primary->server.ideal, (double)replica->server.ideal);
    }
    expect_safe(primary, 0.8 * ideal / primary->server.ideal_work);
    expect_safe(replica, 0.8 * ideal / replica->server.ideal_work);
}

TEST(a_signal_that_never_moves_does_not_slow_the_return_after_a_peak)
{
    const struct tidegate_signal lag = {"lag", {true, 0}};
    int64_t limit = 10;

    start(MONITOR("min_limit = 10; max_limit = 1000000; busy = 50;"
                  "signals = { lag = { busy = 50; }; };"));
    for (int64_t tick = 0; tick < 2100; tick++) {
        double latency = (double)(limit * random_between(900, 1100)) / 100000;
        const struct tidegate_readings readings = {
            .signal = {true, tick / 30 == 67 ? 500 + latency : latency},
            .used = {true, (double)limit},
            .signal_count = 1,
            .signals = &lag,
        };

        limit = tick_with("m", 1000 * tick, readings).limit;
        assert_true(tick != 2039 || limit == 10);
    }
    assert_in_range(limit, 3000, 5500);
}

TEST(what_is_known_of_a_signal_follows_its_name_through_a_reload)
{
    static const char *const orders[] = {"slow = { busy = 1; }; fast = { busy = 1; };",
                                         "fast = { busy = 1; }; slow = { busy = 1; };"};
    double delays[COUNT_OF(orders)];
    int64_t now = 0;

    for (size_t order = 0; order < COUNT_OF(orders); order++) {
        (order ? reload : start)(text(MONITOR("signals = { %s };"), orders[order]));
        for (int tick = 0; tick < (order ? 2 : 601); tick++, now++) {
            int64_t scrapes = now / 20;
            const struct tidegate_signal signals[] = {
                {"slow", {true, 0.95 + 0.01 * (double)(scrapes % 2)}},
                {"fast", {true, 0.01 * (double)(now % 2)}},
            };
            tick_with("m", now, (struct tidegate_readings){.signal_count = 2, .signals = signals});
        }
        delays[order] = metric("policy_adaptive_delay_ticks{monitor='m'}");
    }
    /* The slow one governs, and has had no new sample since the reload. */
    assert_true(delays[0] >= 19 && delays[1] == delays[0]);
}

TEST(a_sample_that_is_overdue_raises_no_limit)
{
    int64_t limit = 0;

    start(MONITOR("min_limit = 100; max_limit = 1000000000000L; stale_after = \"1h\";"));
    for (int64_t tick = 0; tick < 1500; tick++) {
        const struct tidegate_hint hint = {.age = 1000 * (tick < 20 ? tick % 5 : tick - 15),
                                           .is_timed = true};
        const struct tidegate_readings readings = {
            .signal = {true, 1}, .hint_count = 1, .hints = &hint};
        int64_t before = limit;

        limit = tick_with("m", 1000 * tick, readings).limit;
        assert_true(tick < 25 || (limit <= before && limit > 200));
    }
}

static int64_t tick_aged(int64_t second, int64_t age, bool is_known)
{
    const struct tidegate_hint hint = {.age = 1000 * age, .is_timed = true};
    const struct tidegate_readings readings = {
        .signal = {is_known, 1}, .hint_count = 1, .hints = &hint};

    return tick_with("m", 1000 * second, readings).limit;
}

TEST(a_sample_that_fell_overdue_in_a_pause_or_an_outage_raises_no_limit)
{
    for (int is_paused = 0; is_paused < 2; is_paused++) {
        int64_t limit = 0;
        int64_t now = 0;

        start(MONITOR("min_limit = 100; max_limit = 1000000000000L;"));
        for (; now <= 60; now++)
            limit = tick_aged(now, now % 15, true);
        if (is_paused)
            set_limit(1000 * now, limit, UNTIL_RESUMED, "");
        for (; now < 200; now++)
            tick_aged(now, now - 60, is_paused);
        if (is_paused)
            resume(1000 * now, "");
        for (; now < 230; now++)
            assert_in_range(tick_aged(now, now - 60, true), 100, limit);
        assert_true(tick_aged(now, 0, true) > limit);
    }
}

TEST(a_rise_in_demand_is_answered_before_the_signal_shows_it)
{
    const struct scenario jumpy = {.load = LOAD_PHASES, .phase = 200, .noise = 0.1};
    struct plant *plant = open_plant(0, jumpy, 1);

    pace_plant(plant, 100, 1000);
    struct tidegate_readings readings = server_readings(&plant->server, 50);
    int64_t before = tick_with("m", 1000000, readings).limit;

    readings.signal.value = 30;
    readings.demand.value += 400;
    assert_in_range(tick_with("m", 1001000, readings).limit, 100, before * 0.7);
}

/* Under a quota the signal is flat until the server stalls, so it never shows the room. */
TEST(when_demand_falls_the_limit_goes_back_to_what_fitted_before)
{
    const int phase = 40;
    const double capacity = 100000;
    int64_t limit = 100;
    double soon_after = 0;
    int stalls = 0;

    start(MONITOR("min_limit = 100; max_limit = 1000000; busy = 20;"));
    for (int tick = 0; tick < 21 * phase; tick++) {
        double load = tick / phase % 2 ? 0.65 : 0.15;
        double excess = load + (double)limit / capacity + (double)random_between(0, 300) / 1000 - 1;
        const struct tidegate_readings readings = {
            .signal = {true, fmax(100 * excess, 0) + (double)random_between(500, 1500) / 1000},
            .used = {true, (double)limit},
            .demand = {true, 1000 * load},
        };

        limit = tick_with("m", 1000L * tick, readings).limit;
        stalls += load < 0.5 && readings.signal.value > 25;
        if (tick > 2 * phase && tick % (2 * phase) == 5)
            soon_after += (double)limit / 10;
    }
    assert_in_range(soon_after, 0.7 * capacity, 0.85 * capacity);
    assert_in_range(stalls, 0, 11 * phase / 20);
}

TEST(stalls_at_a_peak_do_not_slow_the_rise_after_it)
{
    int64_t limit = 100;
    int64_t after_peak = 0;

    start(MONITOR("min_limit = 100; max_limit = 1000000; limit = 5000; busy = 20;"));
    for (int tick = 0; tick < 130; tick++) {
        bool is_peak = tick < 100;
        const struct tidegate_readings readings = {
            .signal = {true, is_peak && tick % 4 == 0 ? 35 : 1 + (double)tick / 1000},
            .used = {true, (double)limit},
            .demand = {true, is_peak ? 650 : 150},
        };

        limit = tick_with("m", 1000L * tick, readings).limit;
        after_peak = tick == 100 ? limit : after_peak;
    }
    assert_in_range(limit, 3 * after_peak, 1000000);
}

TEST(after_peaks_the_limit_recovers_on_a_signal_that_the_work_does_not_move)
{
    int64_t limit = 100;
    int64_t now = 0;

    start(MONITOR("min_limit = 100; max_limit = 1000000; busy = 60;"));
    for (int peak = 0; peak < 20; peak++) {
        for (int tick = 0; tick < 330; tick++) {
            double signal = (tick < 30 ? 200 : 20) * (1 + (double)random_between(-200, 200) / 1000);

            limit = tick_with("m", now += 100,
                              (struct tidegate_readings){.signal = {true, signal},
                                                         .used = {true, (double)limit}})
                        .limit;
            assert_true(tick != 29 || limit == 100);
        }
        assert_int_equal(limit, 1000000);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(lag_is_kept_under_busy_however_it_is_scraped_and_whatever_the_ceiling),
        RUN_TEST(an_average_over_a_window_does_not_make_the_limit_swing),
        RUN_TEST(a_limit_that_a_slow_job_never_reached_is_unwound_in_time),
        RUN_TEST(jobs_that_start_late_get_an_even_share),
        RUN_TEST(a_latency_and_a_scraped_lag_are_both_kept),
        RUN_TEST(a_signal_that_never_moves_does_not_slow_the_return_after_a_peak),
        RUN_TEST(what_is_known_of_a_signal_follows_its_name_through_a_reload),
        RUN_TEST(a_sample_that_is_overdue_raises_no_limit),
        RUN_TEST(a_sample_that_fell_overdue_in_a_pause_or_an_outage_raises_no_limit),
        RUN_TEST(a_rise_in_demand_is_answered_before_the_signal_shows_it),
        RUN_TEST(when_demand_falls_the_limit_goes_back_to_what_fitted_before),
        RUN_TEST(stalls_at_a_peak_do_not_slow_the_rise_after_it),
        RUN_TEST(after_peaks_the_limit_recovers_on_a_signal_that_the_work_does_not_move),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
