#include "pacing_rivals.h"

#include <math.h>
#include <sys/param.h>

enum {
    FIXED_LIMITS = 200
};

struct tuning {
    double target; /* a share of `busy` */
    double rise;   /* a share of the capacity, which is hindsight too */
    double fall;
    double weight; /* of a reading in the average */
};

static const double targets[] = {0.3, 0.45, 0.6, 0.7, 0.8, 0.87, 0.94, 1};
static const double rises[] = {0.0005, 0.0015, 0.004, 0.01, 0.03};
static const double falls[] = {0.01, 0.03, 0.1, 0.25, 0.5};
static const double weights[] = {1, 0.3};

#define EACH_VALUE(value, array)                                                                   \
    for (const double *(value) = (array); (value) < (array) + sizeof(array) / sizeof *(array);     \
         (value)++)

static double next_limit(enum rival rival, const struct tuning *tuning, double capacity,
                         double limit, double level)
{
    double raised = limit + tuning->rise * capacity;

    switch (rival) {
    case RIVAL_STEP:
        if (level >= tuning->target)
            return limit - tuning->fall * capacity / 2;
        return level <= 0.9 * tuning->target ? raised : limit;
    case RIVAL_AIMD:
        return level >= tuning->target ? limit * (1 - tuning->fall) : raised;
    case RIVAL_GRADIENT:
        /* Scaled by the target over the signal, with an allowance to grow by. */
        return raised + 2 * tuning->fall * limit * (MAX(0.5, MIN(1, tuning->target / level)) - 1);
    default:
        return limit;
    }
}

static void try_tuning(enum rival rival, const struct tuning *tuning, const struct run *run,
                       double limit, struct score *best)
{
    struct server server = {run->scenario, run->scale};
    double level = 0;

    for (int tick = 0; tick < SCENARIO_TICKS; tick++) {
        server_run(&server, &run->conditions[tick], (int64_t)limit);
        level += tuning->weight * (server.reported - level);
        double next = next_limit(rival, tuning, run->scale.capacity, limit, level);
        /* Where `used` is offered, no rival winds up while the job is idle. */
        if (next < limit || run->scenario->is_terse || server.used >= floor(limit) / 2)
            limit = MAX((double)run->scale.min_limit, MIN((double)run->scale.max_limit, next));
    }
    if (server_harm(&server) <= HARM_BUDGET && server_share(&server) > best->share)
        *best = (struct score){server_share(&server), server_harm(&server)};
}

struct score rival_best(enum rival rival, const struct run *run)
{
    double least = (double)run->scale.min_limit;
    double most = MIN((double)run->scale.max_limit, run->scale.capacity);
    struct score best = {0};

    for (int step = 0; step < (rival == RIVAL_FIXED ? FIXED_LIMITS : 1); step++)
        try_tuning(RIVAL_FIXED, &(struct tuning){0}, run,
                   least + (most - least) * step / FIXED_LIMITS, &best);
    if (rival == RIVAL_FIXED)
        return best;
    EACH_VALUE (target, targets)
        EACH_VALUE (rise, rises)
            EACH_VALUE (fall, falls)
                EACH_VALUE (weight, weights)
                    try_tuning(rival, &(struct tuning){*target, *rise, *fall, *weight}, run, least,
                               &best);
    return best;
}
