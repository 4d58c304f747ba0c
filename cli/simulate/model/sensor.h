/* What becomes of a model server's signal on its way to the monitor. */
#ifndef CLI_SIMULATE_MODEL_SENSOR_H
#define CLI_SIMULATE_MODEL_SENSOR_H

#include "simulate/model/environment.h"

/* Starts as zeros. */
struct sensor {
    int64_t ticks;
    int age; /* of the last reading, in ticks since it was scraped */
    double reading;
    double total; /* of the window */
    double window[SCENARIO_DELAY_MAX];
    double in_transit[SCENARIO_DELAY_MAX + 1];
};

/* Takes one tick's measurement, and gives what the host reads. */
double sensor_read(struct sensor *, const struct scenario *, double measured);

#endif
