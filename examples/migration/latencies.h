/* Every latency of a run, in milliseconds. */
#ifndef MIGRATION_LATENCIES_H
#define MIGRATION_LATENCIES_H

#include <tidegate/base.h>

/* What the foreground is promised. */
#define LATENCY_BOUND_MS 50.0

struct latencies {
    double *values; /* the owner frees it */
    size_t count;
};

bool latencies_add(struct latencies *, double milliseconds, struct tidegate_error *);

/* Of the values from index `first` on, which it sorts. 0 if there are none. */
double latencies_p99(struct latencies *, size_t first);

double latencies_share_over_bound(const struct latencies *);

#endif
