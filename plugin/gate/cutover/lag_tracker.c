#include "gate/cutover/lag_tracker.h"

/* A gap in the readings shorter than this share of the window does not end a segment: short
 * segments show little through noise. */
static const double brief_gap = 1.0 / 16;

void lag_tracker_update(struct lag_tracker *tracker, const struct target_reading *target,
                        bool throttled, double elapsed, double window)
{
    bool is_infinite = target->lag == LAG_INFINITE;

    if (target->state == TARGET_READY ||
        (target->state == TARGET_LAGGING && is_infinite != tracker->is_infinite))
        *tracker = (struct lag_tracker){.is_infinite = is_infinite};
    if (target->state != TARGET_LAGGING || throttled) {
        tracker->is_running = false;
        tracker->was_held |= throttled || target->state == TARGET_UNHYDRATED;
        tracker->paused_for += elapsed;
        return;
    }

    if (!tracker->trend.count && !is_infinite)
        tracker->first_lag = (int64_t)target->lag;
    double lag = is_infinite ? -target->unfinished_frontier
                             : (double)((int64_t)target->lag - tracker->first_lag);
    /* A fall while the target was only out of sight is still progress. */
    bool rose_unseen = tracker->paused_for + elapsed > brief_gap * window &&
                       lag + tracker->shift > tracker->trend.last_lag;
    bool starts_segment = !tracker->is_running && (tracker->was_held || rose_unseen);
    if (starts_segment)
        tracker->shift = tracker->trend.last_lag - lag;
    trend_add(&tracker->trend, tracker->is_running ? elapsed : 0, lag + tracker->shift,
              starts_segment, window);
    tracker->is_running = true;
    tracker->was_held = false;
    tracker->paused_for = 0;
}
