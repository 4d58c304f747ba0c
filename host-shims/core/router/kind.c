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

void router_end_instance(struct instance *instance)
{
    id_table_free(&router_state(instance)->queue);
    board_free(&router_state(instance)->board);
}

static bool calls_are_whole(const void *table)
{
    const struct tidegate_router_calls *calls = table;

    return calls->size >= sizeof *calls && calls->prepare && calls->route;
}

static void mark_defined(const struct router_rules *rules, bool is_defined)
{
    for (size_t index = 0; index < rules->destination_count; index++)
        rules->destinations[index].backend->is_defined = is_defined;
}

static void adopt(struct binding *binding, const struct binding *previous)
{
    if (previous)
        mark_defined(previous->rules, false);
    mark_defined(binding->rules, true);
    queue_disown(router_state(binding->instance), binding->rules);
}

static void drop(const struct binding *binding)
{
    struct router_state *state = router_state(binding->instance);

    queue_disown(state, NULL);
    board_clear(&state->board);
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
    .calls_are_whole = calls_are_whole,
    .prepare = router_prepare,
    .adopt = adopt,
    .drop = drop,
    .release = release,
    .publish = router_publish,
};
