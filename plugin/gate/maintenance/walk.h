/* Looking through one page of a resource's history for the commit that settles a run. */
#ifndef PLUGIN_GATE_MAINTENANCE_WALK_H
#define PLUGIN_GATE_MAINTENANCE_WALK_H

#include <tidegate/maintenance.h>

/* Ends the run, or leaves it publishing with its cursor set or cleared. */
void walk_history(const struct tidegate_run *, const struct tidegate_commit *commits, size_t count,
                  struct tidegate_progress *);

#endif
