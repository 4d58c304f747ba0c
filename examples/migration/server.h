/* The serving thread. Requests and the copy's batches share it, in the order they fall due. */
#ifndef MIGRATION_SERVER_H
#define MIGRATION_SERVER_H

#include "backfill.h"
#include "daemon.h"
#include "expected.h"
#include "feed.h"
#include "load.h"
#include "routing.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    SAMPLES_PER_WAVE = 12,
    UNTIL_MIGRATED = 0, /* as a number of waves. Only such a run asks the gate. */
};

struct outcome {
    double rows_per_second;
    double p99;
    double share_over_bound;
    size_t requests; /* answered */
    bool ran_out_of_rows;
    struct request_counts counts[CLIENT_KINDS];
};

struct server {
    /* The caller sets these, and leaves the last four alone until server_finish. */
    int waves;
    int samples_per_wave;
    int split_after; /* waves that count in `outcomes[0]`, with the rest in the next; or 0 */
    const struct daemon *daemon;
    struct store *stores; /* one for each side */
    struct backfill *backfill;
    struct expected *expected;
    const struct load_shape *shape;

    struct feed feed;
    pthread_t thread;
    atomic_bool stopping;
    bool succeeded;
    struct outcome outcomes[2];
    struct tidegate_error error;
};

/* The caller then reads the feed, which ends when the run does. */
bool server_start(struct server *, struct tidegate_error *);

/* Cuts the run short if it has not ended. */
bool server_finish(struct server *, struct tidegate_error *);

#endif
