/* Turning the limit that the law wants into a whole one, which matters where a unit is a large part
 * of the job, such as a worker. */
#ifndef PLUGIN_MONITOR_ROUNDING_H
#define PLUGIN_MONITOR_ROUNDING_H

#include <stdint.h>

/* Starts as zeros. */
struct rounding {
    double remainder; /* steps of less than 1 add up */
    double debt;      /* rises that are withheld, after one more unit proved too much */
    double usual;     /* a short average of `worst` */
    int trial_ticks;  /* for which overload is still blamed on the last unit */
};

/* `worst` is the worst reading's share of its `busy`. The answer is never on the other side of
 * `limit` from `wanted`, and never negative. */
int64_t rounding_step(struct rounding *, int64_t limit, double wanted, double worst);

#endif
