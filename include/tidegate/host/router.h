/* Routing requests between backends that serve side by side. The library never falls back: a
 * request goes to the backend that the policy or its pin names, waits for it, or is rejected. */
#ifndef TIDEGATE_HOST_ROUTER_H
#define TIDEGATE_HOST_ROUTER_H

#include <tidegate/host/library.h>
#include <tidegate/router.h>

/* Stands for a name, so it stays valid through reloads that add or drop that router. Threads may
 * share one. A call fails with TIDEGATE_NOT_FOUND while the file does not define the router. */
struct tidegate_router;

/* Succeeds whether or not the file defines `name` yet. NULL means no memory. [thread-safe] */
TIDEGATE_API struct tidegate_router *tidegate_router_open(struct tidegate *library,
                                                          const char *name);

/* Ends the handle, not the router. Accepts NULL. [one-thread] */
TIDEGATE_API void tidegate_router_close(struct tidegate_router *router);

/* Closed. */
enum tidegate_routing {
    TIDEGATE_REJECT,
    TIDEGATE_SEND,
    TIDEGATE_QUEUE,
};

enum tidegate_rejection {
    TIDEGATE_NOT_REJECTED,
    /* Before any backend is chosen. */
    TIDEGATE_REJECTED_NO_ROUTE,
    TIDEGATE_REJECTED_BY_RULE,
    TIDEGATE_REJECTED_POLICY_FAILED,
    TIDEGATE_REJECTED_UNAVAILABLE, /* the call itself failed, or see <tidegate/host/arbiter.h> */
    /* For the backend's sake. */
    TIDEGATE_REJECTED_DISABLED,
    TIDEGATE_REJECTED_FAILED,
    TIDEGATE_REJECTED_CLOSING,
    TIDEGATE_REJECTED_CLOSED,
    TIDEGATE_REJECTED_QUEUE_FULL,
    TIDEGATE_REJECTED_PINS_FULL,
    TIDEGATE_REJECTED_BACKEND_REMOVED,
};

/* It holds no pointer, so it outlasts any reload. A call that fails leaves a rejection in it. */
struct tidegate_route {
    uint32_t size;
    uint32_t routing;      /* enum tidegate_routing */
    uint32_t rejection;    /* enum tidegate_rejection */
    int32_t backend_index; /* among the caller's `backends`, or TIDEGATE_NONE */
    uint32_t rule;         /* counted from 1; 0 for the default, a pin or none */
    uint32_t line;         /* of that rule or the default, or 0 */
    uint64_t generation;
    char backend[TIDEGATE_NAME_MAX + 1];     /* empty if none was chosen */
    char reason[TIDEGATE_REJECTION_MAX + 1]; /* a rule's own text, or the rejection's name */
};

/* What makes a route stateful. Both strings are copied. */
struct tidegate_ticket {
    uint32_t size;
    int64_t now;
    /* Queued under this, until a sweep gives it back exactly once. While it is queued, routing it
     * again keeps its place. With NULL, a host that is told to queue waits by itself. */
    const char *id;
    /* Keeps the backend that it first gets until it is unpinned, or has been idle for the router's
     * `pin_timeout`. May be NULL. */
    const char *pin;
};

/* Routes by attribute names, under the router's lock. `ticket` may be NULL. [thread-safe] */
TIDEGATE_API int tidegate_router_route(struct tidegate_router *router, size_t count,
                                       const char *const *names, const struct tidegate_text *values,
                                       const struct tidegate_ticket *ticket,
                                       struct tidegate_route *route, struct tidegate_error *error);

/* Says in `was_pinned`, which may be NULL, whether there was such a pin. [thread-safe] */
TIDEGATE_API int tidegate_router_unpin(struct tidegate_router *router, const char *pin,
                                       bool *was_pinned, struct tidegate_error *error);

/* Visits the name of each attribute that the policy reads, once, with no lock held.
 * [thread-safe] */
TIDEGATE_API int tidegate_router_each_attribute(struct tidegate_router *router,
                                                void (*visit)(void *context, const char *name),
                                                void *context, struct tidegate_error *error);

/* That item of the router's `rules`, counted from 1, on one line as it was loaded. The caller calls
 * free(). NULL when there is no such item or memory ran out. [thread-safe] */
TIDEGATE_API char *tidegate_router_rule_text(struct tidegate_router *router, uint32_t rule);

/* One thread's fast way into a router. It takes about 20 KiB. */
struct tidegate_caller;

/* Both lists end with NULL, and must outlive the caller. `backends` may be NULL. The caller holds
 * the router open by itself. NULL means no memory. [thread-safe] */
TIDEGATE_API struct tidegate_caller *tidegate_caller_open(struct tidegate_router *router,
                                                          const char *const *attributes,
                                                          const char *const *backends);

/* Accepts NULL. [one-thread] */
TIDEGATE_API void tidegate_caller_close(struct tidegate_caller *caller);

/* `values` has one member for each of the caller's attributes. It looks up no name, takes no lock,
 * allocates nothing and never waits for a reload. Fails only with TIDEGATE_NOT_FOUND, or with
 * TIDEGATE_BAD_REQUEST for a wrong `size`. [one-thread] */
TIDEGATE_API int tidegate_route(struct tidegate_caller *caller, const struct tidegate_text *values,
                                struct tidegate_route *route);

/* The same with a ticket, which may be NULL. It takes the router's lock for a pin, and while any id
 * must queue. [one-thread] */
TIDEGATE_API int tidegate_route_ticket(struct tidegate_caller *caller,
                                       const struct tidegate_text *values,
                                       const struct tidegate_ticket *ticket,
                                       struct tidegate_route *route, struct tidegate_error *error);

/* Constant strings, or NULL past the last value. [thread-safe] */
TIDEGATE_API const char *tidegate_routing_name(uint32_t routing);
/* [thread-safe] */
TIDEGATE_API const char *tidegate_rejection_name(uint32_t rejection);

#endif
