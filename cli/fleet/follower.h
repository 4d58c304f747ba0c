/* Every member's work for one monitor: putting its share in force, and taking or giving up the
 * lead. */
#ifndef CLI_FLEET_FOLLOWER_H
#define CLI_FLEET_FOLLOWER_H

#include "fleet/leader.h"
#include "fleet/lease.h"

/* What a round knows, beyond what it tells the controls and verdicts. */
struct round_terms {
    const struct lease *lease;
    const char *digest;
    struct etcd_pairs shares;        /* this member's, and perhaps others' */
    const struct overview *overview; /* NULL unless the round read every member */
    bool may_work;                   /* every control is in force here */
    bool calls_for_another;          /* a result: there is more to read at once */
};

/* The library's report, and its error if the monitor is gone. */
int follower_report(struct fleet *, const char *name, struct tidegate_member_report *,
                    struct tidegate_error *);

/* Puts what the round has read in force. It asks etcd nothing. */
int follower_apply(struct fleet *, const struct round *, const struct round_terms *,
                   struct monitor_standing *, struct tidegate_error *);

/* Afterwards, tells etcd whatever follows from that. */
int follower_answer(struct fleet *, const struct round *, struct round_terms *,
                    struct monitor_standing *, struct tidegate_error *);

/* Gives up the lead of each monitor that this member cannot run, and its share of any that its file
 * has dropped. A leader also deletes the limits that no member has. */
int follower_tidy(struct fleet *, const struct round *, const struct round_terms *,
                  struct tidegate_error *);

/* Falls to its part of the floor at once. */
void follower_leave(struct fleet *, const struct monitor_standing *);

#endif
