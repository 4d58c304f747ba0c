/* The copy: first a snapshot of every order, then the tail of those that changed meanwhile. */
#ifndef MIGRATION_BACKFILL_H
#define MIGRATION_BACKFILL_H

#include "store.h"

struct backfill {
    struct store *from;
    struct store *to;
    int64_t total;    /* orders in the snapshot */
    int64_t batch;    /* the most rows at a time */
    int64_t copied;   /* of the snapshot */
    int64_t replayed; /* the last position in the old store's log of changes that is copied */
};

/* Starts afresh, with `rows` orders in the old store and none in the new. */
bool backfill_reset(struct backfill *, int64_t rows, struct tidegate_error *);

/* Copies up to that many rows. */
bool backfill_step(struct backfill *, int64_t rows, struct tidegate_error *);

/* Copies all that is left of the tail, unpaced. */
bool backfill_drain(struct backfill *, struct tidegate_error *);

/* The position of the old store's latest change, or 0. */
bool backfill_head(const struct backfill *, int64_t *position, struct tidegate_error *);

/* Rows copied so far, of both kinds. */
int64_t backfill_work(const struct backfill *);

#endif
