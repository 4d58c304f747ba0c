/* One line for each sample, with as much bar as the terminal has room for. */
#ifndef MIGRATION_TIMELINE_H
#define MIGRATION_TIMELINE_H

#include "calibration.h"
#include "feed.h"

void timeline_print_heading(void);
void timeline_print(const struct calibration *, double seconds, const struct sample *);

#endif
