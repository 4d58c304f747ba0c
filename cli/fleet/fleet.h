/* A daemon as a member of a fleet. */
#ifndef CLI_FLEET_FLEET_H
#define CLI_FLEET_FLEET_H

#include "fleet/fleet_state.h"

/* From now on the library's monitors allow no work without a share. NULL means no memory. */
struct fleet *fleet_open(const struct fleet_plan *, struct scheduler *);

/* Starts the rounds, once the scheduler runs. */
bool fleet_start(struct fleet *, struct tidegate_error *);

/* Lowers the actuators to this member's part of the floor, gives up its lease, and frees it.
 * Accepts NULL. */
void fleet_close(struct fleet *);

#endif
