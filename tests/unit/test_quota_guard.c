/* When `run` and `throttle` take a CPU quota to be about to run out. */
#include "run/quota_guard.h"
#include "support/test.h"

#include <stdlib.h>

static const double cores = 0.5;

struct cgroup {
    struct quota_guard guard;
    int64_t now;
    int64_t usage;
};

/* Gives whether the quota is spent, after one more step that used this share of it. */
static bool step(struct cgroup *cgroup, int64_t length, double use)
{
    cgroup->now += length;
    cgroup->usage += (int64_t)(use * cores * (double)length);
    quota_guard_note(&cgroup->guard, cgroup->now, cgroup->usage, cores);
    return quota_guard_is_spent(&cgroup->guard);
}

static struct cgroup settled_at(double use)
{
    struct cgroup cgroup = {.usage = 987654321};

    for (int count = 0; count < 2 * QUOTA_GUARD_MARKS; count++)
        assert_false(step(&cgroup, QUOTA_GUARD_STEP, use));
    return cgroup;
}

TEST(a_surge_shows_within_two_steps_and_ends_as_soon)
{
    struct cgroup cgroup = settled_at(0.9);

    assert_false(step(&cgroup, QUOTA_GUARD_STEP, 1.4));
    assert_true(step(&cgroup, QUOTA_GUARD_STEP, 1.4));
    assert_false(step(&cgroup, QUOTA_GUARD_STEP, 0.6));
}

TEST(a_burst_that_the_period_has_room_for_is_let_be)
{
    struct cgroup cgroup = settled_at(0.5);

    assert_false(step(&cgroup, QUOTA_GUARD_STEP, 4));
}

TEST(a_stall_of_the_guard_itself_hides_nothing)
{
    struct cgroup cgroup = settled_at(0.2);

    assert_true(step(&cgroup, QUOTA_GUARD_WINDOW, 1));
}

TEST(usage_that_leaves_with_a_process_hides_no_later_surge)
{
    struct cgroup cgroup = settled_at(0.9);

    cgroup.usage /= 2;
    assert_false(step(&cgroup, QUOTA_GUARD_STEP, 0.9));
    assert_true(step(&cgroup, QUOTA_GUARD_STEP, 3));
}

TEST(a_quota_that_is_lifted_or_unreadable_holds_no_job)
{
    for (int is_lifted = 0; is_lifted < 2; is_lifted++) {
        struct cgroup cgroup = settled_at(0.9);

        assert_true(step(&cgroup, QUOTA_GUARD_STEP, 3));
        quota_guard_note(&cgroup.guard, ++cgroup.now, is_lifted ? cgroup.usage : -1,
                         is_lifted ? 0 : cores);
        assert_false(quota_guard_is_spent(&cgroup.guard));
        assert_false(step(&cgroup, QUOTA_GUARD_STEP, 0.9));
    }
}

TEST(a_steady_use_reads_true_however_late_the_steps_are)
{
    unsigned short seed[3] = {1, 2, 3};

    for (int trial = 0; trial < 200; trial++) {
        double use = 0.95 * erand48(seed);
        struct cgroup cgroup = settled_at(use);

        for (int count = 0; count < 100; count++) {
            assert_false(step(&cgroup, QUOTA_GUARD_STEP + nrand48(seed) % 150000, use));
            assert_float_equal(cgroup.guard.use, use, 0.001);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_surge_shows_within_two_steps_and_ends_as_soon),
        RUN_TEST(a_burst_that_the_period_has_room_for_is_let_be),
        RUN_TEST(a_stall_of_the_guard_itself_hides_nothing),
        RUN_TEST(usage_that_leaves_with_a_process_hides_no_later_surge),
        RUN_TEST(a_quota_that_is_lifted_or_unreadable_holds_no_job),
        RUN_TEST(a_steady_use_reads_true_however_late_the_steps_are),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
