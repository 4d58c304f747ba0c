/* The routing rule: the first rule that holds, or else the default. */
#include "hooks.h"
#include "router/table.h"

static int route(const struct tidegate_route_call *call, struct tidegate_choice *choice)
{
    const struct routing_table *table = call->config;
    const struct rule *rule = table_find(table, call);

    *choice = rule->choice;
    if (rule->split) {
        const struct split *split = &table->splits[rule->split - 1];
        choice->backend = split_choose(split, call->values[split->attribute]);
    }
    return TIDEGATE_OK;
}

static const struct tidegate_router_calls calls = {
    .size = sizeof calls,
    .prepare = table_compile,
    .route = route,
};

const struct tidegate_hook router_hook = {
    .size = sizeof router_hook,
    .id = TIDEGATE_ROUTER_HOOK,
    .calls = &calls,
    .settings = router_settings,
};
