/* The scripted operator. It only writes files, and the daemon finds out by itself. */
#ifndef MIGRATION_EDITS_H
#define MIGRATION_EDITS_H

#include "calibration.h"
#include "config.h"

enum {
    WAVES_PER_POLICY = 2 /* the operator swaps the policy after this many */
};

/* Writes the first file. */
bool edits_begin(struct config *, const struct calibration *, struct tidegate_error *);

/* Makes the edit, if any, that follows this sample, counted from the start of the demo. */
bool edits_after_sample(struct config *, int number, struct tidegate_error *);

/* Turns pacing off. */
bool edits_fix_limit(struct config *, int64_t limit, struct tidegate_error *);

/* Turns pacing back on around `rate`, and sets the gate's terms for this load. */
bool edits_plan_migration(struct config *, const struct load_shape *, double rate,
                          struct tidegate_error *);

#endif
