/* The background job: copies orders in small batches, at a given number of rows a second. */
#ifndef DEMO_BACKFILL_H
#define DEMO_BACKFILL_H

#include "store.h"

struct backfill {
    struct store *from;
    struct store *to;
    int64_t total;
    int64_t batch; /* rows */
    int64_t copied;
    double last_due;
};

/* When the next batch is due under `limit`: INFINITY if paused or finished. */
double backfill_due(const struct backfill *, int64_t limit);

/* Copies the batch that was due at `due`. */
bool backfill_step(struct backfill *, double due, struct tidegate_error *);

#endif
