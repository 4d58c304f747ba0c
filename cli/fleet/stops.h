/* Stops across a fleet. A member whose own signal has reached `stop_at` keeps a key in etcd until
 * that signal falls. Any such key stops every member, and it outlasts the member that wrote it. */
#ifndef CLI_FLEET_STOPS_H
#define CLI_FLEET_STOPS_H

#include "fleet/fleet_state.h"
#include "fleet/roster.h"

/* The monitor's keys among those under KEY_COMMON. */
struct etcd_pairs stops_of(struct etcd_pairs common, const char *monitor);
bool stops_has_anothers(const struct fleet *, struct etcd_pairs stops);

/* Whether its member has gone, or no longer has the monitor. */
bool stop_is_abandoned(const struct etcd_pair *stop, const struct roster *, const char *monitor);

/* Writes or deletes this member's key, if the round shows that to be needed. */
int stops_publish(struct fleet *, const struct round *, const char *monitor, bool has_stopped,
                  struct tidegate_error *);

/* For an operator's resume: ends the monitor's stops whose members are gone. Any thread. */
int stops_lift_abandoned(struct fleet *, const char *monitor, struct tidegate_error *);

#endif
