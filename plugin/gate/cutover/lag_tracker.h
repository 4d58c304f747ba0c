/* Follows one target's lag from call to call, and feeds its trend.
 *
 * Only time in which the target lags and is free to catch up counts towards giving up. While it is
 * throttled, unhydrated or unknown, the tracker's clock stops. When counting resumes, the samples
 * may start a new segment, shifted to join the last one, so that what the lag did during the gap is
 * not taken for a trend. A ready call starts the tracker afresh. */
#ifndef PLUGIN_GATE_CUTOVER_LAG_TRACKER_H
#define PLUGIN_GATE_CUTOVER_LAG_TRACKER_H

#include "gate/cutover/readiness.h"
#include "gate/cutover/trend.h"

/* Change it only with the meaning of struct lag_tracker: a swap keeps memory by this tag. */
#define LAG_TRACKER_LAYOUT "tidegate.chase/2"

/* Zeroed, the target has not lagged yet. */
struct lag_tracker {
    bool is_running; /* the last call counted */
    bool was_held;   /* since then it has been throttled or unhydrated */
    bool is_infinite;
    double paused_for;
    int64_t first_lag; /* samples are differences from it, which a double holds exactly */
    double shift;      /* takes out what the lag did while time did not count */
    struct trend trend;
};

void lag_tracker_update(struct lag_tracker *, const struct target_reading *, bool throttled,
                        double elapsed, double window);

#endif
