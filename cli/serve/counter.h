/* A counter's growth per second, from successive samples of it. */
#ifndef CLI_SERVE_COUNTER_H
#define CLI_SERVE_COUNTER_H

#include <stdbool.h>

enum {
    /* A counter that may be cached, and has no rate yet, is idle once it has been still this long.
     */
    COUNTER_SLOWEST_REFRESH_SECONDS = 120,
    COUNTER_LONG_STILL_SAMPLES = 16,
    COUNTER_EARLIER_WINDOWS = 2,
};

enum counter_certainty {
    COUNTER_UNKNOWN,
    COUNTER_QUIET,    /* it stands still, but may only be waiting for its next refresh */
    COUNTER_AT_LEAST, /* the true rate may be higher */
    COUNTER_KNOWN,
};

struct counter_sample {
    double value;
    double seconds;   /* since the last sample; above 0 */
    bool is_live;     /* it is known never to be a cached copy */
    bool is_stamped;  /* `seconds` comes from the source's own timestamps */
    bool follows_gap; /* samples were lost since the last */
};

struct counter_span {
    double growth;
    double seconds;
};

/* Zeroed, it has had no sample. */
struct counter {
    enum counter_certainty certainty;
    double rate;

    bool has_value;
    double value;
    double peak; /* what it last fell from, until it is back there */

    bool has_moved;
    bool is_idle;       /* it has stood still for longer than a refresh would explain */
    bool has_woken;     /* the last sample ended that, or a gap */
    int stepping;       /* above 0 for a few moves after it last stood still */
    int still_samples;  /* since it last moved, up to COUNTER_LONG_STILL_SAMPLES */
    double still_for;   /* the same in seconds */
    double usual_pause; /* seconds between moves */

    /* The growth since a move, which the next rate is taken from. */
    struct {
        bool is_open;
        double growth;
        double seconds;
        double doubt; /* how long before it was seen that move may have happened */
    } window;
    struct counter_span earlier[COUNTER_EARLIER_WINDOWS]; /* the latest first */
};

enum counter_step {
    COUNTER_CONTINUED, /* what it gained on its last value is real growth */
    COUNTER_BEGAN,
    COUNTER_FELL,
};

enum counter_step counter_take(struct counter *, const struct counter_sample *);

#endif
