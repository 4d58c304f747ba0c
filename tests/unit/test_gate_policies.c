/* A gate stays shut when its policy fails or lies, and keeps its verdicts whatever the policy. */
#include "support/gates.h"
#include "support/story.h"

static int next_result;
static struct tidegate_verdict next_verdict;
static struct tidegate_partition next_partition;
static char first_remembered_byte;

static int cut_over_as_told(const struct tidegate_cutover_call *call,
                            struct tidegate_verdict *verdict)
{
    first_remembered_byte = call->targets->bytes[0];
    *verdict = next_verdict;
    return next_result;
}

static int reassign_as_told(const struct tidegate_reassign_call *call,
                            struct tidegate_partition *next, struct tidegate_error *refusal)
{
    (void)call, (void)refusal;
    *next = next_partition;
    return next_result;
}

static void install_obedient(void)
{
    static const struct tidegate_cutover_calls cutover_calls = {sizeof cutover_calls, "puppet/1",
                                                                .decide = cut_over_as_told};
    static const struct tidegate_reassign_calls reassign_calls = {sizeof reassign_calls,
                                                                  .decide = reassign_as_told};
    static const struct tidegate_hook cutover = {sizeof cutover, TIDEGATE_CUTOVER_HOOK,
                                                 &cutover_calls};
    static const struct tidegate_hook reassign = {sizeof reassign, TIDEGATE_REASSIGN_HOOK,
                                                  &reassign_calls};

    puppet.hooks[1] = &cutover;
    puppet.hooks[2] = &reassign;
    install_puppet();
    next_result = TIDEGATE_OK;
    next_verdict = (struct tidegate_verdict){0};
}

static void expect_shut(struct tidegate_verdict told, int64_t need)
{
    struct tidegate_verdict verdict;

    next_verdict = told;
    assert_int_equal(try_lagging(0, 0, (struct tidegate_cutover){.need = need}, &verdict),
                     TIDEGATE_POLICY_FAILED);
    expect_verdict(verdict, "hold unknown");
    assert_string_equal(audit_lines(), "");
}

STORY(a_failure_or_an_impossible_verdict_leaves_the_gate_shut)
{
    const struct tidegate_verdict commit = {0, TIDEGATE_CUTOVER_COMMIT, TIDEGATE_CUTOVER_READY};

    install_obedient();
    start(PUPPET CUTOVER(""));
    expect_shut((struct tidegate_verdict){.ruling = 3}, 1);
    expect_shut((struct tidegate_verdict){.reason = UINT32_MAX}, 1);
    expect_shut((struct tidegate_verdict){.ruling = TIDEGATE_CUTOVER_COMMIT,
                                          .reason = TIDEGATE_CUTOVER_LAGGING},
                1);
    expect_shut((struct tidegate_verdict){.ruling = TIDEGATE_CUTOVER_ROLLBACK,
                                          .reason = TIDEGATE_CUTOVER_ABORTED},
                1);
    expect_shut((struct tidegate_verdict){.replica = 2}, 1);
    expect_shut((struct tidegate_verdict){.collection = -2}, 1);
    expect_shut((struct tidegate_verdict){.lag = -2}, 1);
    expect_shut((struct tidegate_verdict){.trend = __builtin_nan("")}, 1);
    expect_shut(commit, 2);
    reload(PUPPET CUTOVER("approval = \"manual\";"));
    expect_shut(commit, 1);
    reload(PUPPET CUTOVER(""));
    next_result = -1;
    expect_shut(commit, 1);
    expect_metric("cutover_policy_failures_total{gate='g'}", 11);
    next_result = TIDEGATE_OK;
    expect_verdict(ask_lagging("x", 0, 0), "commit ready");
}

STORY(no_policy_can_commit_on_a_failed_reading)
{
    const struct tidegate_cutover unread = {.unread = true};
    struct tidegate_verdict verdict;

    install_obedient();
    start(PUPPET CUTOVER(""));
    next_verdict = (struct tidegate_verdict){.ruling = TIDEGATE_CUTOVER_COMMIT,
                                             .reason = TIDEGATE_CUTOVER_READY,
                                             .collection = TIDEGATE_NONE};
    assert_int_equal(try_lagging(0, 0, unread, &verdict), TIDEGATE_POLICY_FAILED);
    next_verdict.reason = TIDEGATE_CUTOVER_TIMEOUT;
    assert_int_equal(try_lagging(0, 0, unread, &verdict), TIDEGATE_OK);
    expect_verdict(verdict, "rollback timeout");
}

STORY(another_policy_inherits_verdicts_but_not_foreign_memory)
{
    install_obedient();
    start(CUTOVER(""));
    ask_lagging("done", 0, 0);
    ask_lagging("open", 0, 1000000);
    reload(PUPPET CUTOVER(""));
    expect_verdict(ask_lagging("done", 0, 0), "commit ready");
    first_remembered_byte = 1;
    expect_verdict(ask_lagging("open", 0, 0), "hold unknown");
    assert_int_equal(first_remembered_byte, 0);
}

STORY(a_call_that_nobody_judged_breaks_the_settling)
{
    install_obedient();
    start(CUTOVER("settle = \"1s\";"));
    ask_lagging("x", 0, 0);
    reload(PUPPET CUTOVER(""));
    expect_shut((struct tidegate_verdict){.ruling = 3}, 1);
    reload(CUTOVER("settle = \"1s\";"));
    expect_verdict(ask_lagging("x", 1000, 0), "hold settling");
}

STORY(an_impossible_partition_never_reaches_the_host)
{
    const struct tidegate_partition sound = {sizeof sound, .min_isr = 1, .replicas = MEMBERS(0, 1),
                                             .isr = MEMBERS(0)};
    struct tidegate_partition lies[] = {sound, sound, sound, sound, sound, sound};

    lies[0].isr = (struct tidegate_members)MEMBERS(0, 7);
    lies[1].elr = (struct tidegate_members)MEMBERS(7);
    lies[2].hand_off = (struct tidegate_members)MEMBERS(1);
    lies[3].leader = 1;
    lies[4].replicas.count = SIZE_MAX;
    lies[5].replicas.count = 0;
    install_obedient();
    start(PUPPET REASSIGN(""));
    for (size_t index = 0; index < COUNT_OF(lies); index++) {
        struct tidegate_partition partition = sound;

        next_partition = lies[index];
        assert_int_equal(try_reassign((struct tidegate_reassignment){0}, &partition),
                         TIDEGATE_POLICY_FAILED);
        assert_memory_equal(&partition, &sound, sizeof sound);
    }
}

STORY(a_policy_without_the_hook_refuses_the_file)
{
    install_puppet();
    start(CUTOVER(""));
    expect_refusal(PUPPET CUTOVER(""), TIDEGATE_CUTOVER_HOOK);
    expect_refusal(PUPPET REASSIGN(""), TIDEGATE_REASSIGN_HOOK);
}

int main(void)
{
    const struct CMUnitTest stories[] = {
        TELL(a_failure_or_an_impossible_verdict_leaves_the_gate_shut),
        TELL(no_policy_can_commit_on_a_failed_reading),
        TELL(another_policy_inherits_verdicts_but_not_foreign_memory),
        TELL(a_call_that_nobody_judged_breaks_the_settling),
        TELL(an_impossible_partition_never_reaches_the_host),
        TELL(a_policy_without_the_hook_refuses_the_file),
    };

    return cmocka_run_group_tests(stories, NULL, NULL);
}
