/* For a host that polls its targets' reports, the policy picks the calls that are judged. */
#include "support/gates.h"
#include "support/random.h"
#include "support/test.h"

#define KEYS "unit = \"bytes\"; allowed_lag = 100; "

static bool says_due;
static bool finds_ready;
static int judged_calls;

static int decide(const struct tidegate_cutover_call *call, struct tidegate_verdict *verdict)
{
    judged_calls++;
    verdict->deferred = true; /* only the library may say so */
    verdict->ruling = finds_ready && call->ready_for >= 2000;
    if (finds_ready)
        verdict->reason = verdict->ruling ? TIDEGATE_CUTOVER_READY : TIDEGATE_CUTOVER_SETTLING;
    return TIDEGATE_OK;
}

static bool is_due(const struct tidegate_cutover_call *call)
{
    (void)call;
    return says_due;
}

/* The `size` of a 1.0 policy's table ends before `is_due`. */
static void install_scripted(bool is_of_1_0)
{
    static struct tidegate_cutover_calls calls = {0, "puppet/1", .decide = decide,
                                                  .is_due = is_due};
    static const struct tidegate_hook hook = {sizeof hook, TIDEGATE_CUTOVER_HOOK, &calls};

    calls.size = is_of_1_0 ? offsetof(struct tidegate_cutover_calls, is_due) : sizeof calls;
    puppet.hooks[1] = &hook;
    install_puppet();
    says_due = finds_ready = false;
    judged_calls = 0;
}

static struct tidegate_cutover polled(int64_t unchanged_for)
{
    return (struct tidegate_cutover){.report_interval = 1000, .unchanged_for = unchanged_for};
}

static struct tidegate_verdict poll_gate(int64_t now, int64_t lag, int64_t unchanged_for)
{
    struct tidegate_verdict verdict;

    assert_int_equal(try_lagging(now, lag, polled(unchanged_for), &verdict), TIDEGATE_OK);
    return verdict;
}

TEST(a_target_that_keeps_up_settles_although_it_seems_to_lag_between_reports)
{
    start(CUTOVER(KEYS "settle = \"2s\";"));
    for (int64_t now = 0; now < 2000; now += 10) {
        struct tidegate_verdict verdict = poll_gate(now, 50 + now % 1000 * 100, now % 1000);

        expect_verdict(verdict, "hold settling");
        assert_int_equal(verdict.lag, 50);
        assert_int_equal(verdict.deferred, now % 1000 != 0);
    }
    assert_string_equal(explanation(), "it is waiting for its next readings");
    expect_metric("cutover_verdicts_total{gate='g',verdict='hold',reason='settling'}", 2);
    expect_verdict(poll_gate(2000, 50, 0), "commit ready");
}

/* Against the rule as it is documented, on polls of a target that reports, stalls and vanishes. */
static void expect_judged_on_report(void)
{
    int64_t judged_at = 0;
    int64_t changed_at = 0;
    int deferred = 0;
    int overdue = 0;

    for (int64_t now = 0; now < 300000; now += 10 * random_between(1, 10)) {
        int64_t draw = random_between(0, 60);
        int64_t lag = draw == 0 ? NO_LAG : draw == 1 ? 0 : 1000;

        changed_at = draw == 2 ? now : changed_at;
        bool is_overdue = now - judged_at >= 1500;
        bool expected = changed_at == now || lag <= 0 || is_overdue;
        assert_int_equal(poll_gate(now, lag, now - changed_at).deferred, !expected);
        judged_at = expected ? now : judged_at;
        deferred += !expected;
        overdue += is_overdue;
    }
    assert_true(deferred > 100 && overdue > 10);
}

TEST(the_shipped_policy_judges_a_report_that_is_new_overdue_or_level)
{
    start(CUTOVER(KEYS "approval = \"manual\";"));
    expect_judged_on_report();
}

TEST(a_policy_of_1_0_is_asked_at_the_same_times)
{
    install_scripted(true);
    start(PUPPET CUTOVER(""));
    expect_judged_on_report();
}

TEST(a_swapped_policy_changes_when_lag_is_judged)
{
    install_scripted(false);
    start(CUTOVER(KEYS));
    assert_false(poll_gate(0, 1000, 0).deferred);
    assert_true(poll_gate(10, 1000, 10).deferred);

    reload(PUPPET CUTOVER(""));
    says_due = true;
    assert_false(poll_gate(20, 1000, 20).deferred);
    says_due = false;
    assert_true(poll_gate(30, 1000, 0).deferred);
    assert_true(poll_gate(9000, 0, 8970).deferred);
    assert_int_equal(judged_calls, 1);

    reload(CUTOVER(KEYS));
    expect_verdict(poll_gate(9010, 0, 8980), "commit ready");
}

TEST(no_policy_defers_a_call_that_lacks_a_reading)
{
    const struct tidegate_position known = AT(5);
    const struct tidegate_position unknown = AT(-1);
    const struct tidegate_position unnamed = {TIDEGATE_UNNAMED};
    const struct tidegate_replica old = {"old", TIDEGATE_OUTGOING, 0, &known};
    const struct tidegate_replica target = {"new", TIDEGATE_TARGET, 0, &known};
    const struct tidegate_replica gaps[][2] = {
        {old, {"new", TIDEGATE_TARGET, 0, &unknown}},
        {old, {"new", TIDEGATE_TARGET, 0, &unnamed}},
        {old, {"new", TIDEGATE_OTHER}},
        {old, {"another", TIDEGATE_TARGET, 0, &known}},
        {{"old", TIDEGATE_OUTGOING, 0, &unknown}, target},
        {{"old", TIDEGATE_OTHER}, target},
    };
    struct tidegate_cutover cutover = polled(10);
    struct tidegate_verdict verdict;

    install_scripted(false);
    start(PUPPET CUTOVER(""));
    cutover.replica_count = 2;
    cutover.collection_count = 1;
    for (size_t index = 0; index < COUNT_OF(gaps); index++) {
        poll_gate(0, 0, 10);
        assert_true(poll_gate(0, 0, 10).deferred);
        cutover.replicas = gaps[index];
        assert_false(ask_cutover(0, cutover).deferred);
    }
    poll_gate(0, 0, 10);
    for (int change = 0; change < 3; change++) {
        cutover = polled(10);
        cutover.unread = change == 0;
        cutover.probe = change == 1;
        cutover.report_interval = change == 2 ? 0 : 1000;
        assert_int_equal(try_lagging(0, 0, cutover, &verdict), TIDEGATE_OK);
        assert_false(verdict.deferred);
    }
}

TEST(no_policy_finds_a_target_ready_that_has_not_reported)
{
    struct tidegate_verdict verdict;

    install_scripted(false);
    start(PUPPET CUTOVER(""));
    finds_ready = true;
    expect_verdict(poll_gate(0, 0, 0), "hold settling");
    assert_int_equal(try_lagging(2000, NO_LAG, polled(2000), &verdict), TIDEGATE_POLICY_FAILED);
    says_due = true;
    expect_verdict(poll_gate(2010, 0, 0), "hold settling");
    expect_verdict(poll_gate(4009, 0, 0), "hold settling");
    expect_verdict(poll_gate(4010, 0, 0), "commit ready");
}

TEST(negative_times_are_refused)
{
    struct tidegate_verdict verdict;

    start(CUTOVER(""));
    assert_int_equal(try_lagging(0, 0, polled(-1), &verdict), TIDEGATE_BAD_REQUEST);
    assert_int_equal(try_lagging(0, 0, (struct tidegate_cutover){.report_interval = -1}, &verdict),
                     TIDEGATE_BAD_REQUEST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_target_that_keeps_up_settles_although_it_seems_to_lag_between_reports),
        RUN_TEST(the_shipped_policy_judges_a_report_that_is_new_overdue_or_level),
        RUN_TEST(a_policy_of_1_0_is_asked_at_the_same_times),
        RUN_TEST(a_swapped_policy_changes_when_lag_is_judged),
        RUN_TEST(no_policy_defers_a_call_that_lacks_a_reading),
        RUN_TEST(no_policy_finds_a_target_ready_that_has_not_reported),
        RUN_TEST(negative_times_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
