/* A router that picks the first backend in its `order` that is ready, or else the first of all. */
#include <tidegate/policy.h>

struct order {
    size_t count;
    int32_t backends[];
};

static const struct tidegate_setting backend_row[] = {TIDEGATE_SETTING(NULL, TIDEGATE_TEXT)};

static const struct tidegate_setting settings[] = {
    TIDEGATE_SETTING("order", TIDEGATE_LIST, .required = true, .members = backend_row,
                     .help = "Backends, the most wanted first."),
    {0},
};

static int prepare(struct tidegate_prepare *given, struct tidegate_router_setup *setup)
{
    const struct tidegate_value *names = given->settings->items[0];
    struct order *order = given->allocate(given, sizeof *order + names->count * sizeof(int32_t));
    int result = order ? TIDEGATE_OK : TIDEGATE_NO_MEMORY;

    given->config = order;
    for (size_t index = 0; !result && index < names->count; index++)
        result = setup->backend(setup, names->items[index], names->items[index]->text,
                                &order->backends[order->count++]);
    return result;
}

static int route(const struct tidegate_route_call *call, struct tidegate_choice *choice)
{
    const struct order *order = call->config;

    for (size_t index = order->count; index-- > 0;)
        if (call->backend_state(call, order->backends[index]) == TIDEGATE_BACKEND_READY)
            choice->backend = order->backends[index];
    if (choice->backend == TIDEGATE_NONE && order->count)
        choice->backend = order->backends[0];
    return TIDEGATE_OK;
}

static const struct tidegate_router_calls calls = {sizeof calls, prepare, route};

static const struct tidegate_hook hook = {sizeof hook, TIDEGATE_ROUTER_HOOK, &calls,
                                          .settings = settings};

static const struct tidegate_hook *const hooks[] = {&hook, NULL};

const struct tidegate_policy tidegate_policy = {
    TIDEGATE_POLICY_ABI,
    .name = "fallback",
    .version = "1",
    .hooks = hooks,
};
