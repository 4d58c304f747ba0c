/* Sizing the data, the queries and the batches to this machine's speed. */
#ifndef DEMO_CALIBRATION_H
#define DEMO_CALIBRATION_H

#include "backfill.h"
#include "load.h"

struct calibration {
    struct load_shape load;
    double copy_capacity; /* rows a second, with nothing else to do */
};

/* Leaves the backfill ready to start, with rows to last `seconds`. Sets all but `wave_seconds`. */
bool calibrate(struct calibration *, struct backfill *, double seconds, struct tidegate_error *);

/* The limit at which the backfill takes this share of the server's time. */
int64_t calibration_limit(const struct calibration *, double share);

#endif
