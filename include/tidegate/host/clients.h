/* Sharing a monitor's limit among named clients. The library keeps their total within the limit,
 * and the monitor's policy splits it. A client either takes batches, or can only be told yes or no,
 * and both kinds may share a monitor. The library remembers each client until it has been silent
 * for a minute. Since 1.1. */
#ifndef TIDEGATE_HOST_CLIENTS_H
#define TIDEGATE_HOST_CLIENTS_H

#include <tidegate/host/monitor.h>

struct tidegate_client {
    uint32_t size;
    const char *name; /* at most TIDEGATE_ID_MAX bytes; copied */
    /* Its work since it last asked. If this is missing, the whole of its last batch is taken as
     * done. A yes-or-no client is charged for its time instead. */
    struct tidegate_reading done;
    struct tidegate_reading remaining; /* its own part of the work; missing keeps the last */
    int64_t max_batch;                 /* 0 means no bound */
};

/* Any but the first is a no. */
enum tidegate_permission {
    TIDEGATE_MAY_WORK,
    TIDEGATE_SHARE_USED, /* the policy's no, or the total has no room */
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

/* One of `batch` and `wait` is 0. */
struct tidegate_grant {
    uint32_t size;
    uint32_t permission; /* enum tidegate_permission */
    int64_t batch;       /* the units to do now: at most a second's worth of the limit */
    int64_t wait;        /* milliseconds until it should ask again: at most TIDEGATE_WAIT_MAX */
    int64_t limit;       /* the monitor's, for all clients together */
    int64_t max_limit;   /* what a second costs a client that counts its work in time */
};

/* Settles the client's last batch, and asks for the next. A batch is charged when it is granted.
 * The limit is in units a second, and is the static one while the monitor is off or only observes.
 *
 * While the monitor has such clients, a tick whose `used` is missing or 0 gets their rate, and one
 * whose `remaining` is missing gets the sum of theirs. The name must be UTF-8 and not empty.
 * `grant` is written only on success, and any failure is a no. It allocates for a name that is new.
 * [thread-safe] */
TIDEGATE_API int tidegate_monitor_pace(struct tidegate_monitor *monitor, int64_t now,
                                       const struct tidegate_client *client,
                                       struct tidegate_grant *grant, struct tidegate_error *error);

/* Asks whether the client may work, from now until it next asks. That time costs `max_limit` units
 * a second; less in the top tenth of the range, and nothing at the ceiling. `permit` is written
 * only on success, and any failure is a no. It allocates for a name that is new. [thread-safe] */
TIDEGATE_API int tidegate_monitor_check(struct tidegate_monitor *monitor, int64_t now,
                                        const struct tidegate_client *client,
                                        struct tidegate_permit *permit,
                                        struct tidegate_error *error);

/* Whether some yes-or-no client has asked in the last `within` milliseconds, or is taken by the
 * policy to be still at work. Such a client takes all that it can, so the next tick's `used` is the
 * limit. [thread-safe] */
TIDEGATE_API bool tidegate_monitor_has_clients(struct tidegate_monitor *monitor, int64_t now,
                                               int64_t within);

struct tidegate_client_counts {
    uint32_t size;
    size_t working;
    size_t held;
    size_t silent; /* remembered, but no longer asking */
};

struct tidegate_client_status {
    uint32_t size;
    uint32_t permission; /* its last answer */
    int64_t streak;      /* milliseconds since the first of its unbroken yeses, or noes */
    int64_t silence;     /* milliseconds since it last asked */
    double work;         /* in all: units, or seconds for a yes-or-no client */
    double owed;         /* units beyond its grants, that it has yet to wait for */
    struct tidegate_reading remaining;
    bool takes_batches;
    bool is_silent;
    char name[TIDEGATE_ID_MAX + 1]; /* with escapes, if it is not UTF-8 */
    char padding[5];
};

/* Counts all clients, and visits up to 32 with no lock held: the longest held first, then working
 * ones, then silent ones. `visit` may be NULL. [thread-safe] */
TIDEGATE_API int
tidegate_monitor_clients(struct tidegate_monitor *monitor, int64_t now,
                         struct tidegate_client_counts *counts,
                         void (*visit)(void *context, const struct tidegate_client_status *client),
                         void *context, struct tidegate_error *error);

/* A constant string: "working", "waiting", "paused", "stopped" or "no_signal"; "unknown" past the
 * last value. [thread-safe] */
TIDEGATE_API const char *tidegate_permission_name(uint32_t permission);

#endif
