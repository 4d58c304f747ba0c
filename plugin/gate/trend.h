/* A lag over time, in bounded memory, and whether it is coming down. */
#ifndef PLUGIN_GATE_TREND_H
#define PLUGIN_GATE_TREND_H

#include <tidegate/base.h>

enum {
    TREND_POINTS = 64
};

/* The mean of the samples in one stretch of time. */
struct trend_point {
    double time;
    double lag;
    double weight;
};

/* Zeroed, it is empty. Times are counted milliseconds. */
struct trend {
    double counted;
    double stretch;        /* how long a point takes samples for */
    double stretch_opened; /* when the newest point began to */
    size_t count;
    struct trend_point points[TREND_POINTS];
};

/* A least-squares line through the points. */
struct slope {
    bool known;
    double per_ms;
    double error; /* its standard error */
};

/* `window` is the time over which hope is judged. About four of them are remembered. */
void trend_add(struct trend *, double elapsed, double lag, double window);

/* Over the newest points, for forecasts. */
struct slope trend_lately(const struct trend *);

/* `needed` is the slope that would just meet the deadline. */
bool trend_is_hopeless(const struct trend *, double window, double needed);

#endif
