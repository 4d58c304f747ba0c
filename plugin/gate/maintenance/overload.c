#include "overload.h"

/* Overload is an average at its busy level, or the override at `force_min_at`. Neither counts once
 * it is stale. */
const char *overload_judge(const struct tidegate_run_start *start)
{
    const struct tidegate_monitor_facts *monitor = start->monitor;
    bool is_overloaded = monitor->force_min_at.known && monitor->override.known &&
                         monitor->override.value >= monitor->force_min_at.value &&
                         monitor->override_age < monitor->stale_after;

    for (size_t index = 0; index < monitor->signal_count; index++) {
        const struct tidegate_signal_facts *signal = &monitor->signals[index];

        is_overloaded |= signal->busy > 0 && signal->age < monitor->stale_after &&
                         signal->smoothed.known && signal->smoothed.value >= signal->busy;
    }
    return is_overloaded ? "sees overload" : NULL;
}
