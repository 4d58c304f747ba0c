/* A model of a server that a foreground load and one paced job share, and the job's score. */
#ifndef CLI_SIMULATE_MODEL_SERVER_H
#define CLI_SIMULATE_MODEL_SERVER_H

#include "simulate/model/sensor.h"

#include <tidegate/monitor.h>

enum {
    /* A lag is measured up to this many ticks. */
    SERVER_LAG_MAX = 1024
};

struct server_scale {
    double capacity; /* in the job's unit */
    int64_t min_limit;
    int64_t max_limit;
};

/* Start with only `scenario` and `scale` set. Levels are multiples of `busy`. */
struct server {
    const struct scenario *scenario;
    struct server_scale scale;

    /* After the last tick. */
    double level;    /* the truth */
    double reported; /* what the host reads: noisy, averaged, late and scraped */
    double used;
    double demand;
    int64_t ideal; /* the clairvoyant limit: the highest that holds the level at 1 or under */

    double work;
    double ideal_work;
    double requests;
    double harmed; /* requests that met a level above 1, and would not have at the floor */

    int64_t ticks;
    double pace;
    double backlog;
    double backlog_at_floor;
    int64_t oldest;                 /* the tick whose work a backlog has reached */
    double arrived[SERVER_LAG_MAX]; /* all the work that had come by each recent tick */
    struct sensor sensor;
};

/* Runs one tick under that limit. */
void server_run(struct server *, const struct conditions *, int64_t limit);

/* What its host would tell a monitor with that `busy`. */
struct tidegate_readings server_readings(const struct server *, double busy);

/* Work done over the clairvoyant limit's, and the share of requests that were harmed. While the
 * level would pass 1 even at the floor, work above that limit counts for nothing. */
double server_share(const struct server *);
double server_harm(const struct server *);

#endif
