/* The second part: a table moves to the new store under load, and the clients check it. */
#ifndef MIGRATION_MIGRATION_H
#define MIGRATION_MIGRATION_H

#include "harness.h"

enum {
    MIGRATION_WAVES = 2 /* roughly: it lasts until the gate has opened */
};

/* On a fresh table, sized for a copy at `paced_rate` rows a second. */
bool migration_run(struct harness *, double paced_rate);

#endif
