#include "gate/maintenance/bounds.h"

#include <string.h>

static int64_t pass_unit(const struct tidegate_submission *submission,
                         struct tidegate_progress *progress)
{
    return (progress->first_unit + progress->units_passed++) % (int64_t)submission->unit_count;
}

/* The first unit that runs is spared the run's bounds, so that every run gets something done. */
static enum tidegate_outcome deferral(const struct byte_bounds *bounds,
                                      const struct tidegate_progress *progress, int64_t bytes)
{
    if (progress->units_run && progress->held >= progress->max_hold)
        return TIDEGATE_DEFERRED_HOLD;
    if (bounds->unit != TIDEGATE_NONE && bytes > bounds->unit)
        return TIDEGATE_DEFERRED_UNIT_BYTES;
    if (progress->units_run && bounds->run != TIDEGATE_NONE &&
        bytes > bounds->run - progress->bytes_run)
        return TIDEGATE_DEFERRED_RUN_BYTES;
    return TIDEGATE_UNIT_PENDING;
}

void hand_out(const struct byte_bounds *bounds, const struct tidegate_submission *submission,
              struct tidegate_progress *progress, uint8_t *outcomes)
{
    size_t count = submission->unit_count;

    progress->unit = TIDEGATE_NONE;
    while (progress->units_passed < (int64_t)count) {
        int64_t unit = pass_unit(submission, progress);
        int64_t bytes = submission->units[unit].bytes;

        outcomes[unit] = progress->stopped_at == TIDEGATE_NONE ? deferral(bounds, progress, bytes)
                                                               : outcomes[progress->stopped_at];
        if (outcomes[unit] == TIDEGATE_UNIT_PENDING) {
            progress->unit = unit;
            progress->units_run++;
            if (__builtin_add_overflow(progress->bytes_run, bytes, &progress->bytes_run))
                progress->bytes_run = INT64_MAX;
            return;
        }
        if (outcomes[unit] != TIDEGATE_DEFERRED_UNIT_BYTES && progress->stopped_at == TIDEGATE_NONE)
            progress->stopped_at = unit;
    }
    progress->exhausted = true;
    if (!memchr(outcomes, TIDEGATE_UNIT_OPTIMIZED, count))
        progress->state = memchr(outcomes, TIDEGATE_UNIT_FAILED, count) ? TIDEGATE_RUN_FAILED
                                                                        : TIDEGATE_RUN_SUCCEEDED;
}
