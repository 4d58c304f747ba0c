/* The clients' requests: random, open-loop, and the same in every wave. */
#ifndef MIGRATION_LOAD_H
#define MIGRATION_LOAD_H

#include "request.h"

/* Shares of the requests that the server could answer with nothing else to do. The peak leaves
 * room for a shared core, which can halve in speed from one second to the next. */
#define LOAD_TROUGH 0.05
#define LOAD_PEAK 0.45

#define LOAD_WRITE_SHARE 0.3

struct load_shape {
    double wave_seconds; /* from trough to trough */
    double capacity;     /* requests a second */
    int64_t rows;        /* in the table */
    int64_t report_span; /* rows that one report reads */
    int64_t write_span;  /* rows that one write changes */
};

struct load {
    struct load_shape shape;
    struct request next;
    int wave;
    double offset; /* into the wave */
    int64_t steps; /* of transactions, so far */
    unsigned short random[3];
};

void load_start(struct load *, const struct load_shape *);
void load_advance(struct load *);

/* The mean over a wave. */
double load_writes_per_second(const struct load_shape *);

#endif
