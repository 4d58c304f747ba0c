/* What the module's parts share. Everything runs on the server's main thread, and every
 * `now` is from monotonic_us. */
#ifndef REDIS_SHIM_H
#define REDIS_SHIM_H

#include "job.h"
#include "util/monotonic.h"

#define MONITOR_NAME "delete"
#define GATE_NAME "failover"
#define NEVER INT64_MAX

extern struct shim {
    struct tidegate *library; /* NULL in a forked child */
    struct tidegate_monitor *monitor;
    struct tidegate_gate *gate;
    struct context *log;                     /* stands for the module in the server's log */
    const struct job_kind *const *job_kinds; /* ended by NULL */

    /* The file's `redis` group. */
    int64_t interval_us;
    int64_t batch;
    int64_t failover_pause_ms;
} shim;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is declared here */
#define EACH_JOB_KIND(kind) for (const struct job_kind *const *kind = shim.job_kinds; *kind; kind++)

/* Tells the jobs that the file was read again. */
void shim_announce_reload(void);

/* Fails with the reason that the file does not define this instance. */
int shim_refuse_undefined(const char *kind, const char *name, struct tidegate_error *);

#endif
