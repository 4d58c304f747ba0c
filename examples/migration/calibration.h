/* Sizing the data, the requests and the batches to this machine's speed. */
#ifndef MIGRATION_CALIBRATION_H
#define MIGRATION_CALIBRATION_H

#include "backfill.h"
#include "load.h"

/* How fast clients change rows, as a share of how fast the copy is expected to go. */
#define CHANGES_PER_COPIED_ROW 0.35

struct calibration {
    struct load_shape load;
    double copy_capacity; /* rows a second, with nothing else to do */
};

/* Leaves the backfill ready to start, with rows to last `seconds`. Sets all but `wave_seconds`. */
bool calibrate(struct calibration *, struct backfill *, double seconds, struct tidegate_error *);

/* Sizes the table and the writes for a copy at `rate` rows a second to catch up in under two waves.
 * Returns that rate, raised if even the smallest writes would outrun it. */
double calibration_fit_migration(struct calibration *, double rate);

/* The limit at which the backfill takes this share of the server's time. */
int64_t calibration_limit(const struct calibration *, double share);

#endif
