/* What the module's parts share. Everything runs on the server's main thread. */
#ifndef REDIS_SHIM_H
#define REDIS_SHIM_H

#include "api.h"

#include <tidegate/host.h>
#include <time.h>

#define MONITOR_NAME "delete"
#define GATE_NAME "failover"
#define NEVER INT64_MAX

extern struct shim {
    struct tidegate *library; /* NULL in a forked child */
    struct tidegate_monitor *monitor;
    struct tidegate_gate *gate;
    struct context *log; /* stands for the module in the server's log */

    /* The file's `redis` group. */
    int64_t interval_us;
    int64_t batch;
    int64_t failover_pause_ms;
} shim;

/* Fails with the reason that the file does not define this instance. */
int shim_refuse_undefined(const char *kind, const char *name, struct tidegate_error *);

/* Every `now` in this module is microseconds on CLOCK_MONOTONIC. */
static inline int64_t microseconds_on(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

#endif
