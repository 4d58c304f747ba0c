/* The feedback loop of one signal: the limit that would hold it a margin under `busy`.
 *
 *     limit = base - gain * (level - aim)
 *
 * The base is a moving average of the limits that were applied, over as long as the signal takes
 * to answer. That makes this a PI controller with external reset: it cannot wind up while a bound,
 * an operator or another signal holds the limit. */
#ifndef PLUGIN_MONITOR_LOOP_H
#define PLUGIN_MONITOR_LOOP_H

#include "monitor/profile.h"

/* Starts as zeros. */
struct loop {
    struct cadence cadence;
    struct profile profile;
    double base;
    double peak;  /* a fading maximum of the base */
    double borne; /* the highest base that has been applied since the signal last moved */

    /* An error is the level less the aim. */
    double last_error;
    double recent_error;
    double climb;          /* samples for which there has been room, without a break */
    double far_room;       /* how lately there was a great deal */
    double wariness;       /* grows when such room ends in overload */
    double overloaded_for; /* in samples */
    bool has_met_aim;

    bool governs; /* the caller's: this loop's limit was the lowest at the last tick */

    /* Of the last tick. */
    double inertia; /* the profile's, or more if the host says that the signal is a backlog */
    double margin;
    double delay; /* in ticks */
    bool is_timed;
    bool is_overdue;
};

/* What the loops are told of the job, in the limit's unit. */
struct job {
    double applied;
    double floor;
    double freed;    /* by a fall in demand; negative after a rise */
    double expected; /* to fit under the present demand; 0 if unknown */
    double unspent;  /* the limit that the CPU quota allows, if that caused the last stall; or 0 */
    double relief;   /* the share of past harm that was due to a higher demand */
    bool is_unsettled; /* demand has just risen steeply */
    bool reports_use;
    bool is_short; /* the work takes under half of the limit */
    bool is_at_floor;
    bool is_at_ceiling;
};

/* Goes on from a limit that someone else has set. */
void loop_restart(struct loop *, double limit);

/* The sample must be known. The answer may be out of any bounds, or negative. */
double loop_decide(struct loop *, const struct tidegate_signal_sample *, const struct job *);

#endif
