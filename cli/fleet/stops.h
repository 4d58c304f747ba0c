/* Stops across a fleet. A member whose own signal has reached `stop_at` keeps a key in etcd until
 * that signal falls. Any such key stops every member, and it outlasts the member that wrote it. */
#ifndef CLI_FLEET_STOPS_H
#define CLI_FLEET_STOPS_H

#include "fleet/fleet_state.h"

/* For an operator's resume: ends the monitor's stops whose members are gone. Any thread. */
int stops_lift_abandoned(struct fleet *, const char *monitor, struct tidegate_error *);

#endif
