/* The demo from start to end: calibration, the rehearsal and the migration. */
#ifndef MIGRATION_STORY_H
#define MIGRATION_STORY_H

#include <tidegate/base.h>

/* Works in the current folder. `seconds` is roughly the time under load. */
bool story_play(double seconds, struct tidegate_error *);

#endif
