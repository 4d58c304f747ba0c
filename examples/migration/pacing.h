/* The monitor hook: the copy's limit follows the requests' latency. */
#ifndef MIGRATION_PACING_H
#define MIGRATION_PACING_H

#include "backfill.h"

#include <tidegate/host.h>

/* Times are seconds from the start of the run. It starts as zeros, but for the first two. */
struct pacing {
    struct tidegate_monitor *monitor;
    struct backfill *backfill;
    int64_t limit; /* rows a second */

    struct tidegate_meter meter;
    struct tidegate_ticker ticker;
    struct tidegate_pacer pacer;
    /* The pacer's clock. Batches queue with the requests, so it lags when the queue does. */
    double served_to;
    double rests_until;
};

bool pacing_start(struct pacing *, struct tidegate_error *);

/* A request has been answered, this long after it fell due. */
void pacing_note_answer(struct pacing *, double latency);

/* When to tick. If that is `now`, the caller must. */
double pacing_tick_due(struct pacing *, double now);

/* All that fell due before `served_to` has been done. */
bool pacing_tick(struct pacing *, double now, double served_to, struct tidegate_error *);

/* INFINITY if paused. */
double pacing_batch_due(struct pacing *);
bool pacing_copy_batch(struct pacing *, double due, struct tidegate_error *);

#endif
