/* The monitor hook: the copy's limit follows the requests' latency. */
#ifndef DEMO_PACING_H
#define DEMO_PACING_H

#include "backfill.h"

#include <tidegate/host.h>

struct pacing {
    struct tidegate_monitor *monitor;
    struct backfill *backfill;
    int64_t limit;        /* rows a second */
    double worst_latency; /* since the last tick, in milliseconds; the caller raises it */
    double ticked_at;
    int64_t work_at_tick;
};

/* `now` is in seconds, on the backfill's clock. */
bool pacing_tick(struct pacing *, double now, struct tidegate_error *);

#endif
