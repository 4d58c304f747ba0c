/* What a router keeps from one generation to the next: backends, pins and counts. */
#ifndef LIB_ROUTER_BACKEND_TABLE_H
#define LIB_ROUTER_BACKEND_TABLE_H

#include "util/id_table.h"

#include <stdatomic.h>
#include <sys/types.h>
#include <tidegate/host/backends.h>

enum {
    REJECTION_COUNT = TIDEGATE_REJECTED_BACKEND_REMOVED + 1,
    RELEASE_COUNT = TIDEGATE_RELEASE_EXPIRED + 1,
    /* Room for one file's backends beside its successor's. */
    BACKEND_SLOTS = 2 * TIDEGATE_BACKENDS_MAX,
};

/* Never freed while the backend table lives, only reused, so that a route may read it with no lock.
 */
struct backend {
    struct id_link link;
    struct backend *older;
    char name[TIDEGATE_NAME_MAX + 1];
    uint32_t slot;
    _Atomic uint32_t state; /* enum tidegate_backend_state */
    bool is_defined;
    atomic_bool is_stored; /* as closed, or it may be; any other state must first remove that */
    atomic_size_t claims;  /* by generations, retired ones too, since a route may be inside them */
    uint64_t pins;

    uint64_t
        sent_offset; /* added to its slot's counter shards, which may have served another backend */
    _Atomic uint64_t queued;
    _Atomic uint64_t rejected[REJECTION_COUNT];
};

/* One thread's part of the counters, so that routes share no cache line. Readers sum them all. */
struct counter_shard {
    struct counter_shard *older;
    pid_t owner; /* 0 while it is free */
    /* Rejections before any backend was chosen, and then what each slot was sent. */
    _Atomic uint64_t counts[REJECTION_COUNT + BACKEND_SLOTS];
    /* By slot, and under the lock. Here, it stops counting when its process dies. */
    uint32_t queue_depths[BACKEND_SLOTS];
};

struct pin {
    struct id_link link;
    struct backend *backend;
    int64_t used_at; /* by pins_time */
};

/* Zeroed, it is empty. The instance's lock and then its heap's guard it, and each call here that
 * takes that heap needs both. */
struct backend_table {
    struct id_link link; /* among those that processes share */
    size_t users;
    uint64_t state_changes;
    uint64_t releases[RELEASE_COUNT];
    struct id_table backends;
    struct backend *newest_backend;
    uint32_t slots_used;
    struct id_table pins; /* under a `pin_timeout`, the idlest first */
    uint64_t expired_pins;
    struct counter_shard *newest_shard;
    uint64_t rejected[REJECTION_COUNT]; /* as a counter shard's, for routes that have none */
};

/* Finds the backend or makes it, for the file being loaded. One that is not defined at present
 * starts again from `initial`, or closed if it is stored. Returns TIDEGATE_NO_MEMORY, or
 * TIDEGATE_BUSY with no slot free. */
int backend_table_claim(const struct tidegate_shared_memory *heap, struct backend_table *,
                        const char *name, uint32_t initial, struct backend **);

/* Needs no lock. */
static inline void backend_unclaim(struct backend *backend)
{
    atomic_fetch_sub(&backend->claims, 1);
}

/* A counter shard that is given back keeps its counts. NULL means no memory. */
struct counter_shard *backend_table_take_shard(const struct tidegate_shared_memory *heap,
                                               struct backend_table *);
uint64_t backend_table_sent(const struct backend_table *, const struct backend *);
uint64_t backend_table_queue_depth(const struct backend_table *, const struct backend *);

bool backend_table_pin(const struct tidegate_shared_memory *heap, struct backend_table *,
                       const char *pin, struct backend *, int64_t time);
void backend_table_end_pin(const struct tidegate_shared_memory *heap, struct backend_table *,
                           struct pin *);
bool backend_table_unpin(const struct tidegate_shared_memory *heap, struct backend_table *,
                         const char *pin);

/* The router has left the file. */
void backend_table_clear(const struct tidegate_shared_memory *heap, struct backend_table *);
/* With a heap, it must never have had a backend. */
void backend_table_free(const struct tidegate_shared_memory *heap, struct backend_table *);

static inline void count_single_writer(_Atomic uint64_t *counter)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

static inline void count_atomically(_Atomic uint64_t *counter)
{
    atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
}

#endif
