/* One limit for the monitors of several processes, which are then members of a fleet. Since 1.1.
 *
 * The library does no networking. The host carries each member's report to one of them, the leader,
 * and carries the leader's limit and shares back. The leader's policy runs on the worst of all
 * readings, and the other members follow it.
 *
 * A member's status, history and controls are in terms of the whole fleet's limit. Its ticks,
 * tidegate_monitor_limit and its clients get its share. */
#ifndef TIDEGATE_HOST_MEMBERS_H
#define TIDEGATE_HOST_MEMBERS_H

#include <tidegate/host/monitor.h>

/* It comes in arrays, so it never grows. */
struct tidegate_member_signal {
    char name[TIDEGATE_NAME_MAX + 1]; /* "signal" for the main one */
    struct tidegate_reading reading;
};

/* The readings of one member or of several. Zeroed, it is of none. It never grows. */
struct tidegate_member_readings {
    size_t member_count;
    /* A member lacks a reading that it should have, so the limit may fall but not rise. */
    bool is_partial;
    bool is_stale; /* and has lacked it for `stale_after` */
    /* These are the highest of any member. */
    size_t signal_count;
    struct tidegate_member_signal signals[TIDEGATE_SIGNALS_MAX + 1];
    struct tidegate_reading override;
    struct tidegate_reading demand;
    struct tidegate_reading quota_use;
    /* These are sums. `used` is missing if any member's is. */
    struct tidegate_reading used;
    struct tidegate_reading remaining;
};

/* What a member has to tell the leader, and where it stands. */
struct tidegate_member_report {
    uint32_t size;
    bool has_stopped; /* one of its own signals is at `stop_at` */
    struct tidegate_member_readings readings;
    struct tidegate_claim claim;
    int64_t limit; /* the fleet's, as this member knows it */
    int64_t paced; /* where pacing stands, under any pause or stop */
    int64_t min_limit;
    int64_t share;       /* in force */
    int64_t share_lasts; /* milliseconds; 0 once it has run out */
    int64_t floor;       /* its part of `min_limit` */
};

/* What a member has heard from the fleet. */
struct tidegate_membership {
    uint32_t size;
    bool leads;
    bool is_stopped;    /* by another member's signal */
    bool reads_signals; /* the host ticks it on a schedule, so a reading that is absent is lost */
    bool has_actuators; /* the host hands the share to work that is not a client */
    /* On the clock of `now`, which for TIDEGATE_NOW is tidegate_now. From then on the member leads
     * no more, and has only its part of the floor. A stop stays. */
    int64_t ends_at;
    /* With a `share` of TIDEGATE_NONE, the member goes on as if its last had run out. */
    int64_t share;
    int64_t floor;
    int64_t limit; /* what `share` is a part of; under a lower limit, it shrinks in proportion */
    int64_t paced; /* the leader's; TIDEGATE_NONE keeps this member's own */
    /* Copied. For the leader, the other members' readings. For the rest, all members'. */
    const struct tidegate_member_readings *others;
};

/* From now on, each of the library's monitors is a member, and allows no work until it has been
 * given a share. [thread-safe] */
TIDEGATE_API void tidegate_join_fleet(struct tidegate *library);

/* [thread-safe] */
TIDEGATE_API int tidegate_member_report(struct tidegate_monitor *monitor, int64_t now,
                                        struct tidegate_member_report *report,
                                        struct tidegate_error *error);

/* Call it a few times a second. A member that gets no ticks is ticked here, on the others'
 * readings. [thread-safe] */
TIDEGATE_API int tidegate_member_update(struct tidegate_monitor *monitor, int64_t now,
                                        const struct tidegate_membership *membership,
                                        struct tidegate_error *error);

/* Adds one or more members' readings to `all`. [thread-safe] */
TIDEGATE_API void tidegate_merge_readings(struct tidegate_member_readings *all,
                                          const struct tidegate_member_readings *more);

/* Has the monitor's policy divide `limit` among `count` members, in an order that the caller keeps
 * the same. On success `shares` has one for each, and together they are within the limit.
 * [thread-safe] */
TIDEGATE_API int tidegate_monitor_divide(struct tidegate_monitor *monitor, int64_t now,
                                         int64_t limit, const struct tidegate_claim *claims,
                                         size_t count, int64_t *shares,
                                         struct tidegate_error *error);

#endif
