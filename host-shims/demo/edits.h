/* The scripted operator. It only writes files, and the daemon finds out by itself. */
#ifndef DEMO_EDITS_H
#define DEMO_EDITS_H

#include "calibration.h"

/* Writes the first file, and puts the next policy version beside it. */
bool edits_begin(const struct calibration *, struct tidegate_error *);

/* Makes the edit, if any, that follows this sample of the paced run. */
bool edits_after_sample(const struct calibration *, int number, struct tidegate_error *);

/* Turns pacing off. */
bool edits_fix_limit(int64_t limit, struct tidegate_error *);

#endif
