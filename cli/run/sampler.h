/* Reads one source again and again on a thread of its own, and keeps the worst reading for the next
 * tick. The lock of the pacing state guards it. */
#ifndef CLI_RUN_SAMPLER_H
#define CLI_RUN_SAMPLER_H

#include "run/pacing_state.h"
#include "serve/source.h"

/* What has been seen since the last take. */
struct sample {
    struct tidegate_reading reading;
    struct tidegate_reading demand;
    bool is_lower_bound;
    bool has_gaps; /* a read gave no reading */
    bool is_timed;
    int64_t measured_at;         /* monotonic milliseconds */
    struct tidegate_error fault; /* no code if a counter only needs more samples */
};

struct sampler {
    struct pacing_state *state;
    struct source *source;
    struct source *demand; /* NULL for none */
    struct source_terms terms;
    int64_t interval; /* microseconds, as the other times are */
    bool is_sparing;  /* about one probe for each tick will do */

    int64_t read_began; /* 0 between reads */
    uint64_t reads;
    int64_t next_bound_at; /* when the read in progress may next count as a reading */
    bool has_news;
    struct sample sample;
};

/* Returns an exit code. */
int sampler_start(struct sampler *);

/* False if there is nothing new. A read that has not returned is news once it has taken too long,
 * so a stall counts while it lasts. */
bool sampler_take(struct sampler *, int64_t now, struct sample *);

#endif
