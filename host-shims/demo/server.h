/* The serving thread. Queries and backfill batches share it, in the order they fall due. */
#ifndef DEMO_SERVER_H
#define DEMO_SERVER_H

#include "backfill.h"
#include "latencies.h"
#include "load.h"

#include <pthread.h>
#include <stdatomic.h>
#include <tidegate/host.h>

enum {
    SAMPLES_PER_WAVE = 12
};

/* One slice of a run. */
struct sample {
    int number;     /* from 1 */
    double queries; /* answered, a second */
    double p99;     /* milliseconds */
    int64_t limit;  /* in force at its end */
    int64_t copied; /* since the backfill began */
};

struct outcome {
    double rows_per_second;
    double p99;
    double share_over_bound;
    size_t queries;
    bool ran_out_of_rows;
};

struct server {
    /* The caller sets these, and leaves what they point to alone until server_finish. */
    struct tidegate_monitor *monitor;
    struct backfill *backfill;
    const struct load_shape *shape;
    int waves;

    int samples[2]; /* a pipe of struct sample, so that a slow terminal delays no query */
    pthread_t thread;
    atomic_bool stopping;
    bool succeeded;
    struct outcome outcome;
    struct tidegate_error error;
};

/* The caller then reads samples[0], which ends when the run does. */
bool server_start(struct server *, struct tidegate_error *);

/* Cuts the run short if it has not ended. */
bool server_finish(struct server *, struct tidegate_error *);

#endif
