/* One set of operators' controls for a fleet: pauses, fixed limits and backends' states. */
#ifndef CLI_FLEET_CONTROLS_H
#define CLI_FLEET_CONTROLS_H

#include "fleet/fleet_state.h"

/* Ready backends queue from now on, until the first round. NULL means no memory. */
struct controls *controls_open(struct fleet *);
void controls_close(struct controls *);

/* Puts the fleet's controls in force, and writes this member's. False if a monitor's could not be
 * applied, in which case the member must neither lead nor take a share. */
bool controls_follow(struct fleet *, const struct round *);

/* This member has applied every control up to that revision. */
int64_t controls_applied(const struct fleet *);

/* For a reload, in which the monitor `heir` takes over the work of `origin`. The heir gets the
 * limit that the fleet has for that, even one that this member has yet to hear of. */
void controls_note_heir(struct fleet *, const char *heir, const char *origin);

/* Sets a limit that a monitor inherits, unless it has a stricter one, and passes it on. */
int controls_inherit(struct fleet *, const char *heir, const struct tidegate_manual_limit *,
                     struct tidegate_error *);

#endif
