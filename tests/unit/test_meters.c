/* The histogram and the budget that shims share. */
#include "support/test.h"

#include <math.h>

TEST(a_quantile_is_close_at_every_scale_and_taking_it_empties_the_histogram)
{
    struct tidegate_latencies latencies = {0};
    uint64_t count = 0;

    for (int64_t step = 1; step <= 1000000; step *= 10) {
        for (int64_t sample = 1; sample <= 1000; sample++)
            tidegate_latencies_add(&latencies, sample * step);
        struct tidegate_reading p99 = tidegate_latencies_take(&latencies, 0.99, &count);
        assert_int_equal(count, 1000);
        assert_true(p99.known && fabs(p99.value / (0.99 * (double)step) - 1) < 0.06);
        assert_false(tidegate_latencies_take(&latencies, 0.99, NULL).known);
    }
    tidegate_latencies_add(&latencies, -5);
    assert_true(tidegate_latencies_take(&latencies, 1, NULL).value <= 0.001);
    tidegate_latencies_add(&latencies, INT64_MAX);
    assert_true(tidegate_latencies_take(&latencies, 1, NULL).value > 3600e3);
}

TEST(work_keeps_to_the_limit_whatever_its_batches_and_is_reported_evenly)
{
    struct tidegate_budget budget = {0};
    double done = 0;

    assert_int_equal(tidegate_budget_wait(&budget, 1), INT64_MAX);
    tidegate_budget_set(&budget, 1, 1000);
    assert_false(tidegate_budget_take_used(&budget, 1).known);
    for (int64_t now = 1000; now <= 100000000; now += 1000) {
        if (!tidegate_budget_wait(&budget, now)) {
            double batch = (double)random_between(1, 3000);
            tidegate_budget_spend(&budget, now, batch);
            done += batch;
        }
        if (now % 1000000 == 0)
            assert_in_range(tidegate_budget_take_used(&budget, now).value, 990, 1010);
    }
    assert_in_range(done, 100000, 103000);
}

TEST(idleness_earns_no_burst_and_a_new_limit_applies_to_what_is_owed)
{
    struct tidegate_budget budget = {0};

    tidegate_budget_set(&budget, 1, 1000);
    tidegate_budget_spend(&budget, 3600000000, 1020);
    assert_int_equal(tidegate_budget_wait(&budget, 3600000000), 1000000);
    tidegate_budget_set(&budget, 3600000000, 10000);
    assert_int_equal(tidegate_budget_wait(&budget, 3600000000), 100000);
    tidegate_budget_set(&budget, 3600000000, 0);
    assert_int_equal(tidegate_budget_wait(&budget, 3700000000), INT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_quantile_is_close_at_every_scale_and_taking_it_empties_the_histogram),
        RUN_TEST(work_keeps_to_the_limit_whatever_its_batches_and_is_reported_evenly),
        RUN_TEST(idleness_earns_no_burst_and_a_new_limit_applies_to_what_is_owed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
