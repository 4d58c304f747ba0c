/* Sharing a monitor's limit among named clients that can only be told yes or no. The monitor's
 * policy decides, and the library remembers each client until it has been silent for a minute.
 * Since 1.1. */
#ifndef TIDEGATE_HOST_CLIENTS_H
#define TIDEGATE_HOST_CLIENTS_H

#include <tidegate/host/monitor.h>

struct tidegate_client {
    uint32_t size;
    const char *name;             /* at most TIDEGATE_ID_MAX bytes; copied */
    struct tidegate_reading done; /* its work since it last asked, if it says; for the policy */
};

/* Any but the first is a no. */
enum tidegate_permission {
    TIDEGATE_MAY_WORK,
    TIDEGATE_SHARE_USED, /* the policy's no */
    /* These hold under any policy. */
    TIDEGATE_HELD_BY_PAUSE,
    TIDEGATE_HELD_BY_STOP,
    TIDEGATE_HELD_WITHOUT_SIGNAL,
};

struct tidegate_permit {
    uint32_t size;
    uint32_t permission; /* enum tidegate_permission */
    /* Of the signal that governs. */
    struct tidegate_reading smoothed; /* missing if the signal is missing or stale */
    struct tidegate_reading busy;     /* missing for a guard */
};

/* Asks whether the client may work, from now until it next asks. `permit` is written only on
 * success, and any failure is a no. It allocates for a name that is new. [thread-safe] */
TIDEGATE_API int tidegate_monitor_check(struct tidegate_monitor *monitor, int64_t now,
                                        const struct tidegate_client *client,
                                        struct tidegate_permit *permit,
                                        struct tidegate_error *error);

/* Whether some client has asked in the last `within` milliseconds, or is taken by the policy to be
 * still at work. Such a client takes all of its share, so the next tick's `used` is the limit.
 * [thread-safe] */
TIDEGATE_API bool tidegate_monitor_has_clients(struct tidegate_monitor *monitor, int64_t now,
                                               int64_t within);

#endif
