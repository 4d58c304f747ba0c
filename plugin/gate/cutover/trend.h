/* A lag over time, in bounded memory, and whether it is coming down. */
#ifndef PLUGIN_GATE_CUTOVER_TREND_H
#define PLUGIN_GATE_CUTOVER_TREND_H

#include <tidegate/base.h>

enum {
    TREND_POINTS = 64
};

/* The mean of the samples in one stretch of time. */
struct trend_point {
    double time;
    double lag;
    float weight;
    bool starts_segment; /* its level cannot be compared with earlier points' */
};

/* Zeroed, it is empty. Times are counted milliseconds. */
struct trend {
    double counted;
    double last_lag;
    double fell_at; /* when a sample was last below the one before */
    size_t count;
    struct trend_point points[TREND_POINTS];
};

/* Of parallel least-squares lines, one through each segment. */
struct slope {
    bool known;
    double per_ms;
    double error; /* its standard error */
    double mean_lag;
};

/* `window` is how long a lag must fail to fall before the gate gives up. */
void trend_add(struct trend *, double elapsed, double lag, bool starts_segment, double window);

/* Over the newest points, for forecasts. */
struct slope trend_lately(const struct trend *);

/* After one window, a lag that has never fallen is hopeless, and one that clearly falls, however
 * slowly, is not. A noisy lag is hopeless once its line shows no fall, and the noise could not hide
 * a fall that reaches the goal within 24 windows. `goal` is the lag to be reached, or infinity
 * where any fall at all is progress. */
bool trend_is_hopeless(const struct trend *, double window, double goal);

#endif
