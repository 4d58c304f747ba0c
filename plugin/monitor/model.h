/* What a server's signal does, learned as it runs.
 *
 * The slack is log(busy / signal). It falls by `cost` for each unit of work, and by `demand_cost`
 * for each unit of foreground demand, and otherwise wanders. A Kalman filter tracks all three. */
#ifndef PLUGIN_MONITOR_MODEL_H
#define PLUGIN_MONITOR_MODEL_H

#include <stdbool.h>
#include <stdint.h>

enum {
    SLACK,
    COST,
    DEMAND_COST,
    UNKNOWNS,
};

struct model {
    double estimate[UNKNOWNS];
    double covariance[UNKNOWNS][UNKNOWNS];
    double work; /* the rate that the last reading was taken under */

    /* Variances of the slack. */
    double noise;  /* of one reading */
    double wander; /* of its own drift in one tick */

    double jitter; /* of what a change in demand is taken to do */
    double trend;  /* the slack's slow drift in a tick, apart from the work */

    /* Misses are readings less forecasts, in standard deviations. */
    double last_miss;
    double recent_miss;
    double unrest; /* 1 when the load has just shifted; it fades */
    double fit;    /* a fading log-likelihood, to compare models by */
    double misfit; /* what is not yet in `fit`, as a product: a logarithm is slow */
    uint64_t age;  /* in ticks */
};

struct observation {
    double slack;
    bool is_clipped; /* too far from busy to say anything about noise */
    double demand;
    double demand_change;
};

/* `elasticity` is a first guess at how much slack all of the present work takes. */
void model_start(struct model *, double slack, double work, double elasticity);

void model_learn(struct model *, const struct observation *, double work);

/* How strongly the last few readings say that the load is rising; 0 or less if they do not. */
double model_surge(const struct model *);

/* The variance of the slack as it is now. */
double model_doubt(const struct model *);

/* The slack that there would be with no work. */
double model_headroom(const struct model *);

#endif
