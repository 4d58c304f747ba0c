/* How often a signal brings news. A scraped value repeats between scrapes, and so does a signal
 * that stands still; only a host that times its samples can tell the two apart. */
#ifndef PLUGIN_MONITOR_CADENCE_H
#define PLUGIN_MONITOR_CADENCE_H

#include <tidegate/policy/monitor.h>

/* Starts as zeros. Gaps and `age` are in ticks. */
struct cadence {
    int samples; /* counted only until the period is known */
    double age;
    double usual_gap;

    /* A pause or an outage stops the count of ticks, but not the ages that a host gives, in ms. */
    bool has_missed_ticks; /* since the last new sample; the caller sets it */
    int64_t given_age;
    int64_t replaced_at_age; /* of the sample before */
};

/* What one tick's reading is worth. */
struct news {
    double period;   /* the ticks that one sample stands for */
    double slowness; /* its logarithm */
    double weight;   /* as a sample: 1 if new, 0 if repeated, and a little if it stands still */
    bool is_blind;   /* it repeats, and nothing yet says how long that may go on */
    bool is_overdue; /* the next sample should have come by now */
};

struct news cadence_hear(struct cadence *, const struct tidegate_signal_sample *);

#endif
