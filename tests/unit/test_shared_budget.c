/* Crowds of clients on a made-up clock: their total keeps to the limit, and they share it evenly.
 */
#include "support/test.h"

#include <math.h>
#include <sys/param.h>

#define RANGE "min_limit = 1; max_limit = 10000; "

enum {
    MAX_LIMIT = 10000,
    WORKERS_MAX = 1000,
};

#define MINUTE_MS INT64_C(60000)

enum habit {
    HONEST,
    RENAMES_EACH_BATCH,
    RENAMES_EACH_REQUEST,
    DIES_WITH_EACH_BATCH, /* and another takes its place */
    NEVER_REPORTS,
    IGNORES_WAITS,
    DOES_HALF,
    DOES_TENFOLD,
    DOES_NOTHING,
    CLAIMS_TOO_MUCH,
    ASKS_YES_OR_NO,
};

struct worker {
    enum habit habit;
    int64_t speed; /* units a second */
    int64_t delay; /* added to each batch; for a yes-or-no client, the batch itself */
    int64_t sleep; /* a yes-or-no client's, after a no */
    int64_t asks_at;
    int64_t name;
    double unreported;
    double work;
};

static struct worker workers[WORKERS_MAX];
static struct worker *queue[WORKERS_MAX]; /* a heap, by `asks_at` */
static size_t worker_count;
static int name_count;
static size_t request_count;
static int64_t clock_ms;

static void begin_under(const char *plugin, int64_t limit)
{
    stop();
    start(text("%s" MONITOR(RANGE), plugin));
    set_limit(0, limit, UNTIL_RESUMED, NULL);
    worker_count = request_count = 0;
    clock_ms = 0;
}

static void begin(int64_t limit)
{
    begin_under("", limit);
}

static void hire(size_t count, struct worker model)
{
    for (; count; count--) {
        size_t place = worker_count++;
        struct worker *worker = &workers[place];

        *worker = model;
        worker->name = ++name_count;
        worker->asks_at = clock_ms;
        for (; place && queue[(place - 1) / 2]->asks_at > clock_ms; place = (place - 1) / 2)
            queue[place] = queue[(place - 1) / 2];
        queue[place] = worker;
    }
}

static void requeue_first(void)
{
    struct worker *moved = queue[0];
    size_t place = 0;

    for (size_t child = 1; child < worker_count; place = child, child = 2 * child + 1) {
        child += child + 1 < worker_count && queue[child + 1]->asks_at < queue[child]->asks_at;
        if (queue[child]->asks_at > moved->asks_at)
            break;
        queue[place] = queue[child];
    }
    queue[place] = moved;
}

/* These two return how long until the worker asks again. */
static int64_t take_turn(struct worker *worker, const char *name)
{
    if (check_client("m", name, worker->asks_at) != TIDEGATE_MAY_WORK)
        return worker->sleep + random_between(0, 10);
    worker->work += (double)worker->delay * MAX_LIMIT / 1000;
    return worker->delay;
}

static int64_t take_batch(struct worker *worker, const char *name)
{
    enum habit habit = worker->habit;
    struct tidegate_client client = {.name = name,
                                     .done = {habit != NEVER_REPORTS, worker->unreported}};

    if (habit == CLAIMS_TOO_MUCH)
        client.done.value = 1e18;
    struct tidegate_grant grant = pace_client(worker->asks_at, client);
    double work = (double)grant.batch;

    assert_true(!grant.batch != !grant.wait);
    assert_in_range(grant.wait, 0, TIDEGATE_WAIT_MAX);
    assert_in_range(grant.batch, 0, grant.limit);
    work *= habit == DOES_HALF ? 0.5 : habit == DOES_TENFOLD ? 10 : habit != DOES_NOTHING;
    worker->work += work;
    worker->unreported = habit == DIES_WITH_EACH_BATCH ? 0 : work;
    if (habit == RENAMES_EACH_REQUEST ||
        (grant.batch && (habit == RENAMES_EACH_BATCH || habit == DIES_WITH_EACH_BATCH)))
        worker->name = ++name_count;
    if (!grant.batch)
        return habit == IGNORES_WAITS ? 3 : grant.wait + random_between(0, 2);
    return (int64_t)(1000 * work / (double)worker->speed) + worker->delay;
}

/* Returns the units a second that all did together, and leaves each one's in `work`. */
static double run_for(int64_t milliseconds)
{
    double total = 0;

    for (size_t index = 0; index < worker_count; index++)
        workers[index].work = 0;
    for (clock_ms += milliseconds; queue[0]->asks_at < clock_ms; requeue_first()) {
        struct worker *worker = queue[0];
        char name[24];

        snprintf(name, sizeof name, "%lld", (long long)worker->name);
        int64_t pause = (worker->habit == ASKS_YES_OR_NO ? take_turn : take_batch)(worker, name);
        worker->asks_at += MAX(pause, 1);
        request_count++;
    }
    for (size_t index = 0; index < worker_count; index++)
        total += workers[index].work *= 1000 / (double)milliseconds;
    return total;
}

#define expect_near(got, wanted, tolerance) expect_near_at((got), (wanted), (tolerance), __LINE__)
static void expect_near_at(double got, double wanted, double tolerance, int line)
{
    if (!(fabs(got - wanted) <= tolerance * wanted))
        fail_test("line %d: %zu workers got %g, not %g", line, worker_count, got, wanted);
}

static const struct worker fast = {HONEST, 10000000};

TEST(the_total_is_the_limit_for_one_to_a_thousand_clients)
{
    static const size_t counts[] = {1, 2, 3, 10, 100, 1000};
    static const int64_t limits[] = {1, 7, 1000, 123456789};

    for (size_t count = 0; count < COUNT_OF(counts); count++) {
        for (size_t limit = counts[count] == 1000 ? 2 : 0; limit < COUNT_OF(limits); limit++) {
            begin(limits[limit]);
            for (size_t index = 0; index < counts[count]; index++)
                hire(1, (struct worker){HONEST, limits[limit] * random_between(2, 50),
                                        random_between(0, 20)});
            expect_near(run_for(MINUTE_MS / 2), (double)limits[limit], 0.05);
        }
    }
}

TEST(fast_clients_get_even_shares_and_do_not_ask_much_more_than_they_must)
{
    static const size_t counts[] = {2, 7, 100, 1000};

    for (size_t count = 0; count < COUNT_OF(counts); count++) {
        begin(100000);
        for (size_t index = 0; index < counts[count]; index++)
            hire(1, (struct worker){HONEST, random_between(200000, 5000000)});
        run_for(3000);
        request_count = 0;
        expect_near(run_for(20000), 100000, 0.01);
        for (size_t index = 0; index < worker_count; index++)
            expect_near(workers[index].work, 100000 / (double)worker_count, 0.1);
        assert_in_range(request_count / 20 / counts[count], 0, 100);
    }
}

/* The most that any client may have, once those that want less have all that they want. */
static double fair_level(double limit)
{
    double level = 0;

    for (int round = 0; round < 1000; round++) {
        double taken = 0;

        for (size_t index = 0; index < worker_count; index++)
            taken += fmin((double)workers[index].speed, level);
        level += (limit - taken) / (double)worker_count;
    }
    return level;
}

TEST(what_slow_clients_leave_goes_evenly_to_the_others)
{
    for (int round = 0; round < 30; round++) {
        int64_t limit = random_between(1000, 50000);
        int64_t count = random_between(1, 12);

        begin(limit);
        hire(1, fast);
        for (int64_t index = 0; index < count; index++)
            hire(1, (struct worker){HONEST, limit * random_between(5, 200) / 100 / count});
        run_for(MINUTE_MS / 3);
        expect_near(run_for(MINUTE_MS), (double)limit, 0.05);
        double level = fair_level((double)limit);
        for (size_t index = 0; index < worker_count; index++)
            expect_near(workers[index].work, fmin((double)workers[index].speed, level), 0.1);
    }
}

TEST(a_client_with_slow_round_trips_still_gets_its_share)
{
    for (int64_t delay = 10; delay <= 640; delay *= 2) {
        begin(1000);
        hire(1, (struct worker){HONEST, 100000, delay});
        expect_near(run_for(MINUTE_MS), 1000, 0.05);
        hire(1, fast);
        run_for(MINUTE_MS);
        expect_near(workers[0].work, 500, 0.1);
    }
}

TEST(the_total_follows_a_limit_that_changes)
{
    for (size_t count = 1; count <= 100; count *= 10) {
        double allowed = 0;
        double done = 0;

        begin(1000);
        hire(count, fast);
        for (int step = 0; step < 60; step++) {
            int64_t limit = one_in(6) ? 0 : random_between(100, 20000);
            int64_t lasts = random_between(100, 3000);

            set_limit(clock_ms, limit, UNTIL_RESUMED, NULL);
            double rate = run_for(lasts);
            assert_true(rate * (double)lasts <= (double)(limit * (lasts + 250)));
            allowed += (double)(limit * lasts);
            done += rate * (double)lasts;
        }
        expect_near(done, allowed, 0.05);
    }
}

TEST(a_collapse_of_the_limit_stops_nobody_for_long)
{
    begin(100000000);
    hire(4, (struct worker){HONEST, 1000000000});
    run_for(5000);
    set_limit(clock_ms, 100, UNTIL_RESUMED, NULL);
    run_for(5000);
    expect_near(run_for(MINUTE_MS), 100, 0.05);
    for (size_t index = 0; index < worker_count; index++)
        expect_near(workers[index].work, 25, 0.1);
}

TEST(no_habit_passes_the_limit_or_takes_an_honest_clients_share)
{
    for (enum habit habit = HONEST; habit < ASKS_YES_OR_NO; habit++) {
        for (size_t count = 1; count <= 16; count *= 4) {
            begin(10000);
            hire(2, (struct worker){HONEST, 100000});
            hire(count, (struct worker){habit, 200000, 3});
            run_for(5000);
            double total = run_for(MINUTE_MS);
            double share = 10000 / (double)worker_count;

            if (total > 10500 || (habit != CLAIMS_TOO_MUCH && total < 9500) ||
                fmin(workers[0].work, workers[1].work) < 0.9 * share)
                fail_test("%zu of habit %d: %g in all, and %g and %g for the honest", count, habit,
                          total, workers[0].work, workers[1].work);
        }
    }
}

TEST(a_job_that_changes_names_or_reports_oddly_still_gets_the_limit)
{
    for (enum habit habit = HONEST; habit <= DOES_TENFOLD; habit++) {
        for (size_t count = 1; count <= 4; count *= 4) {
            begin(1000);
            hire(count, (struct worker){habit, 20000, 1});
            double total = run_for(MINUTE_MS);

            if (fabs(total - 1000) > 50)
                fail_test("%zu of habit %d got %g", count, habit, total);
        }
    }
}

TEST(the_share_of_clients_that_die_goes_to_the_rest_at_once)
{
    begin(1000);
    hire(10, fast);
    run_for(10000);
    worker_count = 1;
    queue[0] = workers;
    run_for(500);
    expect_near(run_for(5000), 1000, 0.05);
}

TEST(a_crowd_that_starts_together_gets_no_burst)
{
    begin(1000);
    hire(WORKERS_MAX, fast);
    assert_true(run_for(1000) <= 1250);
    begin(2000);
    hire(WORKERS_MAX, (struct worker){ASKS_YES_OR_NO, .delay = 300, .sleep = 100});
    assert_true(run_for(MINUTE_MS / 4) <= 2000 * 1.25);
}

static int grant_all(const struct tidegate_check *check, struct tidegate_check_decision *decision)
{
    (void)check;
    decision->may_work = true;
    decision->batch = INT64_MAX;
    return TIDEGATE_OK;
}

TEST(the_total_holds_under_a_policy_that_grants_everything)
{
    puppet.calls.check = grant_all;
    puppet.calls.client_layout = "all";
    install_puppet();
    for (size_t count = 1; count <= 100; count *= 10) {
        begin_under(PUPPET, 1000);
        hire(count, fast);
        expect_near(run_for(MINUTE_MS), 1000, 0.05);
        hire(count, (struct worker){ASKS_YES_OR_NO, .delay = 100, .sleep = 100});
        expect_near(run_for(3 * MINUTE_MS), 1000, 0.05);
    }
}

TEST(a_1_0_policy_gets_the_even_split)
{
    puppet.policy.abi_minor = 0;
    puppet.calls.size = offsetof(struct tidegate_monitor_calls, reads_raw);
    install_puppet();
    begin_under(PUPPET, 1000);
    hire(3, fast);
    hire(1, (struct worker){HONEST, 100});
    expect_near(run_for(MINUTE_MS), 1000, 0.05);
    for (size_t index = 0; index < 3; index++)
        expect_near(workers[index].work, 300, 0.05);
}

TEST(yes_or_no_clients_share_one_workers_time_evenly)
{
    for (int round = 0; round < 20; round++) {
        int64_t limit = round ? random_between(500, 9000) : 2000;
        int64_t count = round ? random_between(2, 10) : 4;

        begin(limit);
        for (int64_t index = 0; index < count; index++)
            hire(1, (struct worker){ASKS_YES_OR_NO, .delay = random_between(20, 1000),
                                    .sleep = random_between(50, 1000)});
        expect_near(run_for(30 * MINUTE_MS), (double)limit, 0.05);
        for (size_t index = 0; index < worker_count; index++)
            expect_near(workers[index].work, (double)limit / (double)count, 0.15);
    }
}

TEST(both_kinds_share_a_monitor)
{
    for (int64_t limit = 1000; limit <= 9000; limit += 2000) {
        begin(limit);
        hire(2, fast);
        hire(2, (struct worker){ASKS_YES_OR_NO, .delay = 100, .sleep = 200});
        expect_near(run_for(5 * MINUTE_MS), (double)limit, 0.05);
        for (size_t index = 0; index < worker_count; index++)
            expect_near(workers[index].work, (double)limit / 4, 0.15);
    }
}

TEST(there_is_no_cliff_under_the_ceiling)
{
    for (int64_t limit = 8800; limit <= MAX_LIMIT; limit += 100) {
        double blend = fmax((double)limit - 9000, 0) / 1000;

        begin(limit);
        hire(4, (struct worker){ASKS_YES_OR_NO, .delay = 100, .sleep = 100});
        expect_near(run_for(2 * MINUTE_MS), (double)limit * (1 + 3 * blend),
                    limit < MAX_LIMIT ? 0.05 : 1e-9);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(the_total_is_the_limit_for_one_to_a_thousand_clients),
        RUN_TEST(fast_clients_get_even_shares_and_do_not_ask_much_more_than_they_must),
        RUN_TEST(what_slow_clients_leave_goes_evenly_to_the_others),
        RUN_TEST(a_client_with_slow_round_trips_still_gets_its_share),
        RUN_TEST(the_total_follows_a_limit_that_changes),
        RUN_TEST(a_collapse_of_the_limit_stops_nobody_for_long),
        RUN_TEST(no_habit_passes_the_limit_or_takes_an_honest_clients_share),
        RUN_TEST(a_job_that_changes_names_or_reports_oddly_still_gets_the_limit),
        RUN_TEST(the_share_of_clients_that_die_goes_to_the_rest_at_once),
        RUN_TEST(a_crowd_that_starts_together_gets_no_burst),
        RUN_TEST(the_total_holds_under_a_policy_that_grants_everything),
        RUN_TEST(a_1_0_policy_gets_the_even_split),
        RUN_TEST(yes_or_no_clients_share_one_workers_time_evenly),
        RUN_TEST(both_kinds_share_a_monitor),
        RUN_TEST(there_is_no_cliff_under_the_ceiling),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
