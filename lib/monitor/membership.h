/* What a monitor remembers as a member of a fleet: its own readings, its share, and its claim to
 * the next. <tidegate/host/members.h> has the overview. Times are the monitor's elapsed time, and
 * the monitor's lock guards it all. */
#ifndef LIB_MONITOR_MEMBERSHIP_H
#define LIB_MONITOR_MEMBERSHIP_H

#include "monitor/signals.h"

#include <tidegate/host/clients.h>
#include <tidegate/host/members.h>

/* Zeroed, it has heard nothing from the fleet. */
struct membership {
    struct tidegate_membership heard; /* the last that was given, with the last share */
    struct tidegate_member_readings others;
    int64_t heard_until;
    int64_t share_until;
    bool has_had_share;
    int64_t sighted_share; /* the lowest since it last had its signals */

    /* This member's own readings. The monitor's are the fleet's worst. */
    struct signal_states signals;
    struct tidegate_member_readings own;
    bool has_had_signal;
    bool has_had_override;
    bool lacks_signal;
    bool lacks_first_reading; /* of a signal with a `stop_at` */
    struct tidegate_reading hosts_used;
    int64_t read_at;
    int64_t read_interval;
    int64_t ticked_at;

    /* What the last tick found among all members. */
    bool is_partial;
    bool is_stale;

    int64_t waiting_until; /* a client has lately wanted more than it got */
    int64_t checking_until;
    double granted; /* since `granted_since` */
    int64_t granted_since;
    double granted_rate;
};

/* Whether its own signals count, so that lacking them is a loss. */
static inline bool membership_reads(const struct membership *member)
{
    return member->heard.reads_signals || member->has_had_signal;
}

static inline bool membership_is_blind(const struct membership *member)
{
    return membership_reads(member) && (member->lacks_signal || !member->read_at);
}

static inline bool membership_leads(const struct membership *member, int64_t elapsed)
{
    return member->heard.leads && elapsed < member->heard_until;
}

void membership_hear(struct membership *, const struct tidegate_membership *, int64_t until);

/* The part that this member may use, when its own idea of the fleet's limit is `limit`. */
int64_t membership_share(const struct membership *, int64_t limit, int64_t min_limit,
                         int64_t elapsed);

/* Takes a tick's signals and override as this member's own. */
void membership_record(struct membership *, const struct signal_rules *,
                       const struct tidegate_readings *, bool needs_override, int64_t elapsed);

/* Its own readings as they stand at that time. */
struct tidegate_member_readings membership_readings(const struct membership *,
                                                    const struct signal_rules *, int64_t elapsed);

/* When its own readings should have been renewed. */
int64_t membership_readings_due(const struct membership *);

void membership_note_answer(struct membership *, const struct tidegate_grant *, bool takes_batches,
                            int64_t active_for, int64_t elapsed);
struct tidegate_claim membership_claim(struct membership *, int64_t elapsed);

#endif
