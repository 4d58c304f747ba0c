/* What a cluster's primary serves, and whether keys have moved between two looks at it. */
#ifndef REDIS_JOBS_DELETE_SHARD_H
#define REDIS_JOBS_DELETE_SHARD_H

#include "api.h"

#include <tidegate/base.h>

enum {
    SLOT_COUNT = 16384
};

struct shard {
    uint64_t slots[SLOT_COUNT / 64];
    int64_t importing_slot; /* one of them, or TIDEGATE_NONE */
    bool is_exporting;

    /* These show a migration that was rolled back, and a slot that left and returned. */
    int64_t epoch;
    int64_t restore_calls;
    int64_t migrate_calls;
};

int shard_read(struct context *, struct shard *, struct tidegate_error *);

bool shard_may_have_received(const struct shard *before, const struct shard *after);
bool shard_may_have_sent(const struct shard *before, const struct shard *after);

/* The share of its slots that a scan has covered, when it is `within` of the way through `slot`. */
double shard_progress(const struct shard *, int slot, double within);

/* Calls of Valkey's CLUSTER FLUSHSLOT, for which the server has no event. */
int64_t shard_count_flushes(struct context *);

#endif
