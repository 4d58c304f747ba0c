/* How a router takes part in a reload. */
#include "router/router.h"

struct tidegate_router *tidegate_router_open(struct tidegate *library, const char *name)
{
    return (struct tidegate_router *)instance_open(library, SECTION_ROUTERS, name);
}

void tidegate_router_close(struct tidegate_router *router)
{
    instance_close(instance_of(router));
}

bool router_start_instance(struct instance *instance)
{
    assert_locked(&instance->library->lock);
    struct router_state *state = router_state(instance);
    struct id_table *tables = &instance->library->shared->backend_tables;

    state->heap = instance->library->options.shared_memory;
    heap_lock(state->heap);
    state->table = state->heap ? id_find(tables, instance->name) : calloc(1, sizeof *state->table);
    if (state->heap && !state->table)
        state->table = id_create_in(state->heap, tables, sizeof *state->table, instance->name);
    if (state->table)
        state->table->users++;
    heap_unlock(state->heap);
    return state->table != NULL;
}

void router_end_instance(struct instance *instance)
{
    struct router_state *state = router_state(instance);

    id_table_free(&state->queue);
    heap_lock(state->heap);
    if (state->queue_shard)
        state->queue_shard->owner = 0;
    /* A shared backend table outlasts every process, unless no file has ever had its router. */
    if (state->table && --state->table->users == 0 && !(state->heap && state->table->slots_used)) {
        if (state->heap)
            id_remove_in(state->heap, &instance->library->shared->backend_tables, state->table);
        backend_table_free(state->heap, state->table);
    }
    heap_unlock(state->heap);
}

static bool calls_are_whole(const void *hook_calls)
{
    const struct tidegate_router_calls *calls = hook_calls;

    return sized_is_whole(calls) && calls->prepare && calls->route;
}

/* A process that is catching up must not undo what a newer file did to the backend table. */
static void adopt(struct binding *binding, const struct binding *previous)
{
    assert_locked(&binding->instance->lock);
    const struct router_rules *rules = router_rules(binding);
    struct router_state *state = router_state(binding->instance);

    (void)previous;
    heap_lock(state->heap);
    if (shared_state_is_current(binding->instance->library))
        EACH_ID (struct backend, backend, &state->table->backends)
            backend->is_defined = destination_find(rules, backend->name) != TIDEGATE_NONE;
    queue_fail_unserved(state, rules);
    heap_unlock(state->heap);
}

static void drop(const struct binding *binding)
{
    assert_locked(&binding->instance->lock);
    struct router_state *state = router_state(binding->instance);

    heap_lock(state->heap);
    queue_fail_unserved(state, NULL);
    if (shared_state_is_current(binding->instance->library))
        backend_table_clear(state->heap, state->table);
    heap_unlock(state->heap);
    state->clock = (struct instance_clock){.elapsed = state->clock.elapsed};
}

static void release(const struct binding *binding)
{
    const struct router_rules *rules = router_rules(binding);

    for (size_t index = 0; rules && index < rules->milestone_count; index++)
        milestone_unwatch(rules->milestones[index]);
    for (size_t index = 0; rules && index < rules->destination_count; index++)
        if (rules->destinations[index].backend)
            backend_unclaim(rules->destinations[index].backend);
}

const struct kind router_kind = {
    .section = SECTION_ROUTERS,
    .hook_id = TIDEGATE_ROUTER_HOOK,
    .settings = router_library_settings,
    .metrics = router_metrics,
    .calls_are_whole = calls_are_whole,
    .prepare = router_prepare,
    .adopt = adopt,
    .drop = drop,
    .release = release,
    .publish = router_publish,
};
