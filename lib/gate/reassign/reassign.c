/* The library's half of a reassign gate: what goes into the policy, and what may come out. */
#include "core/preparation.h"
#include "gate/gate.h"
#include "metrics/snapshot.h"
#include "util/error.h"
#include "util/names.h"

#include <inttypes.h>
#include <tidegate/host/reassign.h>

#define refuse(error, ...) error_set((error), TIDEGATE_BAD_REQUEST, __VA_ARGS__)

enum {
    EVENT_COUNT = TIDEGATE_REASSIGN_CANCEL + 1
};

enum outcome {
    STAGED,
    SETTLED,
    REFUSED,
    OUTCOME_COUNT,
};

struct reassign_state {
    uint64_t events[EVENT_COUNT][OUTCOME_COUNT];
};

const char *tidegate_storage_name(uint32_t storage)
{
    static const char *const names[] = {"classic", "diskless", "switched"};

    return NAME_IN(names, storage);
}

const char *tidegate_reassign_event_name(uint32_t event)
{
    static const char *const names[EVENT_COUNT] = {"start", "progress", "isr", "cancel"};

    return NAME_IN(names, event);
}

/* `among` may be NULL. */
static int check_members(const struct tidegate_members *members, const char *what,
                         const struct tidegate_members *among, struct tidegate_error *error)
{
    if (members->count > TIDEGATE_MEMBERS_MAX)
        return error_set(error, TIDEGATE_TOO_LARGE, "%s has more than %d members", what,
                         TIDEGATE_MEMBERS_MAX);
    for (size_t index = 0; index < members->count; index++) {
        int64_t id = members->ids[index];

        if (id < 0)
            return refuse(error, "%s names %" PRId64 ", which is negative", what, id);
        for (size_t earlier = 0; earlier < index; earlier++)
            if (members->ids[earlier] == id)
                return refuse(error, "%s names %" PRId64 " twice", what, id);
        if (among && !tidegate_members_have(among, id))
            return refuse(error, "%s names %" PRId64 ", which is not a replica", what, id);
    }
    return TIDEGATE_OK;
}

/* A host may hand in an `elr` that has strayed outside the replicas; it never gets one back. */
static int check_partition(const struct tidegate_partition *partition, bool is_answer,
                           struct tidegate_error *error)
{
    const struct tidegate_members *replicas = &partition->replicas;

    if (!tidegate_storage_name(partition->storage))
        return refuse(error, "the partition's storage is unknown");
    if (partition->min_isr < 1)
        return refuse(error, "min_isr must be at least 1");
    int result = check_members(replicas, "replicas", NULL, error);
    result = result ? result : check_members(&partition->isr, "isr", replicas, error);
    result = result ? result : check_members(&partition->adding, "adding", replicas, error);
    result = result ? result : check_members(&partition->removing, "removing", replicas, error);
    result =
        result ? result : check_members(&partition->elr, "elr", is_answer ? replicas : NULL, error);
    if (result)
        return result;
    if (partition->removing.count == replicas->count)
        return refuse(error, "the partition has no replica that stays");
    if (tidegate_members_shared(&partition->adding, &partition->removing))
        return refuse(error, "a replica is in both adding and removing");
    return TIDEGATE_OK;
}

static int check_event(const struct tidegate_reassignment *event, struct tidegate_error *error)
{
    if (event->event == TIDEGATE_REASSIGN_START)
        return check_members(&event->target, "target", NULL, error);
    if (event->event == TIDEGATE_REASSIGN_ISR) {
        int result = check_members(&event->isr, "isr", NULL, error);
        return result ? result : check_members(&event->unclean, "unclean", NULL, error);
    }
    return event->event < EVENT_COUNT ? TIDEGATE_OK : refuse(error, "the event is unknown");
}

static bool is_possible(const struct tidegate_partition *next)
{
    return !check_partition(next, true, NULL) &&
           !check_members(&next->hand_off, "hand_off", &next->isr, NULL) &&
           (next->leader == TIDEGATE_NONE || tidegate_members_have(&next->isr, next->leader));
}

static int ask_policy(const struct binding *binding, const struct tidegate_reassignment *event,
                      struct tidegate_partition *partition, struct tidegate_error *error)
{
    const struct tidegate_reassign_calls *calls = binding->hook->calls;
    struct tidegate_partition partition_room;
    struct tidegate_reassignment event_room;
    const struct tidegate_reassign_call call = {
        .size = sizeof call,
        .config = binding->config,
        .partition = sized_widen(partition, &partition_room),
        .reassignment = sized_widen(event, &event_room),
        .scratch = binding_scratch(binding),
        .metrics = binding->metrics,
    };
    struct tidegate_partition next = *call.partition;
    struct tidegate_error refusal;

    *refusal.message = '\0';
    next.size = sizeof next;
    next.hand_off.count = 0;
    int result = calls->decide(&call, &next, &refusal);
    if (result)
        return gate_policy_refused(binding, result, &refusal, error);
    if (!is_possible(&next))
        return gate_policy_failed(binding, "gave an impossible partition", error);
    sized_give(partition, &next);
    return TIDEGATE_OK;
}

int tidegate_reassign(struct tidegate_gate *gate, const struct tidegate_reassignment *event,
                      struct tidegate_partition *partition, struct tidegate_error *error)
{
    const struct binding *binding = NULL;

    if (!sized_is_understood(event))
        return library_refuse_size("tidegate_reassignment", error);
    if (!sized_is_understood(partition))
        return library_refuse_size("tidegate_partition", error);
    int result = check_partition(partition, false, error);
    result = result ? result : check_event(event, error);
    result = result ? result : gate_lock(gate, GATE_REASSIGN, &binding, error);
    if (result)
        return result;

    struct reassign_state *state = binding_state(binding);
    result = ask_policy(binding, event, partition, error);
    enum outcome outcome = tidegate_partition_is_staged(partition) ? STAGED : SETTLED;
    state->events[event->event][result ? REFUSED : outcome]++;
    instance_unlock(binding->instance);
    return result;
}

static bool calls_are_whole(const void *table)
{
    const struct tidegate_reassign_calls *calls = table;

    return sized_is_whole(calls) && calls->decide;
}

static int prepare_gate(struct preparation *preparation, struct binding *binding)
{
    const struct tidegate_reassign_calls *calls = binding->hook->calls;
    struct tidegate_prepare *prepare = preparation_begin_policy(preparation, binding);

    return preparation_end_policy(preparation, binding,
                                  calls->prepare ? calls->prepare(prepare) : TIDEGATE_OK);
}

static const struct tidegate_metric metrics[] = {
    TIDEGATE_METRIC("tidegate_reassign_events_total", TIDEGATE_COUNTER,
                    "Events, by `event` and `status`: staged, settled or refused."),
    {0},
};

static void publish(const struct binding *binding, struct sample_writer *writer)
{
    static const char *const outcomes[OUTCOME_COUNT] = {"staged", "settled", "refused"};
    const struct reassign_state *state = binding_state(binding);

    for (uint32_t event = 0; event < EVENT_COUNT; event++) {
        for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
            const struct tidegate_label labels[] = {{"event", tidegate_reassign_event_name(event)},
                                                    {"status", outcomes[outcome]}};
            sample_add_labelled(writer, metrics, (double)state->events[event][outcome], labels, 2);
        }
    }
}

static const struct tidegate_setting settings[] = {GATE_KIND_SETTING, {0}};

const struct kind reassign_kind = {
    .section = SECTION_GATES,
    .name = "reassign",
    .hook_id = TIDEGATE_REASSIGN_HOOK,
    .settings = settings,
    .metrics = metrics,
    .state_size = sizeof(struct reassign_state),
    .calls_are_whole = calls_are_whole,
    .prepare = prepare_gate,
    .publish = publish,
};
