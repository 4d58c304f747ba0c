/* Where `serve` gets a monitor's readings. */
#ifndef CLI_SERVE_SOURCE_H
#define CLI_SERVE_SOURCE_H

#include "serve/source_settings.h"

#include <stdatomic.h>
#include <tidegate/host/controls.h>

/* What the monitor asks of one read. */
struct source_terms {
    int64_t stale_after;
    struct tidegate_reading stop_at;
    /* A read that is only a lower bound counts from this level up. */
    struct tidegate_reading partial_from;
    bool forgets_lost_series; /* an operator has resumed or reloaded since the last read */
    bool heeds_demand;        /* a NaN is idleness if no requests are arriving */
};

/* That no requests arrive says nothing of a backlog, and a guard cannot be marked as one. */
static inline bool source_signal_heeds_demand(const struct tidegate_monitor_status *status,
                                              size_t index)
{
    return status->signals[index].busy > 0 && !status->is_backlog[index];
}

/* Blocks, so it runs on a thread of its own. A missing reading comes with its cause, unless a
 * counter only needs more samples. A partial read may give both a reading and a cause. */
struct tidegate_reading source_read(struct source *, const struct source_terms *,
                                    const atomic_bool *cancelled, struct tidegate_error *cause);

/* For a read that left `if_idle` known. If `demand`, read at the same time, shows that no requests
 * are arriving, this replaces the reading and clears the cause. Otherwise it rewords the cause. */
void source_explain_nan(struct source *, const struct source_terms *,
                        struct tidegate_reading demand, struct tidegate_reading *reading,
                        struct tidegate_error *cause);

/* For `status`. NULL for IDLENESS_NONE. */
const char *source_idleness_text(enum idleness);

/* Frees all that reads have left in it. */
void source_forget(struct source *);

/* When the value of the read that has just returned was measured, in monotonic milliseconds.
 * False if it may be a copy of an older one. */
bool source_measured_at(const struct source *, int64_t *at);

/* The lower bound that a read gives by outlasting its timeout. Only a probe has one. */
struct tidegate_reading source_timed_out(const struct source *);

/* The reading in place of a read that has not returned: that bound, if it holds the job back. */
struct tidegate_reading source_abandoned(const struct source *, const struct source_terms *,
                                         bool is_stopped);

#endif
