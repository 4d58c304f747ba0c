/* A monitor's last day, by the minute: enough to choose a `busy` from. Since 1.1. */
#ifndef TIDEGATE_HOST_MINUTES_H
#define TIDEGATE_HOST_MINUTES_H

#include <tidegate/host/monitor.h>

/* What the paced job did in a minute. */
enum tidegate_job_activity {
    TIDEGATE_JOB_UNKNOWN, /* the limit allowed work, and no tick had `used` */
    TIDEGATE_JOB_IDLE,    /* `used` was only ever 0; or it never came, and the limit was 0 */
    TIDEGATE_JOB_RAN,     /* some tick had a `used` above 0 */
    TIDEGATE_JOB_STOPPED, /* a signal reached its `stop_at`, and that stopped the work */
};

/* One signal's readings in one minute, to three significant digits. All three are missing if the
 * signal was. It comes in arrays, so it never grows. */
struct tidegate_spread {
    const char *name; /* "signal" for the main one */
    struct tidegate_reading median;
    struct tidegate_reading p90; /* the 90th percentile */
    struct tidegate_reading max;
};

/* Valid only during the visit. */
struct tidegate_minute {
    uint32_t size;
    uint32_t job;   /* enum tidegate_job_activity */
    int64_t at;     /* when it began, in Unix milliseconds */
    int64_t limit;  /* the mean of those in force, to three significant digits */
    size_t samples; /* the ticks that it is made from: all of them, or about one a second */
    size_t signal_count;
    const struct tidegate_spread *signals; /* those that the file has now */
};

/* Visits each of the last 1,440 minutes that had a tick, oldest first, with no lock held. The last
 * one may not have ended. Minutes survive reloads and swaps, but not a restart. [thread-safe] */
TIDEGATE_API int tidegate_monitor_minutes(struct tidegate_monitor *monitor, int64_t now,
                                          void (*visit)(void *context,
                                                        const struct tidegate_minute *minute),
                                          void *context, struct tidegate_error *error);

/* A constant string: "idle", "ran" or "stopped"; "unknown" for any other. [thread-safe] */
TIDEGATE_API const char *tidegate_job_activity_name(uint32_t activity);

#endif
