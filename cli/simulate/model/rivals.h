/* Common ways to pace a job, each tuned with hindsight on the very run that it is scored on. */
#ifndef CLI_SIMULATE_MODEL_RIVALS_H
#define CLI_SIMULATE_MODEL_RIVALS_H

#include "simulate/model/server.h"

#define HARM_BUDGET 0.03

enum rival_kind {
    RIVAL_FIXED,
    RIVAL_ON_OFF, /* one speed under a threshold and the floor over it, as migration tools do */
    RIVAL_STEP,
    RIVAL_AIMD,
    RIVAL_GRADIENT,
    RIVAL_COUNT,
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

struct rival {
    enum rival_kind kind;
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
 * caller can play the run again with rival_answer. */
struct rival rival_best(enum rival_kind, const struct run *);

/* Moves `limit` after the server has run a tick. */
void rival_answer(struct rival *, const struct server *);

#endif
