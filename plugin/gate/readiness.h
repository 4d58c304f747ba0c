/* Where each target of a cut-over stands, from one set of readings. */
#ifndef PLUGIN_GATE_READINESS_H
#define PLUGIN_GATE_READINESS_H

#include <tidegate/cutover.h>

struct readiness_rules {
    bool lag_gate;
    int64_t allowed_lag;
    int64_t max_age;
};

/* In order of rank: a target stands where its worst collection does. */
enum standing {
    STANDING_READY,
    STANDING_LAGGING,
    STANDING_UNHYDRATED,
    STANDING_UNKNOWN,
};

/* The lag behind a finished collection. */
#define LAG_ENDLESS UINT64_MAX

struct target_reading {
    enum standing standing;
    int64_t replica;
    int64_t collection; /* the worst one, or TIDEGATE_NONE */
    uint64_t lag;       /* on that collection */
    /* The mean frontier on collections with an endless lag: all there is to follow there. */
    double endless_frontier;
    double endless_count;
};

struct readiness {
    /* No target can be judged: there are no collections, or one has no fresh reference. */
    bool is_blind;
    int64_t blind_replica;
    int64_t blind_collection;
    size_t target_count;
    struct target_reading targets[TIDEGATE_REPLICAS_MAX];
};

void readiness_assess(const struct readiness_rules *, const struct tidegate_cutover *,
                      struct readiness *);

#endif
