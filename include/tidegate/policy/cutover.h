/* The cut-over hook: when it is safe to retire the outgoing replicas.
 *
 * The policy judges the readings. The library makes verdicts final and durable, keeps approvals
 * and timers, and holds the gate shut if the policy fails or its answer is impossible, such as a
 * commit with too few targets or without a required approval. */
#ifndef TIDEGATE_POLICY_CUTOVER_H
#define TIDEGATE_POLICY_CUTOVER_H

#include <tidegate/cutover.h>
#include <tidegate/settings.h>

#define TIDEGATE_CUTOVER_HOOK "tidegate.cutover/1"

#define TIDEGATE_TARGET_MEMORY_BYTES 1664

/* What a policy remembers about one target of one cut-over. It starts as zeros, holds no pointer,
 * and lasts while every call names that target. */
union tidegate_target_memory {
    char bytes[TIDEGATE_TARGET_MEMORY_BYTES];
    int64_t integer_alignment;
    double number_alignment;
};

/* Owned by the library. It and all that it points to are valid only during the call. */
struct tidegate_cutover_call {
    uint32_t size;
    const void *config; /* from `prepare` */
    /* Checked: ids are distinct, roles are known, ages are not negative, `need` is at least 1.
     * One that is `unread` has no collections, and its targets cannot be ready. */
    const struct tidegate_cutover *cutover;
    /* In milliseconds. `age` is negative before `started`. */
    int64_t age;       /* now less `started` */
    int64_t elapsed;   /* since this id's previous judged call; 0 for the first */
    int64_t ready_for; /* since the first of an unbroken run of ready calls just before this */
    bool manual;       /* approval = "manual": never force, and commit only if `approved` */
    bool approved;
    /* Writable; one per target, in the order of `replicas`. Kept only if the call succeeds and is
     * no probe. */
    union tidegate_target_memory *targets;
    /* Writable, and shared by the gate's cut-overs. Leave them alone in a probe. */
    void *scratch;
    double *metrics;
    /* Since 1.1. Writable; for each of `targets`, the frontier at which the policy found that it
     * had diverged, or 0. Each change is stored, and lasts through swaps, restarts and calls that
     * leave the target out. */
    int64_t *diverged_at;
};

struct tidegate_cutover_calls {
    uint32_t size;
    /* Required. Target memory outlives a swap to any policy that has the same tag. */
    const char *target_layout;
    /* Optional. As a monitor's; `unit` is an enum tidegate_unit. [reload-thread] */
    int (*prepare)(struct tidegate_prepare *prepare, uint32_t unit);
    /* `verdict` arrives as a hold for an unknown reading. Any result but TIDEGATE_OK leaves the
     * gate shut.
     * To confirm an earlier commit, the library asks with a probe whose `age` is negative, or past
     * every deadline if that commit was forced. [instance-lock] */
    int (*decide)(const struct tidegate_cutover_call *call, struct tidegate_verdict *verdict);
    /* Since 1.1, and optional: NULL means tidegate_cutover_is_due_on_report. Says whether `decide`
     * is to judge a call that has a `report_interval`, and writes nothing. A deferred call changes
     * nothing: it breaks no run of ready calls, and meets no deadline. So a call is judged without
     * asking if it is the id's first or a probe, names other targets than the last, or lacks any
     * replica's position. [instance-lock] */
    bool (*is_due)(const struct tidegate_cutover_call *call);
};

/* Between its reports, a target that keeps up seems to fall behind by all that was written since
 * the last one. So judge its lag only when a report has just come, when one is half an interval
 * overdue, or when every replica is level and a report could change nothing. */
static inline bool tidegate_cutover_is_due_on_report(const struct tidegate_cutover_call *call)
{
    const struct tidegate_cutover *cutover = call->cutover;
    const struct tidegate_position *first = NULL;

    if (!cutover->unchanged_for ||
        call->elapsed - cutover->report_interval >= cutover->report_interval / 2)
        return true;
    for (size_t index = 0; index < cutover->replica_count; index++) {
        const struct tidegate_position *positions = cutover->replicas[index].positions;

        if (cutover->replicas[index].role == TIDEGATE_OTHER)
            continue;
        first = first ? first : positions;
        for (size_t at = 0; at < cutover->collection_count; at++)
            if (positions[at].mark != first[at].mark ||
                (first[at].mark == TIDEGATE_AT && positions[at].frontier != first[at].frontier))
                return false;
    }
    return true;
}

#endif
