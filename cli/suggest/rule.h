/* Chooses a signal's `busy` from its past minutes.
 *
 * No history shows where clients would start to suffer. It does show what they already meet at an
 * ordinary peak, so `busy` goes a little above that:
 *
 * 1. A minute's level is its 90th percentile, which a few wild readings do not move. A policy keeps
 *    nearly all readings under `busy`, so the median would leave the job no room.
 * 2. Only minutes with no job count. A paced job holds the signal near the old `busy`, so each
 *    suggestion would be higher than the last.
 * 3. A minute at 0 says nothing of load. One at over five times the level that a third of the
 *    minutes reach is an outage. Both are left out.
 * 4. The ordinary peak is the 95th percentile of the rest, which a short incident does not move.
 * 5. `busy` passes that peak by a quarter of the rise from a quiet minute, or by a tenth if that is
 *    more. A share of the whole peak would be too much for a signal that is mostly a fixed base.
 *
 * Each doubt is settled towards a lower `busy`, which costs the job time and the clients nothing.
 */
#ifndef CLI_SUGGEST_RULE_H
#define CLI_SUGGEST_RULE_H

#include "suggest/evidence.h"

enum {
    SUGGESTION_MINUTES_MIN = 10,
    OUTAGE_FACTOR = 5,
};

enum refusal {
    REFUSAL_NONE,
    REFUSAL_TOO_LITTLE,
    REFUSAL_JOB_RAN,
    REFUSAL_LIMIT_MOVED, /* nothing says whether a job ran, but it looks as if one did */
    REFUSAL_ZERO,
    REFUSAL_FLAT,
    REFUSAL_SATURATED,
};

/* What set `busy`, given the peak. */
enum headroom {
    HEADROOM_OF_RISE,
    HEADROOM_TENTH,
    HEADROOM_ONE_MORE, /* the signal counts in small whole numbers */
    HEADROOM_CEILING,  /* a quarter of the way to `ceiling` */
    HEADROOM_STOP_AT,
};

struct suggestion {
    enum refusal refusal;
    enum headroom headroom;
    double busy;
    double ceiling; /* 1 or 100 if the signal may be a share or a percentage; otherwise 0 */

    /* Levels, among the minutes that were used. */
    double quiet;
    double typical;
    double peak;
    double outage_level;
    double peak_with_outages;

    /* Counts of minutes. Those that were read are the sum of the next five. */
    size_t read;
    size_t used;
    size_t with_job; /* or perhaps with one, where others surely had none */
    size_t stopped;
    size_t zero;
    size_t outages;
    int hours; /* of the day's 24, those that have a minute with no job */

    bool job_is_unknown; /* in the minutes that were used */
    bool peak_is_of_all; /* the minutes with a job had a lower peak, which is taken instead */
};

/* False means no memory. */
bool suggest_busy(const struct evidence *, size_t signal, struct suggestion *);

#endif
