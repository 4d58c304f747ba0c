/* Common ways to pace a job, each tuned with hindsight on the very run that it is scored on. */
#ifndef CLI_SIMULATE_MODEL_BASELINES_H
#define CLI_SIMULATE_MODEL_BASELINES_H

#include "simulate/model/server.h"

#define HARM_BUDGET 0.03

enum baseline_kind {
    BASELINE_FIXED,
    BASELINE_ON_OFF, /* one speed under a threshold and the floor over it, as migration tools do */
    BASELINE_STEP,
    BASELINE_AIMD,
    BASELINE_GRADIENT,
    BASELINE_COUNT,
};

struct run {
    const struct scenario *scenario;
    struct server_scale scale;
    const struct conditions *conditions; /* one for each tick */
    size_t ticks;
};

struct score {
    double share;
    double harm;
};

struct baseline {
    enum baseline_kind kind;
    double speed;  /* the fixed limit, or the one that is on */
    double target; /* a share of `busy` */
    double rise;   /* a share of the capacity, which is hindsight too */
    double fall;
    double weight; /* of a reading in the average */
    struct score score;

    double limit; /* for the next tick */
    double level; /* the average */
};

/* The setting that does most within the harm budget, or else the floor. It is at its start, so a
 * caller can play the run again with baseline_answer. */
struct baseline baseline_best(enum baseline_kind, const struct run *);

/* Moves `limit` after the server has run a tick. */
void baseline_answer(struct baseline *, const struct server *);

#endif
