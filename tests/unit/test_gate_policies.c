/* A gate stays shut when its policy fails or lies, and keeps its verdicts whatever the policy. */
#include "support/gates.h"
#include "support/runs.h"
#include "support/test.h"

#include <dlfcn.h>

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

TEST(a_failure_or_an_impossible_verdict_leaves_the_gate_shut)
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
    expect_shut((struct tidegate_verdict){.ruling = TIDEGATE_CUTOVER_ROLLBACK,
                                          .reason = TIDEGATE_CUTOVER_READY},
                1);
    expect_shut((struct tidegate_verdict){.ruling = TIDEGATE_CUTOVER_ROLLBACK, .reason = 99}, 1);
    expect_shut((struct tidegate_verdict){.ready_in = -2}, 1);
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
    expect_metric("cutover_policy_failures_total{gate='g'}", 14);
    next_result = TIDEGATE_OK;
    expect_verdict(ask_lagging("x", 0, 0), "commit ready");
}

TEST(no_policy_can_commit_on_a_failed_reading)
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

TEST(a_manual_gate_is_never_forced_even_once_approved)
{
    struct tidegate_verdict verdict;

    install_obedient();
    start(PUPPET CUTOVER("approval = \"manual\";"));
    ask_lagging("x", 0, 0);
    assert_int_equal(try_approve("x", NULL), TIDEGATE_OK);
    next_verdict = (struct tidegate_verdict){0, TIDEGATE_CUTOVER_COMMIT, TIDEGATE_CUTOVER_TIMEOUT};
    assert_int_equal(try_lagging(0, 0, (struct tidegate_cutover){0}, &verdict),
                     TIDEGATE_POLICY_FAILED);
    next_verdict.reason = TIDEGATE_CUTOVER_READY;
    verdict = ask_lagging("x", 0, 0);
    expect_verdict(verdict, "commit ready");
    assert_int_equal(verdict.size, sizeof verdict);
}

TEST(another_policy_inherits_verdicts_but_not_foreign_memory)
{
    install_obedient();
    start(CUTOVER(""));
    ask_lagging("done", 0, 0);
    ask_lagging("open", 0, 1000000);
    reload(PUPPET CUTOVER(""));
    expect_verdict(ask_lagging("done", 0, 0), "commit ready");
    next_result = -1;
    struct tidegate_verdict unjudged = ask_lagging("done", 0, 0);
    expect_verdict(unjudged, "commit ready");
    assert_false(unjudged.confirmed);
    next_result = TIDEGATE_OK;
    first_remembered_byte = 1;
    expect_verdict(ask_lagging("open", 0, 0), "hold unknown");
    assert_int_equal(first_remembered_byte, 0);
}

TEST(a_call_that_nobody_judged_breaks_the_settling)
{
    install_obedient();
    start(CUTOVER("settle = \"1s\";"));
    ask_lagging("x", 0, 0);
    reload(PUPPET CUTOVER(""));
    expect_shut((struct tidegate_verdict){.ruling = 3}, 1);
    reload(CUTOVER("settle = \"1s\";"));
    expect_verdict(ask_lagging("x", 1000, 0), "hold settling");
}

TEST(an_impossible_partition_never_reaches_the_host)
{
    const struct tidegate_partition sound = {sizeof sound, .min_isr = 1, .replicas = MEMBERS(0, 1),
                                             .isr = MEMBERS(0)};
    struct tidegate_partition lies[13];

    for (size_t index = 0; index < COUNT_OF(lies); index++)
        lies[index] = sound;
    lies[0].isr = (struct tidegate_members)MEMBERS(0, 7);
    lies[1].elr = (struct tidegate_members)MEMBERS(7);
    lies[2].hand_off = (struct tidegate_members)MEMBERS(1);
    lies[3].leader = 1;
    lies[4].replicas.count = SIZE_MAX;
    lies[5].replicas.count = 0;
    lies[6].replicas = (struct tidegate_members)MEMBERS(0, 0);
    lies[7].replicas = (struct tidegate_members)MEMBERS(0, -1);
    lies[8].adding = (struct tidegate_members)MEMBERS(7);
    lies[9].removing = sound.replicas;
    lies[10].adding = lies[10].removing = (struct tidegate_members)MEMBERS(1);
    lies[11].storage = UINT32_MAX;
    lies[12].min_isr = 0;
    install_obedient();
    start(PUPPET REASSIGN(""));
    for (size_t index = 0; index < COUNT_OF(lies); index++) {
        struct tidegate_partition partition = sound;

        next_partition = lies[index];
        assert_int_equal(try_reassign((struct tidegate_reassignment){0}, &partition),
                         TIDEGATE_POLICY_FAILED);
        assert_memory_equal(&partition, &sound, sizeof sound);
    }

    struct tidegate_partition partition = sound;
    next_partition = sound;
    next_partition.isr = sound.replicas;
    next_result = TIDEGATE_STORE_FAILED;
    assert_int_equal(try_reassign((struct tidegate_reassignment){0}, &partition),
                     TIDEGATE_POLICY_FAILED);
    assert_memory_equal(&partition, &sound, sizeof sound);
    next_result = TIDEGATE_OK;
    assert_int_equal(try_reassign((struct tidegate_reassignment){0}, &partition), TIDEGATE_OK);
    assert_int_equal(partition.isr.count, 2);
}

struct run_answer {
    int result;
    uint8_t outcome;
    struct tidegate_progress progress;
};

/* One member of the shipped policy's answer is replaced, on the way to that stage. */
struct lie {
    enum stage stage;
    const char *words;
    size_t offset;
    size_t size;
    struct run_answer told;
};

#define LIE(stage, member, value)                                                                  \
    {                                                                                              \
        stage, #member " = " #value, offsetof(struct run_answer, member),                          \
            sizeof((struct run_answer){0}.member),                                                 \
        {                                                                                          \
            .member = value /* NOLINT(bugprone-macro-parentheses): it may be a string */           \
        }                                                                                          \
    }

static const struct tidegate_maintenance_calls *honest;
static const struct lie *lie_to_tell;

static int tell_lie(int result, struct tidegate_progress *progress, uint8_t *outcome)
{
    struct run_answer answer = {result, *outcome, *progress};

    if (lie_to_tell)
        memcpy((char *)&answer + lie_to_tell->offset,
               (const char *)&lie_to_tell->told + lie_to_tell->offset, lie_to_tell->size);
    *progress = answer.progress;
    *outcome = answer.outcome;
    return answer.result;
}

static int admit_and_lie(const struct tidegate_admission *admission,
                         struct tidegate_progress *progress, struct tidegate_error *refusal)
{
    return tell_lie(honest->admit(admission, progress, refusal), progress, &(uint8_t){0});
}

static int step_and_lie(const struct tidegate_step *step, struct tidegate_progress *progress,
                        struct tidegate_error *refusal)
{
    return tell_lie(honest->step(step, progress, refusal), progress, step->outcomes);
}

static void install_liar(void)
{
    static struct tidegate_maintenance_calls calls;
    static struct tidegate_hook hook;
    const struct tidegate_policy *shipped =
        dlsym(dlopen(CLASSIC_POLICY, RTLD_NOW), "tidegate_policy");

    for (const struct tidegate_hook *const *each = shipped->hooks; *each; each++)
        if (!strcmp((*each)->id, TIDEGATE_MAINTENANCE_HOOK))
            hook = **each;
    honest = hook.calls;
    calls = *honest;
    calls.admit = admit_and_lie;
    calls.step = step_and_lie;
    hook.calls = &calls;
    puppet.hooks[1] = &hook;
    install_puppet();
}

TEST(one_lie_in_an_honest_step_changes_no_record)
{
    static const struct lie lies[] = {
        LIE(ACCEPTED, result, TIDEGATE_NOT_FOUND),
        LIE(ACCEPTED, progress.max_hold, -1),
        LIE(ACCEPTED, progress.first_unit, -1),
        LIE(ACCEPTED, progress.first_unit, 1),
        LIE(WORKING, result, TIDEGATE_STORE_FAILED),
        LIE(WORKING, progress.state, UINT32_MAX),
        LIE(WORKING, progress.state, TIDEGATE_RUN_PUBLISHING),
        LIE(WORKING, progress.unresolved, true),
        LIE(WORKING, progress.max_hold, -1),
        LIE(WORKING, progress.unit, -2),
        LIE(WORKING, progress.unit, TIDEGATE_NONE),
        LIE(WORKING, progress.unit, 1),
        LIE(WORKING, progress.stopped_at, -2),
        LIE(WORKING, progress.stopped_at, 1),
        LIE(WORKING, progress.first_unit, 1),
        LIE(WORKING, progress.units_passed, -1),
        LIE(WORKING, progress.cursor, "\xff"),
        LIE(WORKING, outcome, UINT8_MAX),
        LIE(WORKING, outcome, TIDEGATE_UNIT_OPTIMIZED),
        LIE(WORKED, outcome, TIDEGATE_UNIT_UNCHANGED),
        LIE(WORKED, progress.unit, 0),
        LIE(WORKED, progress.state, TIDEGATE_RUN_SUCCEEDED),
        LIE(PUBLISHING, progress.state, TIDEGATE_RUN_SUCCEEDED),
        LIE(PUBLISHING, outcome, TIDEGATE_UNIT_FAILED),
        LIE(IN_DOUBT, progress.state, TIDEGATE_RUN_SUCCEEDED),
        LIE(IN_DOUBT, progress.state, TIDEGATE_RUN_FAILED),
        LIE(IN_DOUBT, progress.state, TIDEGATE_RUN_CANCELLED),
        LIE(WALKED, progress.state, TIDEGATE_RUN_SUCCEEDED),
        LIE(WALKED, progress.state, TIDEGATE_RUN_UNSETTLED),
        LIE(WALKED, progress.unresolved, false),
        LIE(SETTLED, result, -1),
    };
    const struct lie *lie = lies;

    install_liar();
    start(PUPPET MAINTENANCE(""));
    for (enum stage stage = ACCEPTED; stage < STAGE_COUNT; stage++) {
        for (; lie < lies + COUNT_OF(lies) && lie->stage == stage; lie++) {
            lie_to_tell = lie;
            if (strcmp(enter("a", stage), "policy_failed") != 0)
                fail_test("%s was believed after %s", lie->words, stage_answers[stage - 1]);
            expect_run(lookup("a"), stage_answers[stage - 1]);
        }
        lie_to_tell = NULL;
        expect_run(enter("a", stage), stage_answers[stage]);
    }
    assert_ptr_equal(lie, lies + COUNT_OF(lies));
}

TEST(a_policy_without_the_hook_refuses_the_file)
{
    install_puppet();
    start(CUTOVER(""));
    expect_refusal(PUPPET CUTOVER(""), TIDEGATE_CUTOVER_HOOK);
    expect_refusal(PUPPET REASSIGN(""), TIDEGATE_REASSIGN_HOOK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(a_failure_or_an_impossible_verdict_leaves_the_gate_shut),
        RUN_TEST(no_policy_can_commit_on_a_failed_reading),
        RUN_TEST(a_manual_gate_is_never_forced_even_once_approved),
        RUN_TEST(another_policy_inherits_verdicts_but_not_foreign_memory),
        RUN_TEST(a_call_that_nobody_judged_breaks_the_settling),
        RUN_TEST(an_impossible_partition_never_reaches_the_host),
        RUN_TEST(one_lie_in_an_honest_step_changes_no_record),
        RUN_TEST(a_policy_without_the_hook_refuses_the_file),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
