/* What happens to a model server whatever its limit is. One seed gives every policy the same. */
#ifndef CLI_SIMULATE_MODEL_ENVIRONMENT_H
#define CLI_SIMULATE_MODEL_ENVIRONMENT_H

#include "simulate/model/scenarios.h"

#include <stdint.h>

struct conditions {
    double load;        /* the foreground's, as a share of the server's full capacity */
    double health;      /* the share of that capacity that the server has now */
    double error;       /* what a reading is multiplied by */
    double miscount;    /* and what the demand is */
    double peak_excess; /* by how much the worst period of a quota passes the mean */
    double step_draw;   /* from 0 to 1, against the job's `costly_steps` */
    bool is_stalled;    /* the job */
};

struct environment {
    const struct scenario *scenario;
    unsigned short generator[3];
    int64_t tick;
    int64_t next_change;
    double level;
    double load; /* before its noise */
    double jitter;
};

struct environment environment_start(const struct scenario *, uint32_t seed);
struct conditions environment_next(struct environment *);

#endif
