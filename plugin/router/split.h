/* Sharing keys among backends by weight. Frozen: a change here would move users' keys. */
#ifndef PLUGIN_ROUTER_SPLIT_H
#define PLUGIN_ROUTER_SPLIT_H

#include <tidegate/router.h>

struct arm {
    uint64_t seed;
    uint64_t weight; /* above 0 */
    int32_t backend;
};

struct split {
    int32_t attribute;
    size_t count; /* at least 1 */
    struct arm *arms;
};

uint64_t split_seed(const char *router, const char *backend);

/* Gives a backend. */
int32_t split_choose(const struct split *, struct tidegate_text key);

#endif
