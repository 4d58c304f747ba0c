/* One target's pursuit of its reference: which of its calls count towards giving up. */
#ifndef PLUGIN_GATE_CUTOVER_LAG_TRACKER_H
#define PLUGIN_GATE_CUTOVER_LAG_TRACKER_H

#include "gate/cutover/readiness.h"
#include "gate/cutover/trend.h"

/* Change it with the meaning of struct chase. */
#define CHASE_LAYOUT "tidegate.chase/2"

/* Zeroed, the target has not lagged yet. */
struct chase {
    bool is_running; /* the last call counted */
    bool was_held;   /* since then it has been throttled or unhydrated */
    bool is_endless;
    double paused_for;
    int64_t first_lag; /* samples are differences from it, which a double holds exactly */
    double shift;      /* takes out what the lag did while time did not count */
    struct trend trend;
};

void chase_follow(struct chase *, const struct target_reading *, bool throttled, double elapsed,
                  double window);

#endif
