/* When the work will be done, and whether that is in time. */
#include "support/test.h"

#define SECOND INT64_C(1000)
#define DUE(moment) CLASSIC_MONITOR("deadline = \"" moment "\";")

static struct tidegate_pace report(int64_t second, double remaining)
{
    return tick_with("m", second * SECOND,
                     (struct tidegate_readings){.signal = {true, (double)(second % 70)},
                                                .remaining = {true, remaining}});
}

/* Reports each second from `first` to `last`, and returns the status then. */
static struct tidegate_monitor_status work(int64_t first, int64_t last, double remaining,
                                           double rate)
{
    for (int64_t second = first; second <= last; second++)
        report(second, remaining - rate * (double)(second - first));
    return monitor_status(TIDEGATE_NOW);
}

TEST(steady_work_ends_when_arithmetic_says)
{
    start(DUE("1970-01-01 00:17 UTC"));
    struct tidegate_monitor_status status = work(0, 0, 10000, 10);
    assert_int_equal(status.finish, TIDEGATE_NONE);
    assert_false(status.deadline_at_risk);
    status = work(1, 100, 9990, 10);
    assert_in_range(status.finish, 1000 * SECOND, 1000 * SECOND + 1);
    assert_false(status.deadline_at_risk);
    reload(DUE("1970-01-01 00:16 UTC"));
    expect_metric("monitor_deadline_at_risk{monitor='m'}", 1);
    expect_metric("monitor_work_remaining{monitor='m'}", 9000);
    assert_false(work(2000, 2000, 0, 0).deadline_at_risk);
}

TEST(a_pause_or_a_silence_moves_the_finish_out)
{
    start(DUE("1970-01-01 00:20 UTC"));
    assert_false(work(0, 100, 10000, 10).deadline_at_risk);
    assert_true(monitor_status(400 * SECOND).deadline_at_risk);
    struct tidegate_monitor_status paused = work(400, 500, 9000, 0);
    assert_true(paused.finish >= 1400 * SECOND && paused.deadline_at_risk);
    assert_in_range(work(500, 1300, 9000, 10).finish, 1400 * SECOND, 1450 * SECOND);
}

TEST(growing_work_has_no_finish_and_is_at_risk)
{
    start(DUE("2100-01-01 UTC"));
    struct tidegate_monitor_status status = work(0, 50, 1000, -5);
    assert_int_equal(status.finish, TIDEGATE_NONE);
    assert_true(status.deadline_at_risk);
}

TEST(a_new_job_forgets_the_last_ones_pace)
{
    start(CLASSIC_MONITOR(""));
    work(0, 99, 100000, 1000);
    assert_int_equal(work(100, 100, 5000, 0).finish, TIDEGATE_NONE);
    struct tidegate_monitor_status status = work(101, 110, 4999, 1);
    assert_in_range(status.finish, 5100 * SECOND, 5100 * SECOND + 1);
    assert_false(status.deadline_at_risk);
}

TEST(a_deadline_never_changes_a_limit)
{
    int64_t limits[200];

    start(CLASSIC_MONITOR("healthy = 40;"));
    for (size_t second = 0; second < COUNT_OF(limits); second++)
        limits[second] = report((int64_t)second, 1e6 - (double)second).limit;
    start(CLASSIC_MONITOR("healthy = 40; deadline = \"1970-01-01 00:01 UTC\";"));
    for (size_t second = 0; second < COUNT_OF(limits); second++)
        assert_int_equal(report((int64_t)second, 1e6 - (double)second).limit, limits[second]);
    assert_true(monitor_status(TIDEGATE_NOW).deadline_at_risk);
}

TEST(a_deadline_is_read_as_people_spell_it)
{
    static const char *const same[] = {
        "2027-03-01T06:00:00Z", "2027-03-01t06:00:00.000z", "2027-03-01 06:00 UTC",
        " 2027/3/1  6:00 gmt ", "2027-03-01T07:00+01:00",   "2027-03-01 11:30:00 +0530",
        "2027-02-28 22:00 -08",
    };
    static const char *const refused[] = {
        "",
        "tomorrow",
        "01/03/2027 06:00 UTC",
        "27-03-01 06:00 UTC",
        "2027-02-29 06:00 UTC",
        "2027-03-01 25:00 UTC",
        "2027-03-01 06:00 CET",
        "2027-03-01 06:00 UTC+2",
        "2027-03-01 6:00 PM UTC",
    };

    start(CLASSIC_MONITOR(""));
    for (size_t index = 0; index < COUNT_OF(same); index++) {
        reload(text(DUE("%s"), same[index]));
        assert_int_equal(monitor_status(0).deadline, 1803880800 * SECOND);
    }
    for (size_t index = 0; index < COUNT_OF(refused); index++)
        expect_refusal(text(DUE("%s"), refused[index]), "year first, then UTC or an offset");
    expect_refusal(DUE("2027-03-01 06:00"), "needs a time zone");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(steady_work_ends_when_arithmetic_says),
        RUN_TEST(a_pause_or_a_silence_moves_the_finish_out),
        RUN_TEST(growing_work_has_no_finish_and_is_at_risk),
        RUN_TEST(a_new_job_forgets_the_last_ones_pace),
        RUN_TEST(a_deadline_never_changes_a_limit),
        RUN_TEST(a_deadline_is_read_as_people_spell_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
