/* What the jobs of a reload take over from those that it replaces.
 *
 * The library knows a monitor only by its name, but the work that an actuator paces goes on when
 * the file renames the monitor or moves the actuator to another. A reload must neither resume such
 * work if it is paused, nor leave it halted with nothing to resume it. So its commit has three
 * steps:
 *
 *   1. hand_over_manual_limits copies each operator's limit to the monitors that take over the
 *      work, before any of their actuators can run.
 *   2. scheduler_replace_jobs keeps each job whose settings are unchanged, starts the new ones,
 *      and retires the rest. A retired task that ends late may have written an old limit, so the
 *      actuators that replace it then run again.
 *   3. actuation_advance_retired deals with each retired actuator that has halted its work. If a
 *      new actuator is like it, that one now answers for the halt. Otherwise the retired one runs
 *      once more, to release the work. */
#ifndef CLI_SERVE_HANDOVER_H
#define CLI_SERVE_HANDOVER_H

#include "fleet/fleet_state.h"
#include "serve/scheduler_state.h"

/* Sets an old job's operator's limit on each monitor in `list` that takes over an actuator, or is
 * the same under a new name. Call it before the scheduler gets the list. It waits for the store.
 * In a fleet, the limit is passed on to every member. `fleet` is NULL without one. */
void hand_over_manual_limits(struct scheduler *, struct fleet *fleet, struct job *list);

#endif
