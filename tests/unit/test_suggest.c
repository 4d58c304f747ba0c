/* Watches a model server, takes the suggested `busy`, and paces a job at it. The rule is never told
 * the level at which the model's clients suffer, and harm is counted against that level. */
#include "simulate/model/server.h"
#include "suggest/rule.h"
#include "support/test.h"

#include <math.h>

enum {
    CAPACITY = 100000,
    FLOOR = 100,
    SEEDS = 6,
    WATCHED_TICKS = 4 * SCENARIO_TICKS,
    PACED_TICKS = 2 * SCENARIO_TICKS,
};

struct outcome {
    double harm;
    double share;         /* of the ideal work */
    double share_at_peak; /* the same while the foreground takes over 68% of the server */
};

static void add_minute(void *evidence, const struct tidegate_minute *minute)
{
    const struct evidence_minute kept = {
        minute->at,
        {.job = (uint8_t)minute->job,
         .limit = reading_shorten((struct tidegate_reading){true, (double)minute->limit})},
        {{reading_shorten(minute->signals->median), reading_shorten(minute->signals->p90),
          reading_shorten(minute->signals->max)}}};

    assert_true(evidence_add(evidence, &kept));
}

static struct suggestion suggestion_now(void)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, "m");
    struct evidence evidence = {.signal_count = 1};
    struct suggestion found;

    assert_int_equal(tidegate_monitor_minutes(monitor, TIDEGATE_NOW, add_minute, &evidence, NULL),
                     TIDEGATE_OK);
    assert_true(suggest_busy(&evidence, 0, &found));
    evidence_free(&evidence);
    tidegate_monitor_close(monitor);
    return found;
}

/* A linear signal is in percent of the server, as CPU use is. */
static double harmful_level(const struct scenario *scenario)
{
    return scenario->response == RESPONSE_LINEAR ? 100 * scenario_knee(scenario) : 500;
}

static void start_monitor(double busy)
{
    start(text(MONITOR("busy = %f; min_limit = %d; max_limit = %d;"), busy, FLOOR, CAPACITY));
}

static struct outcome run(const struct scenario *scenario, uint32_t seed, int64_t first, int ticks)
{
    static struct server server;
    struct environment environment = environment_start(scenario, seed);
    int64_t limit = monitor_status(1000 * first).limit;
    double peak_work = 0;
    double peak_ideal = 0;

    server = (struct server){scenario, {CAPACITY, FLOOR, CAPACITY}};
    for (int64_t tick = first; tick < first + ticks; tick++) {
        const struct conditions now = environment_next(&environment);

        server_run(&server, &now, limit);
        limit =
            tick_with("m", 1000 * tick, server_readings(&server, harmful_level(scenario))).limit;
        peak_work += now.load > 0.68 ? server.used : 0;
        peak_ideal += now.load > 0.68 ? (double)server.ideal : 0;
    }
    return (struct outcome){server_harm(&server), server_share(&server),
                            peak_work / fmax(peak_ideal, 1)};
}

static struct suggestion watch_with_no_job(const struct scenario *scenario, uint32_t seed)
{
    start_monitor(1);
    set_limit(0, 0, UNTIL_RESUMED, NULL);
    run(scenario, seed, 0, WATCHED_TICKS);
    return suggestion_now();
}

/* Without a job these never lag, so their history cannot show a level. */
static bool is_always_zero(const struct scenario *scenario)
{
    return scenario->response == RESPONSE_LAG;
}

/* The target is half of the ideal work. These four miss it, for the reasons in
 * tests/bench/suggest.md, and are held only to ten times the work that the floor would do. */
static double least_share(const struct scenario *scenario)
{
    static const char *const known_misses[] = {"steady", "overload", "drift", "scraped-rate"};

    for (size_t index = 0; index < COUNT_OF(known_misses); index++)
        if (!strcmp(scenario->name, known_misses[index]))
            return 10 * FLOOR / (0.4 * CAPACITY);
    return 0.5;
}

TEST(pacing_at_the_suggested_level_is_safe_and_does_useful_work)
{
    int misses = 0;

    for (const struct scenario *scenario = scenarios; scenario->name; scenario++) {
        for (uint32_t seed = 1; seed <= SEEDS; seed++) {
            const struct suggestion found = watch_with_no_job(scenario, seed);

            assert_int_equal(found.refusal, is_always_zero(scenario) ? REFUSAL_ZERO : REFUSAL_NONE);
            if (found.refusal)
                continue;
            start_monitor(found.busy);
            const struct outcome paced = run(scenario, 100 + seed, 0, PACED_TICKS);
            bool has_missed = paced.harm > 0.03 || paced.share < least_share(scenario);

            misses += has_missed;
            print_message("%-13s busy %.2f of the harmful level, harm %.3f, work %.2f, at the peak "
                          "%.2f%s\n",
                          scenario->name, found.busy / harmful_level(scenario), paced.harm,
                          paced.share, paced.share_at_peak, has_missed ? " MISSED" : "");
        }
    }
    assert_int_equal(misses, 0);
}

TEST(the_job_has_room_at_an_ordinary_peak)
{
    const struct scenario *daily = scenario_find("daily");

    for (uint32_t seed = 1; seed <= SEEDS; seed++) {
        start_monitor(watch_with_no_job(daily, seed).busy);
        assert_true(run(daily, 100 + seed, 0, PACED_TICKS).share_at_peak >= 0.1);
    }
}

TEST(outliers_and_an_outage_of_a_quarter_of_the_time_hardly_move_it)
{
    struct scenario overload = *scenario_find("overload");

    for (uint32_t seed = 1; seed <= SEEDS; seed++) {
        double clean = watch_with_no_job(scenario_find("daily"), seed).busy;
        double steady = watch_with_no_job(scenario_find("steady"), seed).busy;
        const struct suggestion found = watch_with_no_job(&overload, seed);

        assert_true(fabs(watch_with_no_job(scenario_find("outliers"), seed).busy / clean - 1) <
                    0.1);
        /* Between its outages, its load is a little under the steady one. */
        assert_true(found.busy < steady && found.outages >= found.read / 4);
    }
}

TEST(a_paced_job_does_not_raise_the_next_suggestion)
{
    const struct scenario *daily = scenario_find("daily");
    double first = watch_with_no_job(daily, 1).busy;

    reload(text(MONITOR("busy = %f; min_limit = %d; max_limit = %d;"), first, FLOOR, CAPACITY));
    resume(TIDEGATE_NOW, NULL);
    run(daily, 2, WATCHED_TICKS, WATCHED_TICKS);
    assert_true(suggestion_now().busy == first);
    assert_int_equal(suggestion_now().with_job, WATCHED_TICKS / 60);

    start_monitor(first);
    run(daily, 2, 0, PACED_TICKS);
    assert_int_equal(suggestion_now().refusal, REFUSAL_JOB_RAN);
    start_monitor(first);
    run(scenario_find("terse"), 2, 0, PACED_TICKS);
    assert_int_equal(suggestion_now().refusal, REFUSAL_LIMIT_MOVED);
}

TEST(any_minutes_give_a_refusal_or_a_level_just_above_the_peak)
{
    int suggestions = 0;

    for (int round = 0; round < 2000; round++) {
        struct evidence evidence = {.signal_count = 1};
        double unit = pow(10, (double)random_between(-6, 12));
        int64_t most = random_between(1, 200);
        int64_t last_job = random_between(0, TIDEGATE_JOB_STOPPED);
        struct suggestion found;

        for (int64_t number = random_between(0, 120); number > 0; number--) {
            double value = unit * (double)(random_between(0, most) * (one_in(20) ? 100 : 1));
            short_reading level = reading_shorten((struct tidegate_reading){!one_in(10), value});
            const struct evidence_minute minute = {
                0, {.job = (uint8_t)random_between(0, last_job)}, {{level, level, level}}};

            assert_true(evidence_add(&evidence, &minute));
        }
        assert_true(suggest_busy(&evidence, 0, &found));
        evidence_free(&evidence);
        assert_int_equal(found.read,
                         found.used + found.with_job + found.stopped + found.zero + found.outages);
        if (found.refusal)
            continue;
        suggestions++;
        assert_true(found.used >= SUGGESTION_MINUTES_MIN && found.busy > found.peak);
        assert_true(found.busy <= fmax(1.32 * found.peak, found.peak + 1));
    }
    assert_in_range(suggestions, 1000, 1999);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(pacing_at_the_suggested_level_is_safe_and_does_useful_work),
        RUN_TEST(the_job_has_room_at_an_ordinary_peak),
        RUN_TEST(outliers_and_an_outage_of_a_quarter_of_the_time_hardly_move_it),
        RUN_TEST(a_paced_job_does_not_raise_the_next_suggestion),
        RUN_TEST(any_minutes_give_a_refusal_or_a_level_just_above_the_peak),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
