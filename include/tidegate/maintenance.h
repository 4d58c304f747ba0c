/* A bounded run over a resource's units, and the calls that drive it. Shared by hosts and
 * policies. */
#ifndef TIDEGATE_MAINTENANCE_H
#define TIDEGATE_MAINTENANCE_H

#include <tidegate/base.h>

/* The longest name of a resource, a unit, a principal or a kind of work, in bytes of UTF-8. */
#define TIDEGATE_SUBJECT_MAX 4096

/* It comes in arrays, so it never grows. */
struct tidegate_work_unit {
    const char *name;
    int64_t bytes;
};

struct tidegate_submission {
    uint32_t size;
    const char *id;
    const char *resource;
    const char *principal; /* who asked; may be NULL */
    const char *work;      /* the kind of maintenance; may be NULL */
    bool has_max_hold;     /* otherwise the gate's applies */
    int64_t max_hold;      /* in milliseconds */
    size_t unit_count;
    const struct tidegate_work_unit *units;
};

/* Closed. */
enum tidegate_run_state {
    TIDEGATE_RUN_ACCEPTED,
    TIDEGATE_RUN_RUNNING,
    TIDEGATE_RUN_PUBLISHING,
    /* These have ended. */
    TIDEGATE_RUN_SUCCEEDED,
    TIDEGATE_RUN_FAILED,
    TIDEGATE_RUN_CANCELLED,
    TIDEGATE_RUN_INTERRUPTED,
    TIDEGATE_RUN_UNSETTLED, /* the history that could settle it was deleted */
};

enum tidegate_outcome {
    TIDEGATE_UNIT_PENDING,
    /* A host reports one of these three. */
    TIDEGATE_UNIT_OPTIMIZED,
    TIDEGATE_UNIT_UNCHANGED,
    TIDEGATE_UNIT_FAILED,
    /* The gate defers a unit for one of these. */
    TIDEGATE_DEFERRED_HOLD,
    TIDEGATE_DEFERRED_RUN_BYTES,
    TIDEGATE_DEFERRED_UNIT_BYTES,
    TIDEGATE_DEFERRED_CONFLICT, /* since 1.1: it was optimized, and then a writer changed it */
};

/* How far a run is. A unit is an index into the submission's, or TIDEGATE_NONE. */
struct tidegate_progress {
    uint32_t size;
    uint32_t state;  /* enum tidegate_run_state */
    bool unresolved; /* publishing, and only the resource's history can say how it went */
    bool exhausted;  /* no more units will be handed out */
    int64_t max_hold;
    int64_t held; /* milliseconds from the first `next` to the latest call; set by the library */

    int64_t unit;       /* the one that the host is working on */
    int64_t stopped_at; /* where a bound stopped the run, and the next one starts */
    /* These four are not kept over a restart, since no run goes on after one. */
    int64_t first_unit;
    int64_t units_passed; /* handed out or deferred */
    int64_t units_run;
    int64_t bytes_run;

    char cursor[TIDEGATE_ID_MAX + 1]; /* the first commit that a walk did not visit, or empty */
    char padding[7];
    int64_t retries; /* since 1.1; not kept over a restart */
};

enum tidegate_publication {
    TIDEGATE_MAYBE_COMMITTED,
    TIDEGATE_COMMITTED,
    TIDEGATE_NOT_COMMITTED,
};

/* It comes in arrays, so it never grows. */
struct tidegate_commit {
    const char *id;
    const char *parent; /* the first one; NULL for none */
    const char *nonce;  /* NULL if it carries none */
};

enum tidegate_run_op {
    TIDEGATE_RUN_NEXT,
    TIDEGATE_RUN_PUBLISH,
    TIDEGATE_RUN_FINISH,
    TIDEGATE_RUN_CANCEL,
    TIDEGATE_RUN_RESOLVE,
    /* Since 1.1, after the last unit. A writer came first, and the host is sure that it has made no
     * commit. The run fails, or is running again and may publish on a new head with a new nonce. */
    TIDEGATE_RUN_RETRY,
};

/* Each op reads `id` and its own members. */
struct tidegate_run_event {
    uint32_t size;
    uint32_t op; /* enum tidegate_run_op */
    const char *id;
    bool is_no_retry; /* a repeat of the last call is then a conflict */

    /* next, after the first: the unit last handed out, and an enum tidegate_outcome */
    const char *unit;
    uint32_t outcome;
    /* publish: the commit that the work is based on */
    const char *head;
    /* finish: an enum tidegate_publication */
    uint32_t publication;
    /* resolve: one page of first-parent history, newest first, from the head or the cursor */
    const char *resource;
    bool gone; /* or that the resource was deleted */
    size_t commit_count;
    const struct tidegate_commit *commits;
    /* retry: optimized units that a writer has changed, by rising index. Since 1.1. */
    size_t conflict_count;
    const int64_t *conflicts;
};

/* A run's record at one moment. Constant, and owned by the library. */
struct tidegate_run {
    uint32_t size;
    const char *id;
    /* NULL for an old run, of which only the id and the state are kept. */
    const struct tidegate_submission *submission;
    const struct tidegate_progress *progress;
    const uint8_t *outcomes; /* an enum tidegate_outcome per unit */
    /* Empty until it is publishing. The host's one commit carries `nonce`, and is the direct
     * child of `head`. */
    const char *head;
    const char *nonce;
    int64_t submitted; /* Unix milliseconds */
    int64_t updated;
};

#endif
