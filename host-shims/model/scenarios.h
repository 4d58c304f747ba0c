/* Kinds of server and load, free of any unit. Times are in ticks. */
#ifndef MODEL_SCENARIOS_H
#define MODEL_SCENARIOS_H

#include <stdbool.h>

enum {
    SCENARIO_TICKS = 3600,
    SCENARIO_DELAY_MAX = 600,
};

/* How the signal answers the server's utilisation. */
enum response {
    RESPONSE_QUEUE,
    RESPONSE_LINEAR,
    RESPONSE_CLIFF,
    RESPONSE_BACKLOG, /* it adds up, as a replica's lag does */
};

enum load_shape {
    LOAD_DAILY,
    LOAD_STEADY,
    LOAD_SHIFTS,
    LOAD_BURSTS,
    LOAD_OVERLOAD,
};

struct scenario {
    const char *name;
    const char *summary;
    enum load_shape load;
    enum response response;
    double base;     /* the idle signal, as a share of `busy` */
    double noise;    /* the standard deviation of the logarithm of a reading's error */
    double outliers; /* the share of readings that are far too high */
    double drift;    /* the share of its capacity that the server loses, and then regains */
    int delay;       /* before a reading arrives */
    int window;      /* over which the host averages its signal */
    int inertia;     /* the time constant with which the job follows its limit */
    bool stalls;     /* the job sometimes does nothing */
    bool is_terse;   /* the host offers neither `used` nor `demand` */
};

/* Ends with a zeroed one. The first is the default. */
extern const struct scenario scenarios[];

/* NULL if there is none. */
const struct scenario *scenario_find(const char *name);

#endif
