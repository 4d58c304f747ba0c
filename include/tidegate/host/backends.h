/* A router's backends: their states, and the requests that wait for them. */
#ifndef TIDEGATE_HOST_BACKENDS_H
#define TIDEGATE_HOST_BACKENDS_H

#include <tidegate/host/router.h>

/* Closed. */
enum tidegate_release {
    TIDEGATE_RELEASED, /* send it to its backend now */
    TIDEGATE_RELEASE_FAILED,
    TIDEGATE_RELEASE_EXPIRED,
};

/* Told of each id that leaves the queue, in arrival order. The strings are valid only during the
 * call. [calling-thread] */
typedef void tidegate_release_visitor(void *context, const char *id, const char *backend,
                                      enum tidegate_release release);

/* Gives back each id that has expired, or whose backend no longer queues, and ends some idle pins.
 * Call it every so often, and after a reload. Once a reload has dropped the router, its ids come
 * back as failed along with TIDEGATE_NOT_FOUND. [thread-safe] */
TIDEGATE_API int tidegate_router_sweep(struct tidegate_router *router, int64_t now,
                                       tidegate_release_visitor *visit, void *context,
                                       struct tidegate_error *error);

/* Sets the state, which outlives reloads, and sweeps in the same step. With a NULL visitor, ids
 * stay for a later sweep. TIDEGATE_STORE_FAILED means that the backend stays as an operator closed
 * it. [thread-safe] */
TIDEGATE_API int tidegate_router_set_backend(struct tidegate_router *router, int64_t now,
                                             const char *backend, uint32_t state,
                                             tidegate_release_visitor *visit, void *context,
                                             struct tidegate_error *error);

/* Closes a backend on an operator's word. With a `state_dir` it then stays closed through restarts,
 * until it is given another state. TIDEGATE_STORE_FAILED means that it is closed, but not stored.
 * Its ids wait for the next sweep. With `shared_memory` the record is in STATE_DIR/shared, which
 * this writes whichever process owns the store. Since 1.1. [thread-safe] */
TIDEGATE_API int tidegate_router_close_backend(struct tidegate_router *router, int64_t now,
                                               const char *backend, struct tidegate_error *error);

/* Takes an id out of the queue, for a request whose client has left. It will not come back, and its
 * pin stays. Says whether it was queued. [thread-safe] */
TIDEGATE_API bool tidegate_router_withdraw(struct tidegate_router *router, const char *id);

struct tidegate_backend_status {
    uint32_t size;
    uint32_t state; /* enum tidegate_backend_state */
    bool enabled;
    bool removed; /* it has left the file, and is shown as closed while it has pins */
    uint64_t queue_depth;
    uint64_t pins;
    uint64_t sent; /* straight away, so not counting the released */
    uint64_t queued;
    uint64_t rejected;
    char name[TIDEGATE_NAME_MAX + 1];
    uint32_t initial; /* the file's. Since 1.1. */
    char padding[4];
};

/* Visits them with no lock held. [thread-safe] */
TIDEGATE_API int tidegate_router_each_backend(
    struct tidegate_router *router,
    void (*visit)(void *context, const struct tidegate_backend_status *status), void *context,
    struct tidegate_error *error);

/* Constant strings, or NULL past the last value. [thread-safe] */
TIDEGATE_API const char *tidegate_backend_state_name(uint32_t state);
/* [thread-safe] */
TIDEGATE_API const char *tidegate_release_name(uint32_t release);

#endif
