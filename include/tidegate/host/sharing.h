/* For a host of many processes, each of which opens the library after the fork.
 *
 * They share the accepted file with its policies, the outcome of reloads, and each router's backend
 * states, pins and counters, and which `after` rules apply. Queues, monitors and gates stay with
 * each process, so `queue_limit` counts for each. All must be in one PID namespace. `pin_timeout`
 * follows the monotonic clock, and not a `now` that the host gives.
 *
 * If a process dies during a reload, that edit waits for the next edit or tidegate_reload. So a
 * policy that crashes as it loads ends one process, and not each in turn. */
#ifndef TIDEGATE_HOST_SHARING_H
#define TIDEGATE_HOST_SHARING_H

#include <tidegate/host/library.h>

/* Memory that is at the same address in every process. It must outlive the library, and be used
 * with one release of it and one configuration path. Each call gets `context`. */
struct tidegate_shared_memory {
    uint32_t size;
    void *context;
    void **root; /* in that memory, and NULL at first */
    /* One lock over all processes and threads, which the host frees if its holder dies.
     * [thread-safe] */
    void (*lock)(void *context);
    /* [thread-safe] */
    void (*unlock)(void *context);
    /* These run under the lock. Memory is zeroed and aligned as by malloc; NULL means none.
     * [one-thread] */
    void *(*allocate)(void *context, size_t bytes);
    /* [one-thread] */
    void (*release)(void *context, void *memory);
};

/* Libraries that give the same number may use one memory, so a host that hands its memory to a new
 * program compares them first. Since 1.1. [thread-safe] */
TIDEGATE_API uint64_t tidegate_sharing_layout(void);

/* Puts in force what another process has accepted, from its bytes and not from the disk. With
 * nothing new it costs two loads, so it can come before each request. Opening follows too, and
 * reads the file only if no process has accepted one. Under `routes_only`, a failure is repeated
 * until tidegate_refresh has caught up, so that the host can refuse requests rather than route them
 * by older rules. [thread-safe] */
TIDEGATE_API int tidegate_follow(struct tidegate *library, struct tidegate_error *error);

#endif
