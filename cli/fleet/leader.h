/* A leader's work for one monitor: dividing its limit, and writing the shares to etcd.
 *
 * The leader remembers nothing between rounds, so another can go on from what etcd holds. There,
 * each share has beside it the most that its member may still be using. A share rises only into
 * room that those amounts leave, so the shares in force never add up to more than the limit. */
#ifndef CLI_FLEET_LEADER_H
#define CLI_FLEET_LEADER_H

#include "fleet/fleet_state.h"
#include "fleet/roster.h"

#include <tidegate/host/members.h>

/* What a round has read for the sake of a member that leads. */
struct overview {
    struct roster roster;
    struct etcd_pairs shares;
    const char *usual_digest;
};

/* Of all members but the one with that lease. */
struct tidegate_member_readings leader_others_readings(const struct overview *, const char *monitor,
                                                       int64_t lease);

/* Whether any member has a share, and so is following the limit that etcd holds. */
bool leader_finds_followers(struct arena *, const struct overview *, const char *monitor);

/* `term` is the monitor's key under KEY_LEADERS. etcd refuses the writes if that key has since
 * changed, which is no failure. */
int leader_publish(struct fleet *, const struct round *, const struct overview *,
                   const char *monitor, const struct etcd_pair *term, struct tidegate_error *);

/* Gives the lead to a member that has readings of its own, or else the usual file, if this one has
 * not. */
int leader_hand_over(struct fleet *, const struct round *, const struct overview *,
                     const char *monitor, const struct etcd_pair *term, struct tidegate_error *);

#endif
