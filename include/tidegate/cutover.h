/* What a cut-over gate is told, and what it answers. Shared by hosts and policies. */
#ifndef TIDEGATE_CUTOVER_H
#define TIDEGATE_CUTOVER_H

#include <tidegate/base.h>

#define TIDEGATE_REPLICAS_MAX 256

/* What frontiers and lags are counted in. */
enum tidegate_unit {
    TIDEGATE_MS = 1,
    TIDEGATE_BYTES,
    TIDEGATE_OFFSETS,
};

enum tidegate_role {
    TIDEGATE_OTHER, /* a burst replica, say: it sets no bar and opens no gate */
    TIDEGATE_OUTGOING,
    TIDEGATE_TARGET,
};

enum tidegate_mark {
    TIDEGATE_UNNAMED, /* the replica does not have this collection */
    TIDEGATE_AT,      /* `frontier` says how far it is */
    TIDEGATE_DONE,    /* finished, and so past every number */
};

/* One replica's own output progress on one collection. It comes in arrays, so it never grows. */
struct tidegate_position {
    uint32_t mark; /* enum tidegate_mark */
    bool has_as_of;
    int64_t frontier; /* negative is unknown */
    int64_t as_of;    /* the snapshot that a target must pass to be hydrated */
};

/* It comes in arrays, so it never grows. */
struct tidegate_replica {
    const char *id;
    uint32_t role; /* enum tidegate_role */
    int64_t age;   /* of the reading, in milliseconds */
    /* One per collection, in the same order for every replica. Not read for TIDEGATE_OTHER. */
    const struct tidegate_position *positions;
};

/* Owned by the host, and read only during the call. */
struct tidegate_cutover {
    uint32_t size;
    const char *id;
    bool has_started; /* otherwise the id keeps the start of its first call */
    int64_t started;  /* Unix milliseconds */
    int64_t need;     /* how many targets must be ready; 0 means 1 */
    bool throttled;   /* the host is holding the targets back, so give up on none */
    bool probe;       /* answer, but record nothing */
    /* The host's reading failed. It names the replicas that it last knew, which keeps their trends,
     * and no position is read. Such a call never commits: the deadline gives a rollback. */
    bool unread;
    size_t replica_count;
    const struct tidegate_replica *replicas;
    size_t collection_count;
    const char *const *collection_names; /* only for explanations; may be NULL */

    /* Since 1.1. An earlier call on this id may have reached the gate, so one that does not know it
     * says TIDEGATE_NOT_FOUND. Starting it afresh could undo an abort. */
    bool continues;
    char padding[7];
    /* Since 1.1, in milliseconds. For a host that only knows its targets' last reports, and calls
     * more often than those come. The policy then picks the calls to judge, and the rest are
     * `deferred`. A target that has reported no position cannot be ready. */
    int64_t report_interval; /* how often a target reports; 0 has every call judged */
    int64_t unchanged_for;   /* since the targets' positions last changed; 0 if they just have */
};

/* Closed. */
enum tidegate_ruling {
    TIDEGATE_CUTOVER_HOLD,
    TIDEGATE_CUTOVER_COMMIT,
    TIDEGATE_CUTOVER_ROLLBACK,
};

enum tidegate_cutover_reason {
    /* Of a hold. */
    TIDEGATE_CUTOVER_UNKNOWN,
    TIDEGATE_CUTOVER_UNHYDRATED,
    TIDEGATE_CUTOVER_LAGGING,
    TIDEGATE_CUTOVER_SETTLING,
    TIDEGATE_CUTOVER_AWAITING_APPROVAL,
    /* Of a commit. */
    TIDEGATE_CUTOVER_READY,
    /* Of a forced commit, or a rollback. */
    TIDEGATE_CUTOVER_TIMEOUT,
    /* Of a rollback. Only the library answers the last. */
    TIDEGATE_CUTOVER_NOT_CONVERGING,
    TIDEGATE_CUTOVER_ABORTED,
    /* Since 1.1. Of a hold: a target has bytes that no outgoing replica wrote. */
    TIDEGATE_CUTOVER_DIVERGED,
};

struct tidegate_verdict {
    uint32_t size;
    uint32_t ruling; /* enum tidegate_ruling */
    uint32_t reason; /* enum tidegate_cutover_reason */
    uint32_t unit;   /* enum tidegate_unit; set by the library */
    bool forced;     /* a commit at the deadline; set by the library */
    bool recalled;   /* an earlier call ended it, so only `lag` describes it below; likewise */

    /* TIDEGATE_NONE unless a target is hydrated, and also behind a finished collection. */
    int64_t lag;
    /* The reading that `reason` stands on, as indexes into the request, or TIDEGATE_NONE. */
    int64_t replica;
    int64_t collection;
    /* Each target is in one of these four. The hopeless are among the lagging, and the diverged
     * among the unknown. */
    uint32_t ready;
    uint32_t lagging;
    uint32_t unknown;
    uint32_t unhydrated;
    uint32_t hopeless;

    bool has_trend;
    double trend;     /* how `lag` changes in a second; negative is catching up */
    int64_t ready_in; /* an estimate in milliseconds, or TIDEGATE_NONE */

    /* Since 1.1, and set by the library. */
    int64_t decided; /* Unix milliseconds; TIDEGATE_NONE for a hold, or if that was not recorded */
    /* A recalled commit that this call's readings would give too. Act on no other recalled one. */
    bool confirmed;
    /* The policy chose not to judge this call. This is the last hold again, less its indexes. */
    bool deferred;
    char padding[6];
};

#endif
