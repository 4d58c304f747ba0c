/* How a router takes part in a reload. */
#include "router/router.h"

struct tidegate_router *tidegate_router_open(struct tidegate *library, const char *name)
{
    return (struct tidegate_router *)instance_open(library, SECTION_ROUTERS, name);
}

void tidegate_router_close(struct tidegate_router *router)
{
    instance_close((struct instance *)router);
}

bool router_start_instance(struct instance *instance)
{
    struct router_state *state = router_state(instance);
    struct id_table *shared = &instance->library->commons->boards;

    state->heap = instance->library->options.shared_memory;
    heap_lock(state->heap);
    state->board = state->heap ? id_find(shared, instance->name) : calloc(1, sizeof *state->board);
    if (state->heap && !state->board)
        state->board = id_create_in(state->heap, shared, sizeof *state->board, instance->name);
    if (state->board)
        state->board->users++;
    heap_unlock(state->heap);
    return state->board != NULL;
}

void router_end_instance(struct instance *instance)
{
    struct router_state *state = router_state(instance);

    id_table_free(&state->queue);
    heap_lock(state->heap);
    if (state->queue_tally)
        state->queue_tally->owner = 0;
    /* A shared board outlasts every process, unless no file has ever had its router. */
    if (state->board && --state->board->users == 0 && !(state->heap && state->board->slots_used)) {
        if (state->heap)
            id_remove_in(state->heap, &instance->library->commons->boards, state->board);
        board_free(state->heap, state->board);
    }
    heap_unlock(state->heap);
}

static bool calls_are_whole(const void *table)
{
    const struct tidegate_router_calls *calls = table;

    return sized_is_whole(calls) && calls->prepare && calls->route;
}

/* A process that is catching up must not undo what a newer file did to the board. */
static void adopt(struct binding *binding, const struct binding *previous)
{
    const struct router_rules *rules = binding->rules;
    struct router_state *state = router_state(binding->instance);

    (void)previous;
    heap_lock(state->heap);
    if (commons_is_current(binding->instance->library))
        EACH_ID (struct backend, backend, &state->board->backends)
            backend->is_defined = destination_find(rules, backend->name) != TIDEGATE_NONE;
    queue_disown(state, rules);
    heap_unlock(state->heap);
}

static void drop(const struct binding *binding)
{
    struct router_state *state = router_state(binding->instance);

    heap_lock(state->heap);
    queue_disown(state, NULL);
    if (commons_is_current(binding->instance->library))
        board_clear(state->heap, state->board);
    heap_unlock(state->heap);
    state->clock = (struct instance_clock){.elapsed = state->clock.elapsed};
}

static void release(const struct binding *binding)
{
    const struct router_rules *rules = binding->rules;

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
