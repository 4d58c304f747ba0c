/* When a cut-over gate gives up on a target, and when it must not. */
#include "lag_series.h"
#include "support/gates.h"
#include "support/test.h"

#include <math.h>

enum {
    MINUTE = 60000,
    FAR = 10000000,
    NEVER = -1,
    MINUTES_MAX = 300,
    SEEDS = 4,
};

/* Calls once a minute, and returns the minute of the rollback. Minutes 20 to 49 are `throttled`. */
static int minute_given_up(int64_t (*lag_at)(int64_t minute), bool throttled)
{
    for (int64_t minute = 0; minute < MINUTES_MAX; minute++) {
        const struct tidegate_cutover cutover = {.throttled =
                                                     throttled && minute >= 20 && minute < 50};
        struct tidegate_verdict verdict;

        assert_int_equal(try_lagging(minute * MINUTE, lag_at(minute), cutover, &verdict),
                         TIDEGATE_OK);
        if (verdict.ruling != TIDEGATE_CUTOVER_HOLD) {
            expect_verdict(verdict, "rollback not_converging");
            return (int)minute;
        }
    }
    return NEVER;
}

#define COURSE(name, lag)                                                                          \
    static int64_t name(int64_t minute)                                                            \
    {                                                                                              \
        (void)minute;                                                                              \
        return (lag);                                                                              \
    }

COURSE(flat, FAR)
COURSE(runaway, FAR + minute * minute * minute)
COURSE(crawling, INT64_MAX - minute)
COURSE(stalling, FAR - 1000 * (minute < 30 ? minute : 30))
COURSE(mute_for_a_while, minute >= 20 && minute < 50 ? NO_LAG : FAR)
COURSE(set_back, FAR - 100 * minute + (minute < 20 ? 0 : FAR))
COURSE(batched, FAR - 20000 * minute + 300000 * (minute % 10))
COURSE(turning, FAR + 1000 * (minute < 45 ? minute : 90 - minute))

TEST(a_lag_that_never_falls_goes_at_the_window_and_one_that_falls_stays)
{
    const struct {
        int64_t (*lag_at)(int64_t);
        bool throttled;
        int minute;
    } rows[] = {
        {flat, false, 60},       {runaway, false, 60},          {stalling, false, 90},
        {flat, true, 91},        {mute_for_a_while, false, 91}, {crawling, false, NEVER},
        {set_back, true, NEVER}, {batched, false, NEVER},       {turning, false, NEVER},
    };

    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        start(CUTOVER(""));
        int minute = minute_given_up(rows[row].lag_at, rows[row].throttled);
        if (minute != rows[row].minute)
            fail_test("row %zu: given up at minute %d, not %d", row, minute, rows[row].minute);
    }
}

TEST(a_gate_that_forces_or_has_no_window_never_gives_up)
{
    start(CUTOVER("on_timeout = \"commit\";"));
    assert_int_equal(minute_given_up(flat, false), NEVER);
    start(CUTOVER("give_up_after = \"0s\";"));
    assert_int_equal(minute_given_up(flat, false), NEVER);
}

TEST(a_hopeless_target_ends_the_cutover_only_if_it_is_needed)
{
    struct tidegate_position positions[] = {{.mark = TIDEGATE_DONE}, AT(0), AT(0)};
    const struct tidegate_replica replicas[] = {{"old", TIDEGATE_OUTGOING, 0, &positions[0]},
                                                {"stuck", TIDEGATE_TARGET, 0, &positions[1]},
                                                {"moving", TIDEGATE_TARGET, 0, &positions[2]}};
    struct tidegate_cutover cutover = {
        .replicas = replicas, .replica_count = 3, .collection_count = 1};

    start(CUTOVER("give_up_after = \"10s\";"));
    for (int64_t second = 0; second < 30; second++) {
        positions[2].frontier = second;
        struct tidegate_verdict verdict = ask_cutover(second * 1000, cutover);
        expect_verdict(verdict, "hold lagging");
        assert_int_equal(verdict.hopeless, second >= 10);
    }
    cutover.need = 2;
    expect_verdict(ask_cutover(30000, cutover), "rollback not_converging");
}

TEST(noise_of_a_twentieth_neither_hides_a_trend_nor_saves_the_hopeless)
{
    unsigned seed = 0;
    int late = 0;

    start(SERIES_CONFIG);
    for (enum course course = 0; course < COURSE_COUNT; course++) {
        for (int index = 0; index < SEEDS * NOISE_COUNT; index++) {
            const struct series series = {course, (enum noise)(index % NOISE_COUNT), 0.05, seed++};
            double windows = series_play(host.library, series);

            if (course >= CLOSING_FAST ? !isinf(windows) : !isfinite(windows))
                fail_test("seed %u, %s with %s noise: dropped after %g windows", series.seed,
                          course_names[course], noise_names[series.noise], windows);
            late += course <= GROWING && windows > 3;
        }
    }
    assert_in_range(late, 0, 2 * SEEDS * NOISE_COUNT / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_lag_that_never_falls_goes_at_the_window_and_one_that_falls_stays),
        RUN_TEST(a_gate_that_forces_or_has_no_window_never_gives_up),
        RUN_TEST(a_hopeless_target_ends_the_cutover_only_if_it_is_needed),
        RUN_TEST(noise_of_a_twentieth_neither_hides_a_trend_nor_saves_the_hopeless),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
