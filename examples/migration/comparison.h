/* The first part: the same load beside two paced copies and two fixed ones, which are thrown away.
 * The output calls it the rehearsal. */
#ifndef MIGRATION_COMPARISON_H
#define MIGRATION_COMPARISON_H

#include "edits.h"
#include "harness.h"

enum {
    PACED_WAVES = 2 * WAVES_PER_POLICY,
    COMPARISON_WAVES = PACED_WAVES + 2,
};

/* `paced_rate` gets the rows a second that pacing found room for. */
bool comparison_run(struct harness *, double *paced_rate);

#endif
