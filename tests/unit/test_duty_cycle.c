/* How the duty cycle shares out time, with clients on a made-up clock. Each test is told of a
 * shipped policy, and of a 1.0 policy, which has no rule of its own. */
#include "core/library.h"
#include "support/test.h"
#include "util/caps.h"

#include <math.h>

static const double shares[] = {0.01, 0.05, 0.1, 0.2, 0.25, 0.4, 0.5, 0.75, 0.9, 0.99};

enum {
    HOUR_MS = 3600000
};

#define PERCENT "{ enabled = true; min_limit = 10; max_limit = 100; busy = 50; }"

static bool is_of_1_0;
static int64_t percent_in_force;

static void forget_everyone_among(const char *more_monitors)
{
    stop();
    if (is_of_1_0) {
        puppet_reset();
        puppet.policy.abi_minor = 0;
        puppet.calls.size = offsetof(struct tidegate_monitor_calls, reads_raw);
        install_puppet();
    }
    write_file(CONFIG_FILE, text("%s monitors = { m = " PERCENT "; n = " PERCENT "; %s };",
                                 is_of_1_0 ? PUPPET : CLASSIC, more_monitors));
    start(NULL);
    percent_in_force = TIDEGATE_NONE;
}

static void forget_everyone(void)
{
    forget_everyone_among("");
}

static bool ask_of(const char *monitor, const char *app, int64_t now_ms)
{
    return check_client(monitor, app, now_ms) == TIDEGATE_MAY_WORK;
}

static void set_share(const char *name, int64_t percent, int64_t now_ms)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, name);
    const struct tidegate_manual_limit manual = {sizeof manual, percent};

    assert_int_equal(tidegate_monitor_set_limit(monitor, now_ms, &manual, NULL), TIDEGATE_OK);
    tidegate_monitor_close(monitor);
}

static bool ask_as(const char *app, double share, int64_t now_ms)
{
    if (percent_in_force != llround(100 * share)) {
        percent_in_force = llround(100 * share);
        set_share("m", percent_in_force, now_ms);
    }
    return ask_of("m", app, now_ms);
}

static bool is_wanted(const char *name, int64_t now_ms, int64_t within_ms)
{
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, name);
    bool has_clients = tidegate_monitor_has_clients(monitor, now_ms, within_ms);

    tidegate_monitor_close(monitor);
    return has_clients;
}

static bool ask(double share, int64_t now_ms)
{
    return ask_as("app", share, now_ms);
}

/* Works for `work_ms` after a yes and sleeps for `sleep_ms` after a no, each up to `jitter_ms`
 * more. Returns the part of an hour that it worked. */
static double part_worked(double share, int64_t work_ms, int64_t sleep_ms, int64_t jitter_ms)
{
    int64_t worked = 0;
    int64_t now = 0;

    forget_everyone();
    while (now < HOUR_MS) {
        bool works = ask(share, now);
        int64_t spent = (works ? work_ms : sleep_ms) + random_between(0, jitter_ms);

        worked += works ? spent : 0;
        now += spent;
    }
    return (double)worked / (double)now;
}

enum naming {
    FOR_EACH_REQUEST,
    FOR_EACH_BATCH,
    FOR_EACH_THIRD_YES,
};

/* The part of ten minutes that several workers work in all, under changing names. */
static double part_worked_under_new_names(double share, enum naming naming, size_t count,
                                          int64_t work_ms, int64_t sleep_ms)
{
    struct {
        int64_t asks_at;
        int name;
        int yeses;
    } workers[8] = {0}, *next = workers;
    int64_t worked = 0;
    int names = 0;

    forget_everyone();
    while (next->asks_at < HOUR_MS / 6) {
        char name[16];

        next->name = next->name ? next->name : ++names;
        snprintf(name, sizeof name, "%d", next->name);
        bool works = ask_as(name, share, next->asks_at);
        int64_t spent = (works ? work_ms : sleep_ms) + random_between(0, 20);
        worked += works ? spent : 0;
        next->asks_at += spent;
        if (naming == FOR_EACH_REQUEST ||
            (works && (naming == FOR_EACH_BATCH || ++next->yeses % 3 == 0)))
            next->name = 0;
        for (size_t index = 0; index < count; index++)
            next = workers[index].asks_at < next->asks_at ? &workers[index] : next;
    }
    return (double)worked / (double)next->asks_at;
}

static void expect_share_under_new_names(enum naming naming, size_t count, double tolerance)
{
    static const int64_t batches_ms[] = {20, 100, 1000};

    /* In the top tenth, several workers get more than one does. */
    for (size_t index = 2; index < COUNT_OF(shares) && (count == 1 || shares[index] <= 0.9);
         index++) {
        for (size_t batch = 0; batch < COUNT_OF(batches_ms); batch++) {
            double part =
                part_worked_under_new_names(shares[index], naming, count, batches_ms[batch], 100);

            if (fabs(part / shares[index] - 1) > tolerance)
                fail_test("at %g, batches of %d ms got %g", shares[index], (int)batches_ms[batch],
                          part);
        }
    }
}

static void expect_share(double share, int64_t work_ms, int64_t sleep_ms, int64_t jitter_ms)
{
    double part = part_worked(share, work_ms, sleep_ms, jitter_ms);

    if (fabs(part / share - 1) > 0.03)
        fail_test("at %g, work of %d ms and sleeps of %d ms got %g", share, (int)work_ms,
                  (int)sleep_ms, part);
}

/* Polls every 100 ms from `from_ms`, and returns how long the first yes took. */
static int64_t wait_for_yes(double share, int64_t from_ms)
{
    int64_t waited = 0;

    while (waited < HOUR_MS && !ask(share, from_ms + waited))
        waited += 100;
    return waited;
}

TEST(a_client_that_polls_gets_its_share_of_the_time)
{
    for (size_t index = 0; index < COUNT_OF(shares); index++) {
        expect_share(shares[index], 100, 100, 0);
        expect_share(shares[index], 100, 100, 30);
    }
}

TEST(a_client_that_asks_before_each_batch_gets_its_share_of_the_time)
{
    for (size_t index = 0; index < COUNT_OF(shares); index++) {
        expect_share(shares[index], 10, 1000, 10);
        expect_share(shares[index], 500, 10, 50);
        expect_share(shares[index], 50, 200, 200);
    }
}

/* gh-ost polls every 100 ms, but a throttled worker looks at the answer only every 250 ms. */
static int64_t longest_sleep_of_gh_ost(double share, int64_t wakes_at)
{
    int64_t longest = 0;
    int64_t worked_at = 0;
    bool allowed = false;

    forget_everyone();
    for (int64_t now = 0; now < HOUR_MS / 10; now += 10) {
        allowed = now % 100 ? allowed : ask(share, now);
        if (now >= wakes_at && allowed)
            worked_at = now;
        else if (now >= wakes_at)
            wakes_at = now + 250;
        longest = now - worked_at > longest ? now - worked_at : longest;
    }
    return longest;
}

TEST(gh_ost_sleeps_through_no_turn)
{
    for (size_t index = 0; index < COUNT_OF(shares); index++)
        for (int64_t phase = 0; phase < 250; phase += 10)
            assert_in_range(longest_sleep_of_gh_ost(shares[index], phase), 0,
                            (uint64_t)(300 / shares[index]) + 350);
}

TEST(a_full_share_never_waits_and_cancels_any_debt)
{
    assert_true(part_worked(1, 100, 100, 50) == 1);
    assert_true(part_worked(7, 5000, 100, 50) == 1);
    forget_everyone();
    assert_true(ask(0.01, 0));
    assert_false(ask(0.01, 30000));
    assert_true(ask(1, 30100));
    assert_true(ask(0.01, 30200));
}

TEST(a_stop_ends_a_turn_at_once_and_earns_nothing)
{
    forget_everyone();
    assert_true(ask(0.5, 0));
    for (int64_t now = 1; now < 10000; now += 100)
        assert_false(ask(0, now));
    /* The millisecond that it worked is still to be paid for. */
    assert_false(ask(0.5, 10000));
    assert_true(ask(0.5, 10001));
    assert_false(ask(0.5, 11000));
}

TEST(a_long_batch_is_paid_for_but_no_wait_passes_a_minute)
{
    forget_everyone();
    assert_true(ask(0.25, 0));
    assert_in_range(wait_for_yes(0.25, 4000), 12000, 12100);
    forget_everyone();
    assert_true(ask(0.01, 0));
    assert_in_range(wait_for_yes(0.01, 50000), 60000, 60100);
}

TEST(time_spent_asleep_is_saved_for_two_seconds_only)
{
    forget_everyone();
    assert_true(ask(0.5, 0));
    assert_false(ask(0.5, 1000));
    assert_true(ask(0.5, 50000));
    assert_true(ask(0.5, 51900));
    assert_false(ask(0.5, 52100));
}

TEST(a_newcomer_waits_only_under_overload)
{
    forget_everyone();
    set_share("m", 10, 0);
    resume(0, NULL);
    assert_int_equal(tick("m", 0, 99).limit, 10);
    assert_false(ask_of("m", "app", 0));
    assert_in_range(wait_for_yes(0.1, 0), 1000, 1100);
    forget_everyone();
    assert_true(ask(0.1, 0));
}

TEST(a_job_that_keeps_changing_its_name_gets_its_share_and_no_more)
{
    expect_share_under_new_names(FOR_EACH_REQUEST, 1, 0.03);
    expect_share_under_new_names(FOR_EACH_BATCH, 1, 0.03);
    expect_share_under_new_names(FOR_EACH_THIRD_YES, 1, 0.03);
}

TEST(so_do_several_together_that_take_a_new_name_for_each_batch)
{
    expect_share_under_new_names(FOR_EACH_BATCH, 2, 0.1);
    expect_share_under_new_names(FOR_EACH_BATCH, 8, 0.1);
}

TEST(a_newcomer_pays_a_recent_names_debt_once)
{
    forget_everyone();
    assert_true(ask(0.5, 0));
    assert_false(ask_as("another", 0.5, 1000));
    assert_true(ask_as("another", 0.5, 2000));
    assert_false(ask(0.5, 2000));
    assert_true(ask_as("another", 0.5, 2100));
}

TEST(a_newcomer_waits_for_the_total_of_its_own_monitor_only)
{
    part_worked(0.1, 100, 100, 0);
    int64_t now = HOUR_MS + wait_for_yes(0.1, HOUR_MS) + 1000;
    assert_false(ask(0.1, now));
    assert_false(ask_as("another", 0.1, now));
    set_share("n", 10, now);
    assert_true(ask_of("n", "another", now));
    assert_true(ask_as("another", 0.1, now + 10000));
}

TEST(a_flood_of_names_is_bounded_and_touches_no_other_monitor)
{
    enum {
        FLOODED = 10,
    };
    char monitor[16];
    char app[16];

    forget_everyone_among(numbered("n", " = " PERCENT "; ", FLOODED));
    assert_true(ask(0.5, 0));
    for (int flooded = 0; flooded < FLOODED; flooded++) {
        snprintf(monitor, sizeof monitor, "n%d", flooded);
        set_share(monitor, 50, 0);
        for (int index = 0; index < MONITOR_CLIENTS_MAX + 100; index++) {
            snprintf(app, sizeof app, "%d", index);
            assert_int_equal(ask_of(monitor, app, 0), index == 0);
        }
        if (!flooded)
            assert_int_equal(host.library->client_count, 1 + MONITOR_CLIENTS_MAX);
    }
    assert_in_range(host.library->client_count, CLIENTS_MAX,
                    CLIENTS_MAX + FLOODED * MONITOR_CLIENTS_ASSURED);
    assert_false(ask_as("another", 0.5, 0));
    assert_false(ask(0.5, 1000));
    assert_true(ask(0.5, 2000));
    assert_true(ask_as("late", 0.5, 62000));
    for (int flooded = 0; flooded < FLOODED; flooded++)
        tick(text("n%d", flooded), 62000, 0);
    assert_int_equal(host.library->client_count, 1);
}

TEST(a_share_is_wanted_while_a_client_keeps_asking_at_its_pace)
{
    forget_everyone();
    assert_false(is_wanted("m", 0, 1000));
    ask(0.5, 0);
    assert_true(is_wanted("m", 2000, 1000));
    assert_false(is_wanted("other", 2000, 1000));
    assert_false(is_wanted("m", 3000, 1000));
    assert_true(is_wanted("m", 3000, 5000));
    ask(0.5, 10000);
    assert_true(is_wanted("m", 30000, 1000));
    assert_false(is_wanted("m", 31000, 1000));
}

TEST(a_client_that_polls_between_long_batches_wants_its_share_during_them)
{
    int64_t now = 10000;

    forget_everyone();
    assert_true(ask(0.5, 0));
    while (!ask(0.5, now))
        now += 250;
    assert_true(now > 10000);
    assert_true(is_wanted("m", now + 10000, 1000));
    assert_false(is_wanted("m", now + 21000, 1000));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_share_is_wanted_while_a_client_keeps_asking_at_its_pace),
        RUN_TEST(a_client_that_polls_between_long_batches_wants_its_share_during_them),
        RUN_TEST(a_client_that_polls_gets_its_share_of_the_time),
        RUN_TEST(a_client_that_asks_before_each_batch_gets_its_share_of_the_time),
        RUN_TEST(gh_ost_sleeps_through_no_turn),
        RUN_TEST(a_full_share_never_waits_and_cancels_any_debt),
        RUN_TEST(a_stop_ends_a_turn_at_once_and_earns_nothing),
        RUN_TEST(a_long_batch_is_paid_for_but_no_wait_passes_a_minute),
        RUN_TEST(time_spent_asleep_is_saved_for_two_seconds_only),
        RUN_TEST(a_newcomer_waits_only_under_overload),
        RUN_TEST(a_job_that_keeps_changing_its_name_gets_its_share_and_no_more),
        RUN_TEST(so_do_several_together_that_take_a_new_name_for_each_batch),
        RUN_TEST(a_newcomer_pays_a_recent_names_debt_once),
        RUN_TEST(a_newcomer_waits_for_the_total_of_its_own_monitor_only),
        RUN_TEST(a_flood_of_names_is_bounded_and_touches_no_other_monitor),
    };

    int failures = cmocka_run_group_tests_name("shipped", tests, NULL, NULL);
    is_of_1_0 = true;
    return failures + cmocka_run_group_tests_name("1.0", tests, NULL, NULL);
}
