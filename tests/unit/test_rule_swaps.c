/* A swap changes the rule for a monitor's clients and maintenance's test for overload. The
 * library's guards stay, and a policy without those calls gets the shipped rules. */
#include "support/runs.h"
#include "support/test.h"

#include <dlfcn.h>

#define HALF "min_limit = 50; max_limit = 100; limit = 50; busy = 50; stop_at = 90; "
#define OWN_MONITOR(keys) PUPPET MONITOR(HALF keys)
#define GATE MAINTENANCE("monitor = \"m\";")
#define GATES_MONITOR MONITOR(CLASSIC "busy = 50; stop_at = 90; smoothing = \"0s\";")

static struct tidegate_check last_check;
static struct tidegate_monitor_facts last_facts;
static int check_result;

/* Each client gets three yeses, and all of them together get five. */
static int allow_a_few(const struct tidegate_check *check, struct tidegate_check_decision *decision)
{
    int *own = check->memory;
    int *all = check->shared_memory;

    last_check = *check;
    last_facts = *check->monitor;
    decision->may_work = ++*own <= 3 && ++*all <= 5;
    return check_result;
}

static int allow_all(const struct tidegate_check *check, struct tidegate_check_decision *decision)
{
    last_check = *check;
    decision->may_work = true;
    return TIDEGATE_OK;
}

static void install_check(int (*check)(const struct tidegate_check *,
                                       struct tidegate_check_decision *),
                          const char *layout)
{
    check_result = TIDEGATE_OK;
    puppet.calls.check = check;
    puppet.calls.client_layout = layout;
    install_puppet();
}

/* What lies past the size of 1.0's calls is not the policy's to give. */
static void install_monitor_of_1_0(void)
{
    puppet.policy.abi_minor = 0;
    puppet.calls.size = offsetof(struct tidegate_monitor_calls, reads_raw);
    install_check(allow_all, "unread");
}

static void expect_answers(const char *client, int64_t now, const char *wanted)
{
    for (; *wanted; wanted++)
        assert_int_equal(check_client("m", client, now),
                         *wanted == 'y' ? TIDEGATE_MAY_WORK : TIDEGATE_SHARE_USED);
}

TEST(a_swap_changes_the_rule_for_clients_and_a_swap_back_restores_it)
{
    start(CLASSIC_MONITOR(HALF));
    tick("m", 0, 10);
    expect_answers("a", 0, "yyyyyy");
    expect_answers("a", 1000, "n");
    install_check(allow_a_few, "few/1");
    reload(OWN_MONITOR(""));
    expect_answers("a", 1000, "yyyn");
    expect_answers("b", 1000, "yyn");
    reload(CLASSIC_MONITOR(HALF));
    /* No swap forgives the total's debt. */
    expect_answers("a", 1000, "n");
    expect_answers("a", 2000, "yyyyyy");
    expect_answers("a", 3000, "n");
}

TEST(clients_are_remembered_while_the_layout_stays)
{
    install_check(allow_a_few, "few/1");
    start(OWN_MONITOR(""));
    tick("m", 0, 10);
    expect_answers("a", 0, "yyy");
    puppet.policy.name = "another";
    install_check(allow_a_few, "few/1");
    reload(NULL);
    expect_answers("a", 0, "n");
    install_check(allow_a_few, "few/2");
    reload(NULL);
    expect_answers("a", 0, "yyyn");
    install_check(allow_a_few, NULL);
    expect_refusal(NULL, "lacks a required call");
}

TEST(a_debt_outlives_swaps_among_shipped_and_1_0_policies)
{
    start(CLASSIC_MONITOR(HALF));
    tick("m", 0, 10);
    expect_answers("a", 0, "y");
    install_monitor_of_1_0();
    reload(OWN_MONITOR(""));
    expect_answers("a", 1000, "n");
    reload(MONITOR(HALF));
    expect_answers("a", 1999, "n");
    expect_answers("a", 2001, "y");
}

TEST(no_policy_lets_a_client_past_a_pause_a_stop_or_a_missing_signal)
{
    install_check(allow_all, "all");
    start(OWN_MONITOR("stale_after = \"1s\";"));
    assert_int_equal(check_client("m", "a", 0), TIDEGATE_HELD_WITHOUT_SIGNAL);
    tick("m", 0, 10);
    expect_answers("a", 999, "y");
    assert_false(last_check.is_held);
    assert_int_equal(check_client("m", "a", 1000), TIDEGATE_HELD_WITHOUT_SIGNAL);
    tick("m", 1000, 90);
    assert_int_equal(check_client("m", "a", 1000), TIDEGATE_HELD_BY_STOP);
    tick("m", 1000, NO_SIGNAL);
    assert_int_equal(check_client("m", "a", 1000), TIDEGATE_HELD_BY_STOP);
    tick("m", 1000, 10);
    set_limit(1000, 0, 500, NULL);
    assert_int_equal(check_client("m", "a", 1499), TIDEGATE_HELD_BY_PAUSE);
    assert_true(last_check.is_held);
    expect_answers("a", 1500, "y");
}

TEST(a_policy_that_fails_refuses_but_only_while_the_monitor_enforces)
{
    install_check(allow_a_few, "few/1");
    start(OWN_MONITOR(""));
    tick("m", 0, 10);
    check_result = TIDEGATE_CONFLICT;
    assert_int_equal(check_client("m", "a", 0), -TIDEGATE_POLICY_FAILED);
    expect_text(host.error.message, "the policy puppet failed");
    expect_metric("monitor_policy_failures_total{monitor='m'}", 1);
    reload(OWN_MONITOR("observe = true;"));
    expect_answers("a", 0, "y");
    check_result = TIDEGATE_OK;
    expect_answers("a", 0, "yyyy");
}

TEST(a_policy_is_told_of_the_monitor_the_client_and_its_work)
{
    const struct tidegate_client client = {sizeof client, "b", {true, 7}};
    struct tidegate_permit permit = {.size = sizeof permit};

    install_check(allow_a_few, "few/1");
    start(OWN_MONITOR(""));
    tick("m", 0, 10);
    expect_answers("a", 0, "y");
    struct tidegate_monitor *monitor = tidegate_monitor_open(host.library, "m");
    assert_int_equal(tidegate_monitor_check(monitor, 250, &client, &permit, NULL), TIDEGATE_OK);
    tidegate_monitor_close(monitor);
    assert_true(permit.smoothed.known && permit.smoothed.value == 10 && permit.busy.value == 50);
    assert_true(last_check.is_new && last_check.done.known && last_check.done.value == 7);
    assert_int_equal(last_check.client_count, 2);
    assert_int_equal(last_facts.limit, 50);
    assert_int_equal(last_facts.max_limit, 100);
    assert_string_equal(last_facts.signals[0].name, "signal");
    assert_int_equal(last_facts.signals[0].age, 250);
    (void)check_client("m", "b", 60000);
    assert_false(last_check.is_new);
    assert_int_equal(last_check.client_count, 1);
}

TEST(a_bad_question_is_refused)
{
    start(MONITOR(""));
    assert_int_equal(check_client("absent", "a", 0), -TIDEGATE_NOT_FOUND);
    assert_int_equal(check_client("m", NULL, 0), -TIDEGATE_BAD_REQUEST);
    assert_int_equal(check_client("m", repeated("a", TIDEGATE_ID_MAX + 1), 0), -TIDEGATE_TOO_LARGE);
    assert_int_equal(check_client("m", repeated("a", TIDEGATE_ID_MAX), 0),
                     TIDEGATE_HELD_WITHOUT_SIGNAL);
}

static const struct tidegate_maintenance_calls *shipped_calls;

/* Installs the shipped maintenance hook, with the members that are set in `changes`. */
static void install_gate(struct tidegate_maintenance_calls changes)
{
    static struct tidegate_maintenance_calls calls[8];
    static struct tidegate_hook hooks[COUNT_OF(calls)];
    static size_t count;
    const struct tidegate_policy *shipped =
        dlsym(dlopen(CLASSIC_POLICY, RTLD_NOW), "tidegate_policy");

    assert_true(count < COUNT_OF(calls));
    for (const struct tidegate_hook *const *each = shipped->hooks; *each; each++)
        if (!strcmp((*each)->id, TIDEGATE_MAINTENANCE_HOOK))
            hooks[count] = **each;
    shipped_calls = hooks[count].calls;
    calls[count] = *shipped_calls;
    calls[count].judge_load = changes.judge_load;
    if (changes.step)
        calls[count].step = changes.step;
    if (!puppet.policy.abi_minor)
        calls[count].size = offsetof(struct tidegate_maintenance_calls, judge_load);
    hooks[count].calls = &calls[count];
    puppet.hooks[1] = &hooks[count++];
    install_puppet();
    runs.now = 0;
}

static const char *want_idleness(const struct tidegate_run_start *run_start)
{
    return run_start->monitor->signals[0].raw.value > 5 ? "is not idle" : NULL;
}

static const char *never_object(const struct tidegate_run_start *run_start)
{
    (void)run_start;
    return NULL;
}

static int step_heedlessly(const struct tidegate_step *step, struct tidegate_progress *progress,
                           struct tidegate_error *refusal)
{
    struct tidegate_step heedless = *step;

    heedless.pressure = NULL;
    return shipped_calls->step(&heedless, progress, refusal);
}

static void expect_objection(const char *id, const char *words)
{
    expect_run(begin(id), "busy");
    expect_text(host.error.message, text("it cannot start yet: the monitor m %s", words));
    expect_run(lookup(id), "accepted [.]");
}

TEST(a_swap_changes_what_maintenance_takes_for_overload)
{
    install_gate((struct tidegate_maintenance_calls){.judge_load = want_idleness});
    start(PUPPET GATE GATES_MONITOR);
    reach("a", ACCEPTED);
    tick("m", 0, 10);
    expect_objection("a", "is not idle");
    reload(GATE GATES_MONITOR);
    tick("m", 0, 60);
    expect_objection("a", "sees overload");
    install_gate((struct tidegate_maintenance_calls){.judge_load = never_object});
    reload(PUPPET GATE GATES_MONITOR);
    expect_run(begin("a"), "running t0 [.]");
}

TEST(a_policy_with_no_test_of_its_own_gets_the_shipped_one)
{
    for (uint16_t minor = 0; minor <= 1; minor++) {
        const char *id = text("%d", minor);

        puppet.policy.abi_minor = minor;
        install_gate(
            (struct tidegate_maintenance_calls){.judge_load = minor ? NULL : never_object});
        start(PUPPET GATE GATES_MONITOR);
        reach(id, ACCEPTED);
        tick("m", 0, 50);
        expect_objection(id, "sees overload");
        tick("m", 0, 49);
        expect_run(begin(id), "running t0 [.]");
        cancel(id);
    }
}

TEST(only_a_1_0_policy_can_start_a_run_against_a_pause_or_a_stop)
{
    const struct tidegate_maintenance_calls heedless = {.step = step_heedlessly,
                                                        .judge_load = never_object};

    install_gate(heedless);
    start(PUPPET GATE GATES_MONITOR);
    reach("a", ACCEPTED);
    expect_objection("a", "has not yet read");
    tick("m", 0, 90);
    expect_objection("a", "sees overload");
    tick("m", 0, 0);
    set_limit(0, 0, UNTIL_RESUMED, NULL);
    expect_objection("a", "is paused");
    expect_run(cancel("a"), "cancelled [.]");
    puppet.policy.abi_minor = 0;
    install_gate(heedless);
    reload(NULL);
    reach("b", WORKING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_swap_changes_the_rule_for_clients_and_a_swap_back_restores_it),
        RUN_TEST(clients_are_remembered_while_the_layout_stays),
        RUN_TEST(a_debt_outlives_swaps_among_shipped_and_1_0_policies),
        RUN_TEST(no_policy_lets_a_client_past_a_pause_a_stop_or_a_missing_signal),
        RUN_TEST(a_policy_that_fails_refuses_but_only_while_the_monitor_enforces),
        RUN_TEST(a_policy_is_told_of_the_monitor_the_client_and_its_work),
        RUN_TEST(a_bad_question_is_refused),
        RUN_TEST(a_swap_changes_what_maintenance_takes_for_overload),
        RUN_TEST(a_policy_with_no_test_of_its_own_gets_the_shipped_one),
        RUN_TEST(only_a_1_0_policy_can_start_a_run_against_a_pause_or_a_stop),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
