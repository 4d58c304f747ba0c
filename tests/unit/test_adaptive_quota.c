/* The adaptive policy on a server under a CPU quota, whose latency is flat until it stalls. */
#include "support/test.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    JOBS = 2,
    DELAY_MAX = 4,
    FLOOR = 10,
};

static const double FILLED = 0.87;
static const char *const names[JOBS] = {"m", "n"};

static struct server {
    double capacity; /* the work that the whole quota would do */
    double load;     /* the foreground's share of the quota */
    double appetite; /* the most that a job can take */
    double disk;     /* the work that would fill the disk */
    int job_count;
    int delay;  /* the actuator's, in ticks */
    int period; /* the ticks between new readings of the quota */
    bool reports_quota;
    bool reports_used;
    int64_t ticks;
    double queued; /* in ticks of the whole quota */
    double use;
    int64_t limits[JOBS][DELAY_MAX]; /* the newest first */
} server;

struct outcome {
    double work[JOBS]; /* a tick, as shares of the quota */
    double use;        /* with the foreground's */
    double stalled;    /* the share of the ticks */
};

static void start_server(const char *keys)
{
    server = (struct server){10000, 0.3, INFINITY, INFINITY, 1, 0, 1, true, true};
    const char *group = text("{ enabled = true; busy = 50; min_limit = %d; %s }", FLOOR,
                             *keys ? keys : "max_limit = 1000000;");
    start(text("plugin = \"adaptive\"; monitors = { m = %s; n = %s; };", group, group));
}

static double noisy(double value, double spread)
{
    return value * (1 + spread * (double)random_between(-1000, 1000) / 1000);
}

static int64_t limit(void)
{
    return server.limits[0][0];
}

/* A negative `use` is a missing one. */
static void feed(int job, double latency, double used, double use)
{
    int64_t *limits = server.limits[job];
    const struct tidegate_readings readings = {
        .signal = {true, latency},
        .used = {server.reports_used, used},
        .quota_use = {server.reports_quota && use >= 0, use},
    };

    memmove(limits + 1, limits, (DELAY_MAX - 1) * sizeof *limits);
    limits[0] = tick_with(names[job], ++server.ticks * 100, readings).limit;
}

static struct outcome serve(int ticks)
{
    struct outcome outcome = {0};

    for (int tick = 0; tick < ticks; tick++) {
        double work[JOBS] = {0};

        for (int job = 0; job < JOBS && job < server.job_count; job++)
            work[job] = fmin((double)server.limits[job][server.delay], server.appetite);
        double background = (work[0] + work[1]) / server.capacity;
        double wanted = server.queued + noisy(server.load, 0.08) + noisy(background, 0.03);
        /* Work that finds no room is done more slowly. */
        double done = 1 / fmax(wanted - server.queued, 1);

        server.queued = fmin(fmax(wanted - 1, 0), 0.5);
        if (tick % server.period == 0)
            server.use = noisy(fmin(wanted, 1), 0.02);
        double disk_use = fmin(work[0] / server.disk, 0.99);
        double latency = noisy(4 / (1 - disk_use), 0.2) + 1000 * server.queued;

        outcome.stalled += (latency > 50) / (double)ticks;
        for (int job = 0; job < JOBS && job < server.job_count; job++) {
            outcome.work[job] += work[job] * done / server.capacity / ticks;
            feed(job, latency, work[job] * done, server.use);
        }
    }
    outcome.use = server.load + outcome.work[0] + outcome.work[1];
    return outcome;
}

static void expect_quota_filled(int ticks)
{
    struct outcome outcome = serve(ticks);

    if (outcome.use < FILLED || outcome.stalled > 0.01)
        fail_test("%.3f of the quota, with %.3f of ticks stalled", outcome.use, outcome.stalled);
}

static void start_and_settle(void)
{
    start_server("");
    serve(500);
    expect_quota_filled(100);
}

static const char *reason(void)
{
    struct tidegate_monitor_status status = {.size = sizeof status};
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, "m");

    assert_int_equal(tidegate_monitor_status(monitor, server.ticks * 100, &status, NULL), 0);
    return text("%s", status.why);
}

static struct outcome serve_steps(uint64_t seed, int delay, bool reports_quota)
{
    static const double loads[] = {0.3, 0.45, 0.6, 0.4, 0.2};
    struct outcome total = {0};
    const int steps = 20;

    start_server("");
    random_seed(seed);
    server.delay = delay;
    server.reports_quota = reports_quota;
    serve(600);
    for (int step = 0; step < steps; step++) {
        server.load = loads[(size_t)step % COUNT_OF(loads)];
        struct outcome outcome = serve(200);
        total.work[0] += outcome.work[0] / steps;
        total.use += outcome.use / steps;
        total.stalled += outcome.stalled / steps;
    }
    return total;
}

TEST(it_stalls_less_than_without_the_reading_and_still_fills_the_quota)
{
    for (int run = 0; run < 9; run++) {
        struct outcome with = serve_steps((uint64_t)run + 1, run % 3, true);
        struct outcome without = serve_steps((uint64_t)run + 1, run % 3, false);

        if (with.stalled > 0.03 || with.stalled > 0.75 * without.stalled || with.use < FILLED)
            fail_test("run %d: work %.3f against %.3f, stalls %.3f against %.3f", run, with.work[0],
                      without.work[0], with.stalled, without.stalled);
    }
}

/* The mean work between brief stalls, each of which comes with this reading of the quota. */
static double work_between_stalls(int stalls, double use_in_stall)
{
    double work = 0;

    for (int stall = 0; stall < stalls; stall++) {
        feed(0, 150, (double)limit(), use_in_stall);
        feed(0, 150, (double)limit(), use_in_stall);
        work += serve(12).work[0] / stalls;
    }
    return work;
}

TEST(it_returns_quickly_only_after_stalls_that_the_quota_explains)
{
    start_and_settle();
    work_between_stalls(9, 0.5);
    double unexplained = work_between_stalls(3, 0.5);
    start_and_settle();
    work_between_stalls(9, 1.3);
    double explained = work_between_stalls(3, 1.3);
    work_between_stalls(30, 1.3);
    double lasting = work_between_stalls(3, 1.3);

    if (explained < 1.5 * unexplained || explained < 2 * lasting)
        fail_test("work %.3f, against %.3f and %.3f", explained, unexplained, lasting);
}

TEST(a_latecomer_gets_an_even_share)
{
    for (int delay = 0; delay < 3; delay++) {
        start_and_settle();
        server.delay = delay;
        server.job_count = 2;
        serve(3000);
        struct outcome outcome = serve(500);
        assert_in_range(100 * outcome.work[1] / outcome.work[0], 80, 125);
        expect_quota_filled(500);
    }
}

TEST(one_wild_reading_moves_the_limit_a_little)
{
    static const double uses[] = {0, 50, DBL_MAX, 0.92, 0.92};
    static const double multiples[] = {1, 1, 1, 1000, 1e300};

    for (size_t run = 0; run < COUNT_OF(uses); run++) {
        start_and_settle();
        double before = (double)limit();
        feed(0, 4, multiples[run] * before, uses[run]);
        assert_in_range(limit(), 0.85 * before, 1.15 * before);
        serve(10);
        expect_quota_filled(200);
    }
}

TEST(it_settles_again_when_the_work_becomes_far_dearer)
{
    for (int run = 0; run < 4; run++) {
        start_server("max_limit = 100000000;");
        server.capacity = run % 2 ? 1e5 : 1e6;
        server.reports_used = run < 2;
        serve(1500);
        server.capacity = 10000;
        serve(400);
        expect_quota_filled(500);
    }
}

TEST(a_reading_that_repeats_is_not_spent_twice)
{
    start_server("");
    server.period = 8;
    serve(1000);
    expect_quota_filled(1000);
}

TEST(a_lost_reading_holds_the_limit_and_then_leaves_it_to_the_signal)
{
    start_and_settle();
    serve(1000);
    for (int tick = 0; tick < 9; tick++) {
        int64_t before = limit();

        feed(0, 4, (double)before, -1);
        assert_in_range(limit(), 0.9 * (double)before, before);
        expect_text(reason(), "the reading of the CPU quota is missing");
    }
    server.reports_quota = false;
    server.capacity *= 10;
    serve(300);
    assert_true(serve(300).work[0] > 0.4);
}

TEST(a_job_that_rests_keeps_its_limit_through_a_peak)
{
    start_and_settle();
    double before = (double)limit();
    for (int tick = 0; tick < 2000; tick++)
        feed(0, 4, 0, noisy(tick < 1000 ? 0.98 : 0.3, 0.02));
    assert_in_range(limit(), 0.9 * before, before);
    expect_quota_filled(100);
}

TEST(a_foreground_that_fills_the_quota_holds_the_job_at_the_floor_until_it_ebbs)
{
    start_and_settle();
    for (int tick = 0; tick < 1000; tick++) {
        feed(0, 4, (double)limit(), 0.99);
        assert_true(tick < 100 || limit() == FLOOR);
    }
    expect_text(reason(), "keeping within the server's CPU quota");
    serve(60);
    expect_quota_filled(100);
}

TEST(a_job_that_the_spent_quota_starves_falls_to_the_floor_too)
{
    start_and_settle();
    for (int tick = 0; tick < 200; tick++)
        feed(0, 4, 0.3 * (double)limit(), noisy(1, 0.02));
    assert_int_equal(limit(), FLOOR);
    serve(60);
    expect_quota_filled(100);
}

TEST(a_slow_job_keeps_its_limit_while_the_quota_has_room)
{
    start_and_settle();
    double before = (double)limit();
    server.appetite = before / 5;
    serve(30);
    assert_in_range(limit(), 0.9 * before, 1.1 * before);
}

TEST(room_on_the_processor_changes_nothing_for_a_job_that_the_disk_limits)
{
    double work[2];

    for (int run = 0; run < 2; run++) {
        start_server("");
        random_seed(1);
        server.load = 0.1;
        server.disk = 2000;
        server.reports_quota = run;
        serve(500);
        work[run] = serve(1000).work[0];
        assert_null(strstr(reason(), "quota"));
    }
    assert_in_range(100 * work[1] / work[0], 98, 102);
}

TEST(the_quota_is_not_blamed_for_what_max_limit_does)
{
    start_server("max_limit = 3000;");
    serve(500);
    assert_int_equal(limit(), 3000);
    assert_null(strstr(reason(), "quota"));
}

TEST(an_observer_changes_nothing_and_shows_the_direction)
{
    for (int run = 0; run < 2; run++) {
        start_server("max_limit = 1000000; limit = 5000; observe = true;");
        struct tidegate_pace pace = {0};
        for (int tick = 0; tick < 200; tick++) {
            const struct tidegate_readings readings = {
                .signal = {true, noisy(4, 0.2)},
                .used = {true, 5000},
                .quota_use = {true, noisy(run ? 0.99 : 0.6, 0.01)}};

            pace = tick_with("m", tick, readings);
            assert_int_equal(pace.limit, 5000);
        }
        assert_true(run ? pace.would < 5000 : pace.would > 5000);
    }
}

TEST(no_readings_break_a_promise_or_leave_a_lasting_mark)
{
    static const double wild[] = {-1, 0, 1e-300, 0.5, 0.9, 1, 40, 60, 1e6, 1e300, DBL_MAX};

    for (int run = 0; run < 20; run++) {
        start_server("");
        feed(0, 0, 0, 0);
        for (int tick = 0; tick < 500; tick++) {
            int64_t before = limit();
            double latency = wild[random_between(1, one_in(8) ? 10 : 6)];
            double used = one_in(4) ? wild[random_between(1, 10)] : (double)before;

            feed(0, latency, used, wild[random_between(0, 10)]);
            assert_true((latency < 50 && used >= (double)before / 2) || limit() <= before);
            assert_true(latency < 100 || limit() < before || limit() == FLOOR);
        }
        expect_metric("monitor_policy_failures_total{monitor='m'}", 0);
        serve(1000);
        expect_quota_filled(200);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(it_stalls_less_than_without_the_reading_and_still_fills_the_quota),
        RUN_TEST(it_returns_quickly_only_after_stalls_that_the_quota_explains),
        RUN_TEST(a_latecomer_gets_an_even_share),
        RUN_TEST(one_wild_reading_moves_the_limit_a_little),
        RUN_TEST(it_settles_again_when_the_work_becomes_far_dearer),
        RUN_TEST(a_reading_that_repeats_is_not_spent_twice),
        RUN_TEST(a_lost_reading_holds_the_limit_and_then_leaves_it_to_the_signal),
        RUN_TEST(a_job_that_rests_keeps_its_limit_through_a_peak),
        RUN_TEST(a_foreground_that_fills_the_quota_holds_the_job_at_the_floor_until_it_ebbs),
        RUN_TEST(a_job_that_the_spent_quota_starves_falls_to_the_floor_too),
        RUN_TEST(a_slow_job_keeps_its_limit_while_the_quota_has_room),
        RUN_TEST(room_on_the_processor_changes_nothing_for_a_job_that_the_disk_limits),
        RUN_TEST(the_quota_is_not_blamed_for_what_max_limit_does),
        RUN_TEST(an_observer_changes_nothing_and_shows_the_direction),
        RUN_TEST(no_readings_break_a_promise_or_leave_a_lasting_mark),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
