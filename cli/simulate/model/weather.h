/* What happens to a model server whatever its limit is. One seed gives every policy the same. */
#ifndef CLI_SIMULATE_MODEL_WEATHER_H
#define CLI_SIMULATE_MODEL_WEATHER_H

#include "simulate/model/scenarios.h"

#include <stdint.h>

struct conditions {
    double load;     /* the foreground's, as a share of the server's full capacity */
    double health;   /* the share of that capacity that the server has now */
    double error;    /* what a reading is multiplied by */
    double miscount; /* and what the demand is */
    double crest;    /* by how much the worst period of a quota passes the mean */
    double luck;     /* from 0 to 1, against the job's `lumps` */
    bool is_stalled; /* the job */
};

struct weather {
    const struct scenario *scenario;
    unsigned short generator[3];
    int64_t tick;
    int64_t next_change;
    double level;
    double load; /* before its noise */
    double jitter;
};

struct weather weather_start(const struct scenario *, uint32_t seed);
struct conditions weather_next(struct weather *);

#endif
