/* Kinds of server and load, free of any unit. Times are in ticks. */
#ifndef CLI_SIMULATE_MODEL_SCENARIOS_H
#define CLI_SIMULATE_MODEL_SCENARIOS_H

#include <stdbool.h>

enum {
    SCENARIO_TICKS = 3600,
    /* The longest delay, window or scrape period. */
    SCENARIO_DELAY_MAX = 600,
};

/* How the signal answers the server's utilisation. */
enum response {
    RESPONSE_QUEUE,
    RESPONSE_LINEAR,
    RESPONSE_CLIFF,
    RESPONSE_BACKLOG, /* excess work adds up, as a replica's lag in bytes does */
    RESPONSE_LAG,     /* the age of the oldest such work, as a replica's lag in seconds is */
    RESPONSE_QUOTA,   /* excess work stalls everyone, as under a container's processor quota */
};

enum load_shape {
    LOAD_DAILY,
    LOAD_STEADY,
    LOAD_SHIFTS,
    LOAD_BURSTS,
    LOAD_OVERLOAD,
    LOAD_PHASES, /* quiet and busy by turns */
};

/* Zero is the usual value of each. */
struct scenario {
    const char *name;
    const char *summary;
    enum load_shape load;
    enum response response;

    /* The server. */
    double knee;    /* the utilisation at which it reaches `busy`, or a backlog grows; 0.85 */
    double buffer;  /* the backlog that reaches `busy`, in ticks of the server's work; 1 */
    double base;    /* the idle signal, as a share of `busy` */
    double drift;   /* the share of its capacity that it loses, and then regains */
    double hiccups; /* the share of ticks in which it loses much of its capacity */
    int periods;    /* of a quota in one tick; the signal then shows the worst of them */

    /* The job. */
    double inertia;      /* the time constant with which it follows its limit */
    double max_share;    /* the most of the server that it takes, however high its limit; 3 */
    double costly_steps; /* the chance of one, such as a new file, in a full tick of work */

    /* The foreground. */
    double ramp;       /* the most that the load moves in a tick; no bound */
    double jitter;     /* the size of its slow random drift in a tick; 1% of the load */
    double burstiness; /* its relative noise from one tick to the next, and the server's */
    int phase;         /* the length of each, for LOAD_PHASES */

    /* The signal. */
    int reports;       /* between a replica's reports; its backlog seems to grow meanwhile */
    int window;        /* over which the host averages it, as a rate over a range does */
    int delay;         /* before a reading arrives */
    double noise;      /* the standard deviation of the logarithm of a reading's error */
    double outliers;   /* the share of readings that are far too high */
    double resolution; /* a reading is rounded down to a multiple of this share of `busy` */
    int scrape;        /* between new readings; the last one repeats meanwhile */

    bool is_terse;   /* the host offers neither `used` nor `demand` */
    bool has_nights; /* the foreground stops for a quarter of the time, and the signal reads 0 */
    bool stalls;     /* the job sometimes does nothing */
};

/* Ends with a zeroed one. The first is the default. */
extern const struct scenario scenarios[];

/* NULL if there is none. */
const struct scenario *scenario_find(const char *name);

static inline double scenario_knee(const struct scenario *scenario)
{
    return scenario->knee > 0 ? scenario->knee : 0.85;
}

#endif
