/* What the module's parts share. Everything runs on the server's main thread, and every
 * `now` is from monotonic_us. */
#ifndef REDIS_SHIM_H
#define REDIS_SHIM_H

#include "api.h"
#include "util/monotonic.h"

#include <tidegate/host.h>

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

#endif
