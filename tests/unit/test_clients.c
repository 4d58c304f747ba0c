/* Single requests for a batch: the guards, what ticks learn from them, and what operators see. */
#include "support/test.h"
#include "util/caps.h"

#include <math.h>

#define STEADY "min_limit = 1000; max_limit = 1000; limit = 1000; busy = 50; "

static struct tidegate_grant ask(const char *name, int64_t now)
{
    return pace_client(now, (struct tidegate_client){.name = name});
}

static struct tidegate_grant report(const char *name, int64_t now, double done)
{
    return pace_client(now, (struct tidegate_client){.name = name, .done = {true, done}});
}

static void say_remaining(const char *name, int64_t now, double remaining)
{
    pace_client(now, (struct tidegate_client){.name = name, .remaining = {true, remaining}});
}

static void start_at(int64_t limit)
{
    start(MONITOR(""));
    set_limit(0, limit, UNTIL_RESUMED, NULL);
}

static void expect_hold(int64_t now, uint32_t permission)
{
    struct tidegate_grant grant = ask("a", now);

    assert_int_equal(grant.permission, permission);
    assert_int_equal(grant.batch, 0);
    assert_int_equal(grant.wait, TIDEGATE_WAIT_MAX);
    assert_int_equal(check_client("m", "b", now), permission);
}

/* Asks as told, and returns the time of the first batch. */
static int64_t await_batch(const char *name, int64_t now)
{
    for (int64_t wait = 0; now < 1000000 && (wait = ask(name, now).wait);)
        now += wait;
    return now;
}

TEST(whatever_holds_a_check_holds_a_batch_and_earns_nothing)
{
    start(MONITOR(STEADY "stop_at = 90; stale_after = \"1s\";"));
    expect_hold(0, TIDEGATE_HELD_WITHOUT_SIGNAL);
    tick("m", 5000, 10);
    assert_true(ask("a", 5000).batch > 0);
    expect_hold(6000, TIDEGATE_HELD_WITHOUT_SIGNAL);
    tick("m", 6000, NO_SIGNAL);
    expect_hold(6000, TIDEGATE_HELD_WITHOUT_SIGNAL);
    tick("m", 7000, 90);
    expect_hold(7000, TIDEGATE_HELD_BY_STOP);
    set_limit(7000, 0, UNTIL_RESUMED, NULL);
    expect_hold(50000, TIDEGATE_HELD_BY_PAUSE);
    set_limit(50000, 1000, UNTIL_RESUMED, NULL);
    int64_t granted = 0;
    for (int count = 0; count < 100; count++)
        granted += ask("a", 50000).batch;
    assert_in_range(granted, 1, 250);
}

TEST(a_monitor_that_does_not_enforce_gives_its_static_limit)
{
    start(MONITOR("observe = true; limit = 500;"));
    assert_int_equal(ask("a", 0).batch, 50);
    assert_int_equal(ask("a", 0).wait, 100);
}

TEST(a_batch_is_charged_when_granted_and_settled_when_reported)
{
    start_at(1000);
    assert_int_equal(ask("a", 0).batch, 100);
    assert_int_equal(ask("b", 0).wait, 100);
    assert_int_equal(report("a", 10, 30).batch, 0);
    assert_int_equal(ask("b", 29).batch, 0);
    assert_true(ask("b", 30).batch > 0);
}

TEST(work_beyond_a_grant_is_paid_for_in_full)
{
    start_at(1000);
    assert_true(ask("a", 0).batch > 0);
    assert_int_equal(report("a", 3000, 100000).batch, 0);
    assert_in_range(await_batch("a", 3000), 100000, 100100);
}

TEST(a_client_may_bound_its_batch)
{
    start_at(1000000);
    assert_int_equal(pace_client(0, (struct tidegate_client){.name = "a", .max_batch = 7}).batch,
                     7);
}

TEST(the_largest_limits_times_and_reports_break_nothing)
{
    start_at(INT64_MAX);
    assert_true(ask("a", 0).batch > 0);
    for (int64_t step = 1; step < 100; step++)
        report("a", step % 2 * INT64_MAX, 1e308);
    set_limit(0, 1000, UNTIL_RESUMED, NULL);
    int64_t now = await_batch("b", 0);
    assert_in_range(now, 0, 5000);
    assert_in_range(await_batch("b", now), now + 10, now + 1000);
}

static int refusal_of(const char *name, struct tidegate_client client)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, name);
    struct tidegate_grant grant = {.size = sizeof grant};
    int result = tidegate_monitor_pace(monitor, 0, &client, &grant, &host.error);

    tidegate_monitor_close(monitor);
    return result;
}

TEST(a_bad_question_is_refused)
{
    const uint32_t size = sizeof(struct tidegate_client);
    const struct tidegate_client bad[] = {
        {size}, {size, ""}, {size, "\xff"}, {size, "a", .max_batch = -1}, {8, "a"}};

    start_at(1000);
    for (size_t index = 0; index < COUNT_OF(bad); index++)
        assert_int_equal(refusal_of("m", bad[index]), TIDEGATE_BAD_REQUEST);
    assert_int_equal(refusal_of("absent", (struct tidegate_client){size, "a"}), TIDEGATE_NOT_FOUND);
    assert_false(has_metric("monitor_clients{monitor='m',state='held'}"));
}

static void keep_used(void *used, const struct tidegate_history_entry *entry)
{
    if (entry->event == TIDEGATE_EVENT_TICK)
        *(struct tidegate_reading *)used = entry->readings->used;
}

/* Negative for a missing one, both ways. */
static double used_at_tick(int64_t now, double given)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, "m");
    struct tidegate_reading used = {0};

    tick_with("m", now, (struct tidegate_readings){.signal = {true, 1}, .used = {true, given}});
    assert_int_equal(tidegate_monitor_history(monitor, now, keep_used, &used, NULL), TIDEGATE_OK);
    tidegate_monitor_close(monitor);
    return used.known ? used.value : -1;
}

TEST(ticks_learn_the_clients_rate_unless_the_host_knows_better)
{
    start_at(1000);
    assert_true(used_at_tick(0, -1) < 0);
    for (int64_t second = 1; second <= 4; second++) {
        for (int64_t now = 1000 * second - 1000; now < 1000 * second; now += 100)
            pace_client(now, (struct tidegate_client){.name = "a", .max_batch = 30});
        double used = used_at_tick(1000 * second, second == 3 ? 7 : (double)(second % 2) - 1);
        assert_true(fabs(used - (second == 3 ? 7 : 300)) < 1e-6);
    }
    assert_true(used_at_tick(5000, -1) == 0);
    assert_true(used_at_tick(70000, -1) < 0);
}

TEST(the_forecast_sums_remaining_and_takes_no_arrival_or_loss_for_progress)
{
    start_at(1000);
    for (int64_t second = 0; second <= 100; second++) {
        int64_t now = 1000 * second;

        say_remaining("steady", now, 10000 - 10 * (double)second);
        if (second >= 10 && second <= 20)
            say_remaining("stuck", now, 5000);
        tick("m", now, 1);
        struct tidegate_monitor_status status = monitor_status(now);
        int64_t remaining = 10000 - 10 * second + (second >= 10 && second < 80 ? 5000 : 0);
        assert_true(status.work_remaining.value == (double)remaining);
        if (second)
            assert_in_range(status.finish - now, 100 * remaining - 1, 100 * remaining + 1);
    }
    tick_with("m", 101000, (struct tidegate_readings){.remaining = {true, 3}});
    assert_true(monitor_status(101000).work_remaining.value == 3);
}

static struct tidegate_client_status listed[CLIENTS_SHOWN_MAX];
static size_t listed_count;

static void keep_client(void *context, const struct tidegate_client_status *client)
{
    (void)context;
    assert_true(listed_count < COUNT_OF(listed));
    listed[listed_count++] = *client;
}

static struct tidegate_client_counts list_clients(int64_t now)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, "m");
    struct tidegate_client_counts counts = {.size = sizeof counts};

    listed_count = 0;
    assert_int_equal(tidegate_monitor_clients(monitor, now, &counts, keep_client, NULL, NULL), 0);
    tidegate_monitor_close(monitor);
    return counts;
}

TEST(status_and_metrics_name_a_bounded_number_of_clients)
{
    start_at(1);
    for (int index = 0; index < 100; index++)
        ask(text("%d", index), index);
    ask("1", 501);
    struct tidegate_client_counts counts = list_clients(501);
    assert_true(counts.working == 1 && counts.held == 99 && counts.silent == 0);
    assert_int_equal(listed_count, CLIENTS_SHOWN_MAX);
    for (size_t index = 0; index < listed_count; index++) {
        assert_string_equal(listed[index].name, text("%zu", index + 1));
        assert_int_equal(listed[index].streak, 500 - index);
    }
    expect_metric("monitor_clients{monitor='m',state='held'}", 99);
    expect_metric("monitor_client_held{monitor='m',client='0'}", 0);
    expect_metric("monitor_client_held{monitor='m',client='31'}", 1);
    expect_metric("monitor_client_held_seconds_total{monitor='m',client='1'}", 0.5);
    assert_false(has_metric("monitor_client_held{monitor='m',client='32'}"));

    assert_int_equal(list_clients(10000).silent, 100);
    expect_metric("monitor_client_held{monitor='m',client='31'}", 0);
    report("late", 70000, 4);
    expect_metric("monitor_client_work_total{monitor='m',client='late'}", 4);
    assert_false(has_metric("monitor_client_held{monitor='m',client='0'}"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(whatever_holds_a_check_holds_a_batch_and_earns_nothing),
        RUN_TEST(a_monitor_that_does_not_enforce_gives_its_static_limit),
        RUN_TEST(a_batch_is_charged_when_granted_and_settled_when_reported),
        RUN_TEST(work_beyond_a_grant_is_paid_for_in_full),
        RUN_TEST(a_client_may_bound_its_batch),
        RUN_TEST(the_largest_limits_times_and_reports_break_nothing),
        RUN_TEST(a_bad_question_is_refused),
        RUN_TEST(ticks_learn_the_clients_rate_unless_the_host_knows_better),
        RUN_TEST(the_forecast_sums_remaining_and_takes_no_arrival_or_loss_for_progress),
        RUN_TEST(status_and_metrics_name_a_bounded_number_of_clients),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
