/* When the work will be done, from how fast what remains of it has been falling. */
#ifndef LIB_MONITOR_FORECAST_H
#define LIB_MONITOR_FORECAST_H

#include "core/clock.h"

#include <tidegate/monitor.h>

/* Zeroed, it has had no reading. */
struct forecast {
    struct tidegate_reading remaining;
    int64_t read_at; /* the monitor's elapsed time */
    /* Sums that fade together. */
    double done;
    double milliseconds;
};

void forecast_add(struct forecast *, double remaining, int64_t elapsed);

/* In Unix milliseconds, or TIDEGATE_NONE with no progress to go by. */
int64_t forecast_finish(const struct forecast *, const struct instance_clock *);

/* `deadline` may be TIDEGATE_NONE. */
bool forecast_misses(const struct forecast *, const struct instance_clock *, int64_t deadline);

#endif
