/* The foreground's arrivals: random, open-loop, and the same in every wave. */
#ifndef DEMO_LOAD_H
#define DEMO_LOAD_H

#include <stdint.h>

/* Shares of the queries that the server could answer with nothing else to do. The peak leaves
 * room for a shared core, which can halve in speed from one second to the next. */
#define LOAD_TROUGH 0.05
#define LOAD_PEAK 0.45

struct load_shape {
    double wave_seconds; /* from trough to trough */
    double capacity;     /* queries a second */
    int64_t rows;        /* in the table */
    int64_t span;        /* rows that one query reads */
};

struct load {
    struct load_shape shape;
    double due;    /* the next query's arrival, in seconds from the start; INFINITY at the end */
    int64_t first; /* its first row */
    int wave;
    int waves;
    double offset; /* into the wave */
    unsigned short random[3];
};

void load_start(struct load *, const struct load_shape *, int waves);
void load_advance(struct load *);

/* Queries a second, this long after the start. */
double load_rate(const struct load_shape *, double seconds);

#endif
