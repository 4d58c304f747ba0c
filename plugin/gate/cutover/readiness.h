/* Where each target of a cut-over stands, from one set of readings. */
#ifndef PLUGIN_GATE_CUTOVER_READINESS_H
#define PLUGIN_GATE_CUTOVER_READINESS_H

#include <tidegate/cutover.h>

struct readiness_rules {
    bool lag_gate;
    int64_t allowed_lag;
    int64_t max_age;
    bool copies_bytes; /* so a target cannot lead, as a faster one can in other units */
};

/* In order of rank: a target stands where its worst collection does. */
enum target_state {
    TARGET_READY,
    TARGET_LAGGING,
    TARGET_UNHYDRATED,
    TARGET_UNKNOWN,
    TARGET_DIVERGED,
};

/* The lag behind a finished collection. */
#define LAG_INFINITE UINT64_MAX

struct target_reading {
    enum target_state state;
    int64_t replica;
    int64_t collection; /* the worst one, or TIDEGATE_NONE */
    uint64_t lag;       /* on that collection */
    /* The mean frontier on collections with an infinite lag: all there is to follow there. */
    double unfinished_frontier;
    double unfinished_count;
    int64_t diverged_at; /* the frontier at which it was found to have diverged, or 0 */
};

struct readiness {
    /* No target can be judged: there are no collections, or an outgoing replica's reading is
     * missing, unknown or old. */
    bool lacks_reference;
    int64_t missing_replica;
    int64_t missing_collection;
    size_t target_count;
    struct target_reading targets[TIDEGATE_REPLICAS_MAX];
};

/* `diverged_at` has, for each target, what the last call left in that member. */
void readiness_assess(const struct readiness_rules *, const struct tidegate_cutover *,
                      const int64_t *diverged_at, struct readiness *);

#endif
