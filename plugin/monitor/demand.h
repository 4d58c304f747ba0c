/* Answering a change in the foreground's demand before any signal shows it. */
#ifndef PLUGIN_MONITOR_DEMAND_H
#define PLUGIN_MONITOR_DEMAND_H

#include <stdbool.h>

/* Starts as zeros. */
struct demand {
    bool has_come;
    double last;
    double level; /* the readings, less their noise */
    double noise;
    bool was_strained;
    int unsettled_for; /* ticks, after a steep rise */
    double strains;    /* how many ticks have had a signal over `busy` */
    double straining;  /* the mean demand at the recent ones */

    /* A fading regression of the work that fits on the demand. */
    double lessons; /* how many points it has had */
    double mean_level;
    double mean_work;
    double variance;
    double covariance;
};

/* Takes a reading, and gives the work that its change makes room for, or takes away if negative. */
double demand_follow(struct demand *, double reading, bool is_strained);

/* The work that should fit under the present demand, or 0 before any lesson. */
double demand_expect(const struct demand *);

/* How far the demand is under that at which signals have passed `busy`, from 0 to 1. */
double demand_relief(const struct demand *);

/* Records that this much work held a signal at its aim, under the present demand. */
void demand_learn(struct demand *, double work);

#endif
