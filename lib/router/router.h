/* The library's half of a router: what holds whichever policy is loaded. */
#ifndef LIB_ROUTER_ROUTER_H
#define LIB_ROUTER_ROUTER_H

#include "core/clock.h"
#include "core/instance.h"
#include "core/shared_state.h"
#include "gate/cutover/milestone.h"
#include "router/backend_table.h"

enum {
    SHORT_TEXT = 32,
    PINS_BATCH = 256, /* how many may expire in one hold of the lock */
};

/* The usual answer to one choice, worked out beforehand. Sending and rejecting then take the same
 * steps, with no branch to mispredict. */
struct cached_answer {
    char backend[SHORT_TEXT];
    char reason[SHORT_TEXT];
    uint32_t routing;
    uint32_t rejection;
    uint32_t counter;     /* in a counter shard */
    uint32_t destination; /* counted from 1; 0 for none */
    /* The answer stands only while this is TIDEGATE_BACKEND_READY. */
    const _Atomic uint32_t *state;
};

/* A backend as one file defines it. */
struct destination {
    const char *name;
    struct backend *backend;
    uint32_t initial; /* enum tidegate_backend_state */
    bool enabled;
    bool is_new; /* the file before this one lacked it */
};

/* Constant once prepared. */
struct router_rules {
    uint64_t generation;
    int (*route)(const struct tidegate_route_call *, struct tidegate_choice *);
    const void *config;
    uint32_t attribute_count;
    uint32_t destination_count;
    uint32_t rejection_count;
    uint32_t milestone_count;
    bool is_arbitrated;
    struct destination *destinations; /* by name */
    const char **rejections;
    struct cached_answer *cached; /* the destinations, no route, and the rejections */
    const char **attributes;
    struct milestone **milestones;
    const atomic_bool **reached; /* of each milestone, one load nearer */
    int64_t queue_limit;
    int64_t queue_timeout;
    int64_t pin_limit;
    int64_t pin_timeout; /* 0 for never */
};

struct waiter {
    struct id_link link;
    struct waiter *next_out;
    struct backend *backend; /* NULL once a reload has removed or disabled it */
    int64_t since;
    enum tidegate_release release;
    char backend_name[TIDEGATE_NAME_MAX + 1];
};

/* It belongs to the instance, not to a binding: callers count in it while the file lacks the
 * router, and queued ids must still come back after a reload drops it. */
struct router_state {
    struct backend_table *table;
    const struct tidegate_shared_memory *heap; /* the backend table's */
    struct counter_shard *queue_shard;         /* NULL until an id has queued */
    uint64_t state_changes;                    /* the backend table's count at the last sweep */
    struct instance_clock clock;
    struct id_table queue; /* in arrival order */
    bool queue_is_stale;   /* more than its oldest ids may be due */
    atomic_bool has_waiters;
};

extern const struct kind router_kind;
extern const struct tidegate_setting router_library_settings[];

int router_prepare(struct preparation *, struct binding *);
extern const struct tidegate_metric router_metrics[];
void router_publish(const struct binding *, struct sample_writer *);
bool router_start_instance(struct instance *);
void router_end_instance(struct instance *);
void callers_free(struct tidegate *);

/* Gives TIDEGATE_NONE if the file has no such backend. */
int32_t destination_find(const struct router_rules *, const char *name);

/* These two need the heap's lock. False means no memory. */
bool queue_add(struct router_state *, const char *id, struct backend *);
/* Fails the ids of every backend that `rules`, which may be NULL, does not serve. */
void queue_fail_unserved(struct router_state *, const struct router_rules *rules);

enum {
    /* No enum tidegate_result: the store has the backend as closed. */
    STORED_AS_CLOSED = -1
};

/* Sets the state of `backend`, unless that is NULL, and visits the ids that are due. With no lock
 * held. STORED_AS_CLOSED means that nothing was done. */
int queue_sweep(struct instance *, int64_t now, const char *backend, uint32_t to,
                tidegate_release_visitor *, void *context, struct tidegate_error *);

/* These three need router_lock, and a clock that has been advanced. */
int64_t pins_time(const struct router_state *);
/* Finds a pin and counts it as used. One that has been idle too long ends instead. */
const struct pin *pins_use(const struct router_state *, const struct router_rules *,
                           const char *name);
/* Ends up to `most` idle pins, and says whether there may be more. */
bool pins_expire(const struct router_state *, const struct router_rules *, size_t most);
/* The same for every router, with no lock held. */
void pins_upkeep(struct tidegate *);

/* Under the instance's lock. `values` is by the rules' attribute indexes. Gives the destination
 * in `backend_index`. */
int route_locked(const struct binding *, const struct tidegate_text *values,
                 const struct tidegate_ticket *, struct tidegate_route *, struct tidegate_error *);

/* Checks a host's arguments, and leaves a rejection in the route. A NULL ticket becomes a plain
 * one. */
int route_begin(const struct tidegate_ticket **, struct tidegate_route *, struct tidegate_error *);

static inline bool is_router(const struct binding *binding)
{
    return binding->kind->section == SECTION_ROUTERS;
}

static inline const struct router_rules *router_rules(const struct binding *binding)
{
    debug_assert(is_router(binding));
    return binding->rules;
}

static inline struct router_state *router_state(const struct instance *instance)
{
    debug_assert(instance->section == SECTION_ROUTERS);
    return instance->section_state;
}

/* As instance_lock, and the backend table's too. Nothing may log under it. */
static inline const struct binding *router_lock(struct instance *instance)
{
    const struct binding *binding = instance_lock(instance);

    heap_lock(router_state(instance)->heap);
    return binding;
}

static inline void router_unlock(struct instance *instance)
{
    heap_unlock(router_state(instance)->heap);
    instance_unlock(instance);
}

#endif
