/* What the jobs of a reload take over from those that it replaces. */
#ifndef CLI_SERVE_HANDOVER_H
#define CLI_SERVE_HANDOVER_H

#include "serve/pacer.h"

/* An operator's limit is on the work, whatever its monitor is called. So it is set on each monitor
 * in `list` that takes over an actuator, or is the same under a new name. Call it before the pacer
 * gets the list. It waits for the store. */
void hand_over_manual_limits(struct pacer *, struct job *list);

#endif
