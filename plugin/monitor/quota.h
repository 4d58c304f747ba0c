/* The limit that keeps a server just inside its CPU quota.
 *
 * Under a quota, latency stays flat until the quota is spent, and then the whole server stalls. A
 * loop on latency can find that edge only by going over it. The share of the quota in use rises in
 * step with the work, so it shows the edge beforehand. Room on the processor says nothing of
 * the disk, so it speeds a rise only if the quota caused the last stall. */
#ifndef PLUGIN_MONITOR_QUOTA_H
#define PLUGIN_MONITOR_QUOTA_H

#include "monitor/loop.h"

/* Starts as zeros. */
struct quota {
    double use; /* this and `work` are moving averages over the same ticks */
    double work;
    double last;        /* the last reading of the use */
    double capacity;    /* the whole quota would do at least this much work */
    int trusted_for;    /* the ticks that these may still stand in for a missing reading */
    double harm;        /* the share of recent requests that stalls seem to have harmed */
    double stalled_for; /* in milliseconds */
    double brevity;     /* of recent stalls: near 1 if brief, and 0 if long or if there were none */
    bool was_stalled;
    bool is_to_blame; /* the quota was nearly spent when the last stall began */
};

/* INFINITY if the quota sets no limit. */
double quota_limit(struct quota *, struct tidegate_reading use, struct tidegate_reading used,
                   const struct job *);

/* Call it after quota_limit, at every tick. Gives whether the quota explains the last stall.
 * If stalls keep coming, keeping within it is plainly not enough, and it explains none. */
bool quota_explains_stalls(struct quota *, double worst, int64_t elapsed);

#endif
