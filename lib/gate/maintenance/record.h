/* A run's record in memory. It is constant once shared, so a change makes a new one. */
#ifndef LIB_GATE_MAINTENANCE_RECORD_H
#define LIB_GATE_MAINTENANCE_RECORD_H

#include "util/arena.h"

#include <sha2.h>
#include <stdatomic.h>
#include <tidegate/host/maintenance.h>

enum {
    RUN_STATE_COUNT = TIDEGATE_RUN_UNSETTLED + 1,
    OUTCOME_COUNT = TIDEGATE_DEFERRED_CONFLICT + 1,
    NONCE_BYTES = 16,
};

struct digest {
    char text[SHA256_DIGEST_STRING_LENGTH];
};

/* What was submitted, shared by all of a run's records. */
struct plan {
    atomic_size_t references;
    struct arena arena;
    struct tidegate_submission submission;
    struct digest digest;
    size_t size; /* as it counts against the caps */
};

struct record {
    struct tidegate_run shown;
    atomic_size_t references;
    struct plan *plan;
    struct tidegate_progress progress;
    struct digest last_call; /* empty if no call may be repeated */
    int64_t sequence;        /* the gate's count of changes, when this one was made */
    char head[TIDEGATE_ID_MAX + 1];
    char nonce[2 * NONCE_BYTES + 1];
    uint8_t outcomes[];
};

/* These give one reference. NULL means no memory. */
struct record *record_create(const struct tidegate_submission *, const struct digest *);
struct record *record_copy(const struct record *);
struct record *record_retain(struct record *);

/* Accepts NULL. */
void record_release(struct record *);

size_t submission_size(const struct tidegate_submission *);

/* The first unit at or after `from` whose outcome differs, or the count of units. */
size_t changed_unit(const struct record *, const struct record *other, size_t from);

#define EACH_CHANGED_UNIT(unit, record, other)                                                     \
    for (size_t unit = changed_unit(record, other, 0);                                             \
         (unit) < (record)->plan->submission.unit_count;                                           \
         (unit) = changed_unit(record, other, (unit) + 1))

/* What a restart makes of a run that has not ended. */
void record_cut_short(struct record *);

static inline bool has_ended(const struct record *record)
{
    return record->progress.state > TIDEGATE_RUN_PUBLISHING;
}

static inline bool is_active(const struct record *record)
{
    return !has_ended(record) && !record->progress.unresolved;
}

#endif
