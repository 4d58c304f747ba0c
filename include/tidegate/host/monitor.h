/* Pacing background work. */
#ifndef TIDEGATE_HOST_MONITOR_H
#define TIDEGATE_HOST_MONITOR_H

#include <tidegate/host/library.h>
#include <tidegate/monitor.h>

/* Stands for a name, so it stays valid through reloads that add or drop that monitor. Threads
 * may share one. */
struct tidegate_monitor;

struct tidegate_pace {
    uint32_t size;
    uint32_t action; /* enum tidegate_action */
    int64_t limit;   /* what the host applies; 0 means do no work */
    int64_t would;   /* pacing's own limit, which differs when it is not the one in force */
    struct tidegate_reading smoothed; /* of the signal that governs */
    int64_t shadow;                   /* what the shadow policy would answer, or TIDEGATE_NONE */
};

/* Succeeds whether or not the file defines `name` yet. NULL means no memory. [thread-safe] */
TIDEGATE_API struct tidegate_monitor *tidegate_monitor_open(struct tidegate *library,
                                                            const char *name);

/* Ends the handle, not the monitor. Accepts NULL. [one-thread] */
TIDEGATE_API void tidegate_monitor_close(struct tidegate_monitor *monitor);

/* Takes one set of readings and gives the limit to apply until the next. It allocates only while
 * the history is filling. Unless the host calls tidegate_upkeep, it writes to the store when a
 * manual limit expires, or the system's clock steps during one. With TIDEGATE_NOT_FOUND, `pace` is
 * still safe to apply: it repeats the last limit that this name answered, or 0 if it never has.
 * [thread-safe] */
TIDEGATE_API int tidegate_monitor_tick(struct tidegate_monitor *monitor, int64_t now,
                                       const struct tidegate_readings *readings,
                                       struct tidegate_pace *pace, struct tidegate_error *error);

/* The limit in force, with no tick: cheap enough to ask before each batch. It reads no store and
 * makes no text. With TIDEGATE_NOT_FOUND, `limit` is still safe to apply, as a tick's is.
 * Since 1.1. [thread-safe] */
TIDEGATE_API int tidegate_monitor_limit(struct tidegate_monitor *monitor, int64_t now,
                                        int64_t *limit, struct tidegate_error *error);

/* A constant string: "up", "force_min" and so on; "unknown" past the last value. [thread-safe] */
TIDEGATE_API const char *tidegate_action_name(uint32_t action);

#endif
