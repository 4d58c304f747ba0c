/* A router that sends everything to its `default`, and gives its own version as the rule. */
#include <tidegate/policy.h>

static const struct tidegate_setting settings[] = {
    TIDEGATE_SETTING("default", TIDEGATE_TEXT, .required = true, .help = "The backend."),
    {0},
};

static int prepare(struct tidegate_prepare *given, struct tidegate_router_setup *setup)
{
    const struct tidegate_value *key = given->settings->items[0];
    int32_t *backend = given->allocate(given, sizeof *backend);

    given->config = backend;
    return backend ? setup->backend(setup, key, key->text, backend) : TIDEGATE_NO_MEMORY;
}

static int route(const struct tidegate_route_call *call, struct tidegate_choice *choice)
{
    choice->backend = *(const int32_t *)call->config;
    choice->rule = VERSION;
    return TIDEGATE_OK;
}

static const struct tidegate_router_calls calls = {sizeof calls, prepare, route};

static const struct tidegate_hook hook = {sizeof hook, TIDEGATE_ROUTER_HOOK, &calls,
                                          .settings = settings};

static const struct tidegate_hook *const hooks[] = {&hook, NULL};

const struct tidegate_policy tidegate_policy = {
    TIDEGATE_POLICY_ABI,
    .name = "signpost",
    .version = VERSION == 1 ? "1" : "2",
    .hooks = hooks,
};
