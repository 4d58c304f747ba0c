/* The reassignment rule: from a partition and an event to the next partition. */
#include "hooks.h"
#include "refusal.h"

#include <inttypes.h>
#include <string.h>

enum {
    WAIT_FOR,
    ALLOW_UNCLEAN,
};

enum {
    WAIT_FOR_ALL,
    WAIT_FOR_ADDED,
};

static const char *const wait_choices[] = {"all", "added", NULL};

static const struct tidegate_setting settings[] = {
    [WAIT_FOR] =
        TIDEGATE_SETTING("wait_for", TIDEGATE_CHOICE, .preset = "all", .choices = wait_choices,
                         .help = "Who must be in sync before a move completes: the whole "
                                 "target, or the added replicas and min_isr of it."),
    [ALLOW_UNCLEAN] = TIDEGATE_SETTING("allow_unclean", TIDEGATE_BOOLEAN, .preset = "false",
                                       .help = "Lets a cancel that would empty the ISR go on, "
                                               "which can lose records."),
    {0},
};

static int prepare_reassign(struct tidegate_prepare *prepare)
{
    prepare->config = prepare->settings;
    return TIDEGATE_OK;
}

static int64_t setting(const struct tidegate_reassign_call *call, size_t key)
{
    const struct tidegate_value *keys = call->config;

    return keys->items[key]->integer;
}

static struct tidegate_members without(const struct tidegate_members *members,
                                       const struct tidegate_members *dropped)
{
    struct tidegate_members rest = {0};

    for (size_t index = 0; index < members->count; index++)
        if (!tidegate_members_have(dropped, members->ids[index]))
            rest.ids[rest.count++] = members->ids[index];
    return rest;
}

static int64_t first_among(const struct tidegate_members *members,
                           const struct tidegate_members *wanted)
{
    for (size_t index = 0; index < members->count; index++)
        if (tidegate_members_have(wanted, members->ids[index]))
            return members->ids[index];
    return TIDEGATE_NONE;
}

static int start(const struct tidegate_members *target, struct tidegate_partition *partition,
                 struct tidegate_error *refusal)
{
    if (!target->count)
        return refuse_with(refusal, TIDEGATE_BAD_REQUEST, "the target is empty");
    if (tidegate_partition_is_staged(partition)) {
        struct tidegate_members staged = without(&partition->replicas, &partition->removing);
        if (staged.count == target->count &&
            !memcmp(staged.ids, target->ids, staged.count * sizeof *staged.ids))
            return TIDEGATE_OK;
        return refuse_with(refusal, TIDEGATE_CONFLICT,
                           "a move to another target is staged; cancel it first");
    }
    if (partition->storage == TIDEGATE_DISKLESS) {
        partition->replicas = partition->isr = *target;
        return TIDEGATE_OK;
    }

    partition->adding = without(target, &partition->replicas);
    partition->removing = without(&partition->replicas, target);
    if (target->count + partition->removing.count > TIDEGATE_MEMBERS_MAX)
        return refuse_with(refusal, TIDEGATE_TOO_LARGE,
                           "old and new replicas together are more than %d", TIDEGATE_MEMBERS_MAX);
    partition->replicas = *target;
    for (size_t index = 0; index < partition->removing.count; index++)
        partition->replicas.ids[partition->replicas.count++] = partition->removing.ids[index];
    return TIDEGATE_OK;
}

static int progress(const struct tidegate_reassignment *event, struct tidegate_partition *partition,
                    struct tidegate_error *refusal)
{
    bool switched = partition->storage == TIDEGATE_SWITCHED;
    int64_t needed_offset = switched ? partition->seal : partition->high_watermark;

    if (!tidegate_members_have(&partition->replicas, event->replica))
        return refuse_with(refusal, TIDEGATE_BAD_REQUEST, "%" PRId64 " is not a replica",
                           event->replica);
    /* Object storage has every record of a diskless partition, so there is nothing to copy. */
    if (partition->storage == TIDEGATE_DISKLESS)
        needed_offset = 0;
    if (needed_offset < 0)
        return refuse_with(refusal, TIDEGATE_BAD_REQUEST,
                           "the partition's %s is missing or negative",
                           switched ? "seal" : "high_watermark");
    if (event->offset >= needed_offset && !tidegate_members_have(&partition->isr, event->replica))
        partition->isr.ids[partition->isr.count++] = event->replica;
    return TIDEGATE_OK;
}

static int set_isr(const struct tidegate_members *isr, struct tidegate_partition *partition,
                   struct tidegate_error *refusal)
{
    struct tidegate_members non_replicas = without(isr, &partition->replicas);

    if (non_replicas.count)
        return refuse_with(refusal, TIDEGATE_BAD_REQUEST,
                           "isr names %" PRId64 ", which is not a replica", non_replicas.ids[0]);
    partition->isr = *isr;
    return TIDEGATE_OK;
}

static int cancel(bool allow_unclean, struct tidegate_partition *partition,
                  struct tidegate_error *refusal)
{
    if (!tidegate_partition_is_staged(partition))
        return refuse_with(refusal, TIDEGATE_CONFLICT, "no move is staged");
    partition->replicas = without(&partition->replicas, &partition->adding);
    partition->isr = without(&partition->isr, &partition->adding);
    partition->adding.count = partition->removing.count = 0;
    if (partition->isr.count)
        return TIDEGATE_OK;
    if (!partition->replicas.count)
        return refuse_with(refusal, TIDEGATE_CONFLICT, "cancelling would leave no replica");
    if (!allow_unclean)
        return refuse_with(refusal, TIDEGATE_CONFLICT,
                           "cancelling would leave no replica in sync, and allow_unclean is false");

    int64_t eligible = first_among(&partition->replicas, &partition->elr);
    partition->isr.ids[partition->isr.count++] =
        eligible == TIDEGATE_NONE ? partition->replicas.ids[0] : eligible;
    return TIDEGATE_OK;
}

static void complete_if_due(int64_t wait_for, struct tidegate_partition *partition)
{
    struct tidegate_members target = without(&partition->replicas, &partition->removing);
    size_t in_sync = tidegate_members_shared(&target, &partition->isr);
    bool enough_will_do = wait_for == WAIT_FOR_ADDED &&
                          partition->adding.count >= partition->removing.count &&
                          tidegate_members_within(&partition->adding, &partition->isr);

    if (in_sync < target.count && !(enough_will_do && (int64_t)in_sync >= partition->min_isr))
        return;
    partition->replicas = target;
    partition->isr = without(&partition->isr, &partition->removing);
    partition->adding.count = partition->removing.count = 0;
}

static void choose_eligible(const struct tidegate_reassign_call *call,
                            struct tidegate_partition *next)
{
    const struct tidegate_reassignment *event = call->reassignment;

    next->elr.count = 0;
    if ((int64_t)next->isr.count >= next->min_isr)
        return;
    for (size_t index = 0; index < next->replicas.count; index++) {
        int64_t id = next->replicas.ids[index];
        bool had_every_record = tidegate_members_have(&call->partition->elr, id) ||
                                tidegate_members_have(&call->partition->isr, id);
        bool is_unclean =
            event->event == TIDEGATE_REASSIGN_ISR && tidegate_members_have(&event->unclean, id);

        if (had_every_record && !is_unclean && !tidegate_members_have(&next->isr, id))
            next->elr.ids[next->elr.count++] = id;
    }
}

static int apply(const struct tidegate_reassign_call *call, struct tidegate_partition *next,
                 struct tidegate_error *refusal)
{
    const struct tidegate_reassignment *event = call->reassignment;

    switch (event->event) {
    case TIDEGATE_REASSIGN_START:
        return start(&event->target, next, refusal);
    case TIDEGATE_REASSIGN_PROGRESS:
        return progress(event, next, refusal);
    case TIDEGATE_REASSIGN_ISR:
        return set_isr(&event->isr, next, refusal);
    case TIDEGATE_REASSIGN_CANCEL:
        return cancel(setting(call, ALLOW_UNCLEAN), next, refusal);
    default:
        return refuse_with(refusal, TIDEGATE_BAD_REQUEST, "this policy does not know the event");
    }
}

static int decide_reassign(const struct tidegate_reassign_call *call,
                           struct tidegate_partition *next, struct tidegate_error *refusal)
{
    int result = apply(call, next, refusal);

    if (result)
        return result;
    complete_if_due(setting(call, WAIT_FOR), next);
    choose_eligible(call, next);
    if (!tidegate_members_have(&next->isr, next->leader))
        next->leader = first_among(&next->replicas, &next->isr);
    /* The leader would never see a follower catch up once it had left the classic fetcher. */
    if (next->storage == TIDEGATE_SWITCHED)
        next->hand_off = next->isr;
    return TIDEGATE_OK;
}

static const struct tidegate_reassign_calls calls = {
    .size = sizeof calls,
    .prepare = prepare_reassign,
    .decide = decide_reassign,
};

const struct tidegate_hook reassign_hook = {
    .size = sizeof reassign_hook,
    .id = TIDEGATE_REASSIGN_HOOK,
    .calls = &calls,
    .settings = settings,
};
