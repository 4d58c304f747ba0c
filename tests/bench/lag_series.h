/* Seeded series of lags, played to a cut-over gate to see when it gives up. */
#ifndef BENCH_LAG_SERIES_H
#define BENCH_LAG_SERIES_H

#include <tidegate/host.h>

/* A gate for each window that a series may draw. */
#define SERIES_CONFIG                                                                              \
    "gates = { w1 = { kind = \"cutover\"; give_up_after = \"1m\"; timeout = \"99h\"; };"           \
    "w5 = { kind = \"cutover\"; give_up_after = \"5m\"; timeout = \"99h\"; };"                     \
    "w15 = { kind = \"cutover\"; give_up_after = \"15m\"; timeout = \"99h\"; };"                   \
    "w60 = { kind = \"cutover\"; give_up_after = \"1h\"; timeout = \"99h\"; }; };\n"

enum course {
    FLAT,
    GROWING,
    STALLING,
    /* From here on the target catches up. */
    CLOSING_FAST,
    CLOSING_SLOWLY,
    RISING_FIRST,
    COURSE_COUNT,
};

enum noise {
    WHITE,
    UNIFORM,
    WANDERING,
    SAWTOOTH,
    SINE,
    SPIKES,
    STAIRCASE,
    NOISE_COUNT,
};

extern const char *const course_names[COURSE_COUNT];
extern const char *const noise_names[NOISE_COUNT];

struct series {
    enum course course;
    enum noise noise;
    double amplitude; /* as a share of the first lag */
    unsigned seed;    /* draws the window, the calls' interval, and any blips and throttling */
};

/* Counted windows from the start, or the stall, until the gate gave up. Infinity if the target
 * caught up or outlasted 30 windows, and NaN if a call failed. */
double series_play(struct tidegate *, struct series);

#endif
