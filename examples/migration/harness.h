/* What both parts of the demo run on, and the main thread's loop while the server runs. */
#ifndef MIGRATION_HARNESS_H
#define MIGRATION_HARNESS_H

#include "calibration.h"
#include "config.h"
#include "server.h"

struct harness {
    struct store stores[SIDES];
    struct backfill backfill;
    struct expected expected;
    struct calibration speed;
    struct config config;
    struct daemon daemon;
    int samples_shown;
    int64_t copied_shown;
    int64_t copied_at_peaks; /* in the busiest third of each of adaptive's waves */
    struct tidegate_error *error;
};

/* Serves for `waves`, or UNTIL_MIGRATED, while it draws, makes the scripted edits and reloads. */
bool harness_run(struct harness *, int waves, struct outcome *);

/* The same with no break in the load, but measured apart before and after the first `waves`. */
bool harness_run_twice(struct harness *, int waves, struct outcome *first, struct outcome *second);

/* Between runs: has the daemon take the file that was just saved, and fails if it does not. */
bool harness_take_edit(struct harness *);

#endif
