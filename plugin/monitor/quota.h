/* The limit that keeps a server just inside its CPU quota.
 *
 * Under a quota, latency stays flat until the quota is spent, and then the whole server stalls. A
 * loop on latency can find that edge only by going over it. The share of the quota in use rises in
 * step with the work, so it shows the edge beforehand:
 *
 *     limit = work + (aim - use) * capacity
 *
 * This usually only caps the loops' limit, since room on the processor says nothing of the disk.
 * It speeds a rise only if the quota caused the last stall. A stall is a run of ticks with any
 * signal at `busy` or over. */
#ifndef PLUGIN_MONITOR_QUOTA_H
#define PLUGIN_MONITOR_QUOTA_H

#include "monitor/loop.h"

/* Starts as zeros. */
struct quota {
    double use; /* this and `work` are moving averages over the same ticks */
    double work;
    double last;     /* the last reading of the use */
    double capacity; /* the whole quota would do at least this much work */
    int trusted_for; /* ticks left in which these stand in for a missing or repeated reading */
    double harm;     /* the share of recent requests that stalls seem to have harmed */
    bool was_stalled;
    bool is_to_blame; /* the quota was nearly spent when the last stall began */
};

/* Takes this tick's readings, and gives the highest limit that the quota allows, or INFINITY. */
double quota_limit(struct quota *, struct tidegate_reading use, struct tidegate_reading used,
                   const struct job *);

/* Call it after quota_limit, at every tick. `worst` is the worst signal's share of its `busy`.
 * Gives whether the quota caused the last stall. If stalls keep coming, keeping within the quota is
 * plainly not enough, so the answer is no. */
bool quota_explains_stalls(struct quota *, double worst);

#endif
