#include "simulate/model/sensor.h"

#include <math.h>
#include <sys/param.h>

static double averaged(struct sensor *sensor, int length, double measured)
{
    if (length < 2)
        return measured;
    double *slot = &sensor->window[sensor->ticks % length];

    sensor->total += measured - *slot;
    *slot = measured;
    /* The running total keeps a trace of rounding after the window has gone to zero. */
    return sensor->total < 1e-9 ? 0 : sensor->total / (double)MIN(sensor->ticks + 1, length);
}

static double delayed(struct sensor *sensor, int delay, double value)
{
    if (!delay)
        return value;
    sensor->in_transit[sensor->ticks % (delay + 1)] = value;
    return sensor->in_transit[MAX(sensor->ticks - delay, 0) % (delay + 1)];
}

double sensor_read(struct sensor *sensor, const struct scenario *scenario, double measured)
{
    double value = delayed(sensor, scenario->delay, averaged(sensor, scenario->window, measured));

    if (!sensor->ticks || ++sensor->age >= scenario->scrape) {
        sensor->age = 0;
        sensor->reading = scenario->resolution > 0
                              ? floor(value / scenario->resolution) * scenario->resolution
                              : value;
    }
    sensor->ticks++;
    return sensor->reading;
}
