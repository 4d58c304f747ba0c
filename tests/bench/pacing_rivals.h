/* Common control laws, each tuned with hindsight on the very run that it is scored on. */
#ifndef PACING_RIVALS_H
#define PACING_RIVALS_H

#include "server.h"

#define HARM_BUDGET 0.03

enum rival {
    RIVAL_FIXED,
    RIVAL_STEP,
    RIVAL_AIMD,
    RIVAL_GRADIENT,
    RIVAL_COUNT,
};

struct run {
    const struct scenario *scenario;
    struct server_scale scale;
    struct conditions conditions[SCENARIO_TICKS];
};

struct score {
    double share;
    double harm;
};

/* The best of a grid of settings among those within the harm budget, or else the floor's. */
struct score rival_best(enum rival, const struct run *);

#endif
