/* What a monitor is told, and what it does about it. Shared by hosts and policies. */
#ifndef TIDEGATE_MONITOR_H
#define TIDEGATE_MONITOR_H

#include <tidegate/base.h>

/* Zeroed, it is missing. The library takes a negative or non-finite value as missing too, so a
 * policy never sees one. An idle host reports a known 0. */
struct tidegate_reading {
    bool known;
    double value;
};

/* The most further signals that a monitor may have. */
#define TIDEGATE_SIGNALS_MAX 7

/* The longest that a client is told to wait, in milliseconds. Since 1.1. */
#define TIDEGATE_WAIT_MAX 250

/* It comes in arrays, so it never grows. */
struct tidegate_signal {
    const char *name;
    struct tidegate_reading reading;
};

/* What a host knows of a signal besides its value. Pacing is safe without it, and gets more work
 * done with it. It holds for one tick. It comes in arrays, so it never grows. */
struct tidegate_hint {
    const char *name; /* "signal" or NULL for the main one */
    /* With `is_timed`, the milliseconds since the value was measured. One that is negative, or as
     * old as `stale_after`, makes the reading a missing one. */
    int64_t age;
    bool is_timed;
    bool is_backlog; /* it accumulates while the work outruns something, as a replica's lag does */
};

struct tidegate_readings {
    uint32_t size;
    struct tidegate_reading signal;    /* what should stay under `busy`, such as a latency */
    struct tidegate_reading override;  /* a second signal, compared with `force_min_at` */
    struct tidegate_reading used;      /* how much of the limit the work took */
    struct tidegate_reading demand;    /* the foreground's request rate */
    struct tidegate_reading remaining; /* the work that is left, in any unit, for the forecast */
    /* Further signals. One that the file does not name is passed over. */
    size_t signal_count;
    const struct tidegate_signal *signals;
    /* Since 1.1. At most one for each signal, the main one included. */
    size_t hint_count;
    const struct tidegate_hint *hints;
    /* Since 1.1. The share of its CPU quota that the whole server uses, where 1 is all of it. */
    struct tidegate_reading quota_use;
};

/* How much of a fleet's limit one member could use. It comes in arrays, so it never grows.
 * Since 1.1. */
struct tidegate_claim {
    bool is_waiting; /* a client has lately wanted more than it got */
    bool needs_some; /* it has work that a share of 0 would halt */
    double granted;  /* to its clients lately, in units a second */
    /* The host's own `used`. It is missing if there is work whose use the host cannot see. */
    struct tidegate_reading used;
};

/* The rule that fired, even when a bound kept the limit from moving. */
enum tidegate_action {
    /* A policy answers one of these three. */
    TIDEGATE_HOLD,
    TIDEGATE_UP,
    TIDEGATE_DOWN,
    /* The library answers these without asking the policy, or after it has failed. */
    TIDEGATE_FORCE_MIN,
    TIDEGATE_UNAVAILABLE,
    TIDEGATE_OFF,
    TIDEGATE_OBSERVE,
    TIDEGATE_MANUAL,
    TIDEGATE_STOP, /* the limit is 0: a signal is at its `stop_at`, or has one and is unread */
};

#endif
