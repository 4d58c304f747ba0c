/* Requests that wait for a backend, and the calls that let them go. */
#include "core/retirement.h"
#include "router/router.h"
#include "util/error.h"
#include "util/names.h"

const char *tidegate_release_name(uint32_t release)
{
    static const char *const names[RELEASE_COUNT] = {"released", "failed", "expired"};

    return NAME_IN(names, release);
}

bool queue_add(struct router_state *state, const char *id, struct backend *backend)
{
    if (!state->queue_shard)
        state->queue_shard = backend_table_take_shard(state->heap, state->table);
    struct waiter *waiter =
        state->queue_shard ? id_create(&state->queue, sizeof *waiter, id) : NULL;

    if (!waiter)
        return false;
    waiter->backend = backend;
    waiter->since = state->clock.elapsed;
    stpcpy(waiter->backend_name, backend->name);
    state->queue_shard->queue_depths[backend->slot]++;
    atomic_store(&state->has_waiters, true);
    return true;
}

static void detach(struct router_state *state, struct waiter *waiter)
{
    if (waiter->backend)
        state->queue_shard->queue_depths[waiter->backend->slot]--;
    waiter->backend = NULL;
}

void queue_fail_unserved(struct router_state *state, const struct router_rules *rules)
{
    EACH_ID (struct waiter, waiter, &state->queue) {
        int32_t index = rules ? destination_find(rules, waiter->backend_name) : TIDEGATE_NONE;

        if (index == TIDEGATE_NONE || !rules->destinations[index].enabled) {
            detach(state, waiter);
            state->queue_is_stale = true;
        }
    }
}

/* Sets the waiter's `release` if it is. */
static bool is_due(const struct router_state *state, const struct router_rules *rules,
                   struct waiter *waiter)
{
    uint32_t backend =
        waiter->backend ? atomic_load(&waiter->backend->state) : TIDEGATE_BACKEND_CLOSED;

    if (rules && state->clock.elapsed - waiter->since >= rules->queue_timeout)
        waiter->release = TIDEGATE_RELEASE_EXPIRED;
    else if (backend == TIDEGATE_BACKEND_READY)
        waiter->release = TIDEGATE_RELEASED;
    else if (backend >= TIDEGATE_BACKEND_FAILED)
        waiter->release = TIDEGATE_RELEASE_FAILED;
    else
        return false;
    return true;
}

static struct waiter *take_due(struct router_state *state, const struct router_rules *rules)
{
    struct waiter *first = NULL;
    struct waiter **end = &first;

    state->queue_is_stale |= state->state_changes != state->table->state_changes;
    state->state_changes = state->table->state_changes;
    EACH_ID (struct waiter, waiter, &state->queue) {
        if (is_due(state, rules, waiter)) {
            detach(state, waiter);
            id_remove(&state->queue, waiter);
            state->table->releases[waiter->release]++;
            *end = waiter;
            end = &waiter->next_out;
        } else if (!state->queue_is_stale) {
            break;
        }
    }
    state->queue_is_stale = false;
    atomic_store(&state->has_waiters, id_count(&state->queue) > 0);
    return first;
}

static int set_state(const struct binding *binding, const char *name, uint32_t to, bool *changed,
                     struct tidegate_error *error)
{
    assert_locked(&binding->instance->lock);
    const struct router_rules *rules = router_rules(binding);
    int32_t index = destination_find(rules, name);

    if (index == TIDEGATE_NONE)
        return error_set(error, TIDEGATE_NOT_FOUND, "the router %s has no backend \"%.200s\"",
                         binding->instance->name, name);
    struct backend *backend = rules->destinations[index].backend;
    if (to != TIDEGATE_BACKEND_CLOSED && atomic_load(&backend->is_stored))
        return STORED_AS_CLOSED;
    *changed = atomic_exchange(&backend->state, to) != to;
    router_state(binding->instance)->table->state_changes += *changed;
    return TIDEGATE_OK;
}

int queue_sweep(struct instance *instance, int64_t now, const char *backend, uint32_t to,
                tidegate_release_visitor *visit, void *context, struct tidegate_error *error)
{
    struct router_state *state = router_state(instance);
    const struct binding *binding = router_lock(instance);
    struct waiter *due = NULL;
    bool changed = false;

    int result =
        binding && backend ? set_state(binding, backend, to, &changed, error) : TIDEGATE_OK;
    if (!result) {
        clock_advance(&state->clock, instance->library, now);
        if (binding)
            (void)pins_expire(state, router_rules(binding), PINS_BATCH);
        due = visit ? take_due(state, binding ? router_rules(binding) : NULL) : NULL;
    }
    router_unlock(instance);

    if (changed)
        library_log(instance->library, TIDEGATE_LOG_INFO, "router %s: the backend %s is %s",
                    instance->name, backend, tidegate_backend_state_name(to));
    while (due) {
        struct waiter *next = due->next_out;
        visit(context, id_of(due), due->backend_name, due->release);
        free(due);
        due = next;
    }
    retired_collect(instance->library);
    return binding ? result : instance_not_found(instance, error);
}

int tidegate_router_sweep(struct tidegate_router *router, int64_t now,
                          tidegate_release_visitor *visit, void *context,
                          struct tidegate_error *error)
{
    return queue_sweep(instance_of(router), now, NULL, 0, visit, context, error);
}

bool tidegate_router_withdraw(struct tidegate_router *router, const char *id)
{
    struct instance *instance = instance_of(router);
    struct router_state *state = router_state(instance);

    router_lock(instance);
    struct waiter *waiter = id ? id_find(&state->queue, id) : NULL;
    bool was_queued = waiter != NULL;
    if (was_queued) {
        detach(state, waiter);
        id_remove(&state->queue, waiter);
        atomic_store(&state->has_waiters, id_count(&state->queue) > 0);
    }
    router_unlock(instance);
    free(waiter);
    return was_queued;
}
