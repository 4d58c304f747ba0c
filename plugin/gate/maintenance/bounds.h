/* Handing out a run's units in turn, within its bounds. */
#ifndef PLUGIN_GATE_MAINTENANCE_BOUNDS_H
#define PLUGIN_GATE_MAINTENANCE_BOUNDS_H

#include <tidegate/maintenance.h>

/* TIDEGATE_NONE is no bound. */
struct byte_bounds {
    int64_t run;
    int64_t unit;
};

/* Hands out the next unit that fits, deferring those that do not. With none left, the run is
 * exhausted, and it ends there unless it has something to publish. */
void hand_out(const struct byte_bounds *, const struct tidegate_submission *,
              struct tidegate_progress *, uint8_t *outcomes);

#endif
