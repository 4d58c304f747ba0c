/* How long a limit takes to reach the signal. Several guesses are each followed by a model, and
 * the one that forecasts best is used. */
#ifndef PLUGIN_MONITOR_RESPONSE_H
#define PLUGIN_MONITOR_RESPONSE_H

#include "monitor/model.h"

#include <tidegate/monitor.h>

enum {
    /* The first guess is that the signal follows `used`. The rest follow the limit. */
    BY_USE,
    GUESSES = 8,
    LIMITS_KEPT = 16,
};

struct response {
    struct model models[GUESSES];
    int best;
    bool knows_use;
    double limits[LIMITS_KEPT]; /* those applied, newest first */
    double demand;              /* the last that was known, or 0 */
    double use_ratio;           /* the share of a limit that work takes when it is not starved */
    int use_streak;             /* how many ticks running it has erred one way */
};

void response_start(struct response *, double slack, double applied, double elasticity);
void response_learn(struct response *, struct observation, const struct tidegate_readings *,
                    double applied);

static inline const struct model *response_model(const struct response *response)
{
    return &response->models[response->best];
}

/* The limit that gives this rate of work, as the best model counts it. */
static inline double response_limit_for(const struct response *response, double work)
{
    return response->best == BY_USE ? work / response->use_ratio : work;
}

/* In ticks, beyond the first. */
double response_delay(const struct response *);

#endif
