/* The router hook: which backend a request is for.
 *
 * The policy matches rules. The library owns backends, their states, queues, pins and counters.
 * A route takes no lock, so this hook gets no scratch block and no metrics of its own.
 * The policy is not asked about a request that is already pinned or queued. */
#ifndef TIDEGATE_POLICY_ROUTER_H
#define TIDEGATE_POLICY_ROUTER_H

#include <tidegate/router.h>
#include <tidegate/settings.h>

#define TIDEGATE_ROUTER_HOOK "tidegate.router/1"

/* Turns the names in a file into indexes, so that no route looks one up. Valid only during
 * `prepare`. Each call returns TIDEGATE_OK, or a code for `prepare` to return, having refused the
 * file at `at`. The same backend, attribute or milestone always gives the same index. */
struct tidegate_router_setup {
    uint32_t size;
    /* [reload-thread] */
    int (*backend)(struct tidegate_router_setup *setup, const struct tidegate_value *at,
                   const char *name, int32_t *index);
    /* [reload-thread] */
    int (*attribute)(struct tidegate_router_setup *setup, const struct tidegate_value *at,
                     const char *name, int32_t *index);
    /* [reload-thread] */
    int (*rejection)(struct tidegate_router_setup *setup, const struct tidegate_value *at,
                     const char *text, int32_t *index);
    /* The commit of one cut-over, whose verdict the library then never forgets. [reload-thread] */
    int (*milestone)(struct tidegate_router_setup *setup, const struct tidegate_value *at,
                     const char *gate, const char *id, int32_t *index);
};

/* Owned by the library. It and all that it points to are valid only during the call. */
struct tidegate_route_call {
    uint32_t size;
    const void *config;                 /* from `prepare` */
    const struct tidegate_text *values; /* by attribute index */
    /* Once true for a milestone, it stays so. [thread-safe] */
    bool (*reached)(const struct tidegate_route_call *call, int32_t milestone);
    /* Since 1.1. The enum tidegate_backend_state of a backend whose index `prepare` was given. One
     * that is disabled or unknown is TIDEGATE_BACKEND_CLOSED. It takes no lock, so a state may
     * change at any time: the library reads the chosen backend's again, and answers by that.
     * [thread-safe] */
    uint32_t (*backend_state)(const struct tidegate_route_call *call, int32_t backend);
};

/* Arrives as TIDEGATE_NONE, TIDEGATE_NONE, 0, 0, which rejects as `no_route`. It never grows. */
struct tidegate_choice {
    int32_t backend;
    int32_t rejection; /* read only if `backend` is TIDEGATE_NONE */
    uint32_t rule;     /* for explanations: counted from 1; 0 for the default or none */
    uint32_t line;     /* likewise: where the file says so */
};

struct tidegate_router_calls {
    uint32_t size;
    /* Required. Otherwise as a monitor's. [reload-thread] */
    int (*prepare)(struct tidegate_prepare *prepare, struct tidegate_router_setup *setup);
    /* It must not block or allocate. Any result but TIDEGATE_OK, or an index that `prepare` was
     * not given, rejects the request. [thread-safe] */
    int (*route)(const struct tidegate_route_call *call, struct tidegate_choice *choice);
};

#endif
