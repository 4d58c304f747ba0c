/* Showing a router's attributes, and its backends one by one or as metrics. */
#include "metrics/snapshot.h"
#include "router/router.h"
#include "util/arena.h"
#include "util/error.h"

enum {
    STATE,
    SENT,
    QUEUED,
    REJECTED,
    QUEUE_DEPTH,
    PINS,
    PINS_EXPIRED,
    DEQUEUED,
    AFTER_STATE,
};

const struct tidegate_metric router_metrics[] = {
    [STATE] = TIDEGATE_METRIC(
        "tidegate_router_backend_state", TIDEGATE_GAUGE,
        "Always 1, by `backend` and `state`, which may also be disabled or removed."),
    [SENT] = TIDEGATE_METRIC(
        "tidegate_router_sent_total", TIDEGATE_COUNTER,
        "Requests that were sent straight away, so not the released, by `backend`."),
    [QUEUED] = TIDEGATE_METRIC("tidegate_router_queued_total", TIDEGATE_COUNTER,
                               "Requests that were told to wait, by `backend`."),
    [REJECTED] = TIDEGATE_METRIC("tidegate_router_rejected_total", TIDEGATE_COUNTER,
                                 "Rejections, by `backend` (empty if none was chosen) and `reason` "
                                 "(rule, for any rule's text)."),
    [QUEUE_DEPTH] = TIDEGATE_METRIC("tidegate_router_queue_depth", TIDEGATE_GAUGE,
                                    "Waiting ids, by `backend`."),
    [PINS] = TIDEGATE_METRIC("tidegate_router_pins", TIDEGATE_GAUGE,
                             "Pins that are held, by `backend`."),
    [PINS_EXPIRED] = TIDEGATE_METRIC("tidegate_router_pins_expired_total", TIDEGATE_COUNTER,
                                     "Pins that ended because they were idle."),
    [DEQUEUED] =
        TIDEGATE_METRIC("tidegate_router_dequeued_total", TIDEGATE_COUNTER,
                        "Ids that left the queue, by `outcome`: released, failed or expired."),
    [AFTER_STATE] = TIDEGATE_METRIC(
        "tidegate_router_after_state", TIDEGATE_GAUGE,
        "Always 1 for each cut-over that a rule names, by `gate`, `id` and `state`: waiting, "
        "committed, or unknown while another host's store cannot be read."),
    {0},
};

static bool is_shown(const struct backend *backend)
{
    return backend->is_defined || backend->pins;
}

static struct tidegate_backend_status status_of(const struct binding *binding,
                                                const struct backend *backend)
{
    const struct router_rules *rules = router_rules(binding);
    int32_t index = destination_find(rules, backend->name);
    struct tidegate_backend_status status = {
        .size = sizeof status,
        /* A file that names a removed backend resets its state, even if it is then refused. */
        .state = index == TIDEGATE_NONE ? TIDEGATE_BACKEND_CLOSED : atomic_load(&backend->state),
        .enabled = index != TIDEGATE_NONE && rules->destinations[index].enabled,
        .removed = index == TIDEGATE_NONE,
        .queue_depth = backend_table_queue_depth(router_state(binding->instance)->table, backend),
        .pins = backend->pins,
        .sent = backend_table_sent(router_state(binding->instance)->table, backend),
        .queued = atomic_load(&backend->queued),
        .initial =
            index == TIDEGATE_NONE ? TIDEGATE_BACKEND_CLOSED : rules->destinations[index].initial,
    };

    for (size_t rejection = 0; rejection < REJECTION_COUNT; rejection++)
        status.rejected += atomic_load(&backend->rejected[rejection]);
    stpcpy(status.name, backend->name);
    return status;
}

static void publish_rejections(struct sample_writer *writer, const char *backend,
                               uint32_t rejection, uint64_t count)
{
    const struct tidegate_label labels[] = {{"backend", backend},
                                            {"reason", tidegate_rejection_name(rejection)}};

    sample_add_labelled(writer, &router_metrics[REJECTED], (double)count, labels, 2);
}

static void publish_backend(const struct binding *binding, const struct backend *backend,
                            struct sample_writer *writer)
{
    struct tidegate_backend_status status = status_of(binding, backend);
    const char *absence = status.removed ? "removed" : "disabled";
    const struct tidegate_label labels[] = {
        {"backend", status.name},
        {"state", status.enabled ? tidegate_backend_state_name(status.state) : absence},
    };

    sample_add_labelled(writer, &router_metrics[STATE], 1, labels, 2);
    sample_add_labelled(writer, &router_metrics[SENT], (double)status.sent, labels, 1);
    sample_add_labelled(writer, &router_metrics[QUEUED], (double)status.queued, labels, 1);
    for (uint32_t rejection = TIDEGATE_REJECTED_DISABLED; rejection < REJECTION_COUNT; rejection++)
        publish_rejections(writer, status.name, rejection,
                           atomic_load(&backend->rejected[rejection]));
    sample_add_labelled(writer, &router_metrics[QUEUE_DEPTH], (double)status.queue_depth, labels,
                        1);
    sample_add_labelled(writer, &router_metrics[PINS], (double)status.pins, labels, 1);
}

static void publish_milestones(const struct binding *binding, struct sample_writer *writer)
{
    const struct router_rules *rules = router_rules(binding);
    struct tidegate *library = binding->instance->library;
    const char *unreached = shared_state_lock(library)->peeks.fault.code ? "unknown" : "waiting";

    shared_state_unlock(library);
    for (size_t index = 0; index < rules->milestone_count; index++) {
        const struct milestone *milestone = rules->milestones[index];
        const struct tidegate_label labels[] = {
            {"gate", milestone->gate},
            {"id", id_of(milestone)},
            {"state", atomic_load(milestone->reached) ? "committed" : unreached},
        };

        sample_add_labelled(writer, &router_metrics[AFTER_STATE], 1, labels, 3);
    }
}

void router_publish(const struct binding *binding, struct sample_writer *writer)
{
    assert_locked(&binding->instance->lock);
    const struct router_state *state = router_state(binding->instance);

    heap_lock(state->heap);
    EACH_ID (struct backend, backend, &state->table->backends)
        if (is_shown(backend))
            publish_backend(binding, backend, writer);
    for (uint32_t rejection = TIDEGATE_REJECTED_NO_ROUTE;
         rejection <= TIDEGATE_REJECTED_POLICY_FAILED; rejection++) {
        uint64_t count = state->table->rejected[rejection];

        for (const struct counter_shard *shard = state->table->newest_shard; shard;
             shard = shard->older)
            count += atomic_load(&shard->counts[rejection]);
        publish_rejections(writer, "", rejection, count);
    }
    sample_add(writer, &router_metrics[PINS_EXPIRED], (double)state->table->expired_pins);
    for (uint32_t release = 0; release < RELEASE_COUNT; release++) {
        const struct tidegate_label label = {"outcome", tidegate_release_name(release)};
        sample_add_labelled(writer, &router_metrics[DEQUEUED],
                            (double)state->table->releases[release], &label, 1);
    }
    heap_unlock(state->heap);
    publish_milestones(binding, writer);
}

int tidegate_router_each_backend(struct tidegate_router *router,
                                 void (*visit)(void *context,
                                               const struct tidegate_backend_status *),
                                 void *context, struct tidegate_error *error)
{
    struct instance *instance = instance_of(router);
    const struct backend_table *table = router_state(instance)->table;
    const struct binding *binding = router_lock(instance);
    struct tidegate_backend_status *copies =
        binding ? calloc(table->slots_used, sizeof *copies) : NULL;
    size_t count = 0;

    EACH_ID (struct backend, backend, &table->backends)
        if (copies && is_shown(backend))
            copies[count++] = status_of(binding, backend);
    router_unlock(instance);
    if (!copies)
        return binding ? error_no_memory(error) : instance_not_found(instance, error);
    for (size_t index = 0; index < count; index++)
        visit(context, &copies[index]);
    free(copies);
    return TIDEGATE_OK;
}

int tidegate_router_each_attribute(struct tidegate_router *router,
                                   void (*visit)(void *context, const char *name), void *context,
                                   struct tidegate_error *error)
{
    struct instance *instance = instance_of(router);
    const struct binding *binding = router_lock(instance);
    const struct router_rules *rules = binding ? router_rules(binding) : NULL;
    size_t count = rules ? rules->attribute_count : 0;
    const char *copies[TIDEGATE_ATTRIBUTES_MAX];
    struct arena arena = {0};
    bool had_memory = true;

    for (size_t index = 0; had_memory && index < count; index++) {
        copies[index] = arena_copy(&arena, rules->attributes[index]);
        had_memory = copies[index] != NULL;
    }
    router_unlock(instance);
    for (size_t index = 0; had_memory && index < count; index++)
        visit(context, copies[index]);
    arena_free(&arena);
    if (!binding)
        return instance_not_found(instance, error);
    return had_memory ? TIDEGATE_OK : error_no_memory(error);
}
