/* The first part: the same load beside two paced copies and two fixed ones, which are thrown away.
 */
#ifndef MIGRATION_REHEARSAL_H
#define MIGRATION_REHEARSAL_H

#include "stage.h"

enum {
    WAVES_PER_POLICY = 2,
    PACED_WAVES = 2 * WAVES_PER_POLICY,
    REHEARSAL_WAVES = PACED_WAVES + 2,
};

/* `paced_rate` gets the rows a second that pacing found room for. */
bool rehearsal_play(struct stage *, double *paced_rate);

#endif
