/* The library's half of a maintenance gate: what holds whichever policy is loaded. */
#ifndef LIB_GATE_MAINTENANCE_MAINTENANCE_H
#define LIB_GATE_MAINTENANCE_MAINTENANCE_H

#include "core/clock.h"
#include "gate/gate.h"
#include "gate/maintenance/record.h"
#include "store/store.h"

struct maintenance_rules {
    int64_t abandon_after;
    size_t keep_records;
    struct instance *monitor; /* NULL when the gate names none */
};

struct maintenance_state {
    struct instance_clock clock;
    bool is_leaving; /* a reload is about to drop the gate, so no run may start */
    int64_t sequence;

    /* Those that are kept whole, least recently changed first. */
    struct record **records;
    size_t count;
    size_t capacity;

    /* Of the active run, in the gate's elapsed time. */
    int64_t called_at;
    int64_t hold_began;
    bool is_forsaken; /* its runner has let the writers in and gone */

    int64_t runs[RUN_STATE_COUNT]; /* every id, the old ones too */
    uint64_t outcomes[OUTCOME_COUNT];
    uint64_t holds;
    double held_seconds;
    double last_hold_seconds;
};

/* The checks that need no lock. */
int submission_check(const struct tidegate_submission *, struct tidegate_error *);
int run_event_check(const struct tidegate_run_event *, struct tidegate_error *);
struct digest submission_digest(const struct tidegate_submission *);
struct digest run_event_digest(const struct tidegate_run_event *);

/* Gives a reference, or NULL if there has been no such run. */
int book_find(const struct binding *, const char *id, struct record **, struct tidegate_error *);
/* The same, but an unknown id is TIDEGATE_NOT_FOUND. */
int book_require(const struct binding *, const char *id, struct record **, struct tidegate_error *);
/* Stores the record and then installs it, in place of `before`, which is NULL for a new run. On
 * failure nothing has changed. */
int book_write(const struct binding *, const struct record *before, struct record *,
               struct tidegate_error *);
int book_restore(struct binding *, struct store *);
void book_free(void *memory);

/* Inside a transaction. Those that return false ran out of memory. */
void stored_run_write(struct store *, const char *gate, const struct record *before,
                      const struct record *);
void stored_run_shorten(struct store *, const char *gate, const char *id);
bool stored_run_read_short(struct store *, const char *gate, const char *id, struct record **);
bool stored_runs_read(struct store *, const char *gate,
                      bool (*take)(void *context, struct record *), void *context);
void stored_runs_count(struct store *, const char *gate, int64_t counts[RUN_STATE_COUNT]);
/* Leaves `unit` empty if the last run on the resource was not stopped by a bound. */
void stored_resume_point(struct store *, const char *gate, const char *resource,
                         char unit[TIDEGATE_SUBJECT_MAX + 1]);

/* For a runner that could not store its run's end: the next submit abandons the run at once. */
void run_forsake(struct tidegate_gate *, const char *id);

extern const struct tidegate_metric maintenance_metrics[];
void maintenance_publish(const struct binding *, struct sample_writer *);

#endif
