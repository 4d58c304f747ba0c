/* The demo from start to end: calibration, the comparison and the migration. */
#ifndef MIGRATION_DEMO_H
#define MIGRATION_DEMO_H

#include <tidegate/base.h>

/* Works in the current folder. `seconds` is roughly the time under load. */
bool demo_run(double seconds, struct tidegate_error *);

#endif
