/* The baseline: what a C host does to route by one attribute. src/main.rs calls it. */
#include <tidegate/host.h>

struct tidegate_caller *open_in_c(const char *config_path);
uint64_t route_in_c(struct tidegate_caller *caller, const struct tidegate_text *tenants,
                    size_t count);

/* The library stays open until the process ends. */
struct tidegate_caller *open_in_c(const char *config_path)
{
    static const char *const attributes[] = {"tenant", NULL};
    static const char *const backends[] = {"stable", "canary", NULL};
    const struct tidegate_options options = {.size = sizeof options, .config_path = config_path};
    struct tidegate *library = tidegate_open(&options, NULL);
    struct tidegate_router *router = library ? tidegate_router_open(library, "web") : NULL;

    return router ? tidegate_caller_open(router, attributes, backends) : NULL;
}

/* Counts the tenants that are sent to the canary. */
uint64_t route_in_c(struct tidegate_caller *caller, const struct tidegate_text *tenants,
                    size_t count)
{
    struct tidegate_route route = {.size = sizeof route};
    uint64_t sent = 0;

    for (size_t index = 0; index < count; index++)
        if (tidegate_route(caller, &tenants[index], &route) == TIDEGATE_OK &&
            route.routing == TIDEGATE_SEND)
            sent += route.backend_index == 1;
    return sent;
}
