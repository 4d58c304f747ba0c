/* The library's half of a maintenance gate: what holds whichever policy is loaded.
 *
 * A run does bounded work on a resource while the host holds its writers, and publishes the result
 * as one commit. The host may die at any point, so the record must always be able to say whether
 * that commit was made:
 *
 *   submit    accepted. A gate has one active run at a time.
 *   next      running. Each call reports the last unit and hands out another, until none is left
 *             or a bound is reached.
 *   publish   publishing. The library stores the resource's head and a random nonce. Only then
 *             does the host make its commit, which carries the nonce and is that head's child.
 *   finish    succeeded or failed, as the host says; or unresolved, if the host cannot tell.
 *   retry     running again, or failed, if a writer came first and the host made no commit. The
 *             head and the nonce are dropped, so no nonce ever moves to another head.
 *   resolve   settles a publishing run from the resource's history: it succeeded if the head's
 *             child carries the nonce, and failed if another commit took that place.
 *
 * A restart, or `abandon_after` with no call, interrupts a run that has not reached publish, and
 * leaves one that has unresolved.
 *
 * Each call holds the gate's lock throughout. The policy changes a copy of the record, the library
 * checks that the change is possible (submit.c, step.c), and the run table stores it before the
 * caller gets an answer (run_table.c). A repeat of the last call gets the same answer, so a host
 * may retry. runner.c and recovery.c make these calls on behalf of a host in C. */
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
    bool is_orphaned; /* its runner has released the writers and returned */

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
int run_table_find(const struct binding *, const char *id, struct record **,
                   struct tidegate_error *);
/* The same, but an unknown id is TIDEGATE_NOT_FOUND. */
int run_table_require(const struct binding *, const char *id, struct record **,
                      struct tidegate_error *);
/* Stores the record and then installs it, in place of `before`, which is NULL for a new run. On
 * failure nothing has changed. */
int run_table_write(const struct binding *, const struct record *before, struct record *,
                    struct tidegate_error *);
int run_table_restore(struct binding *, struct store *);
void run_table_free(void *memory);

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
void run_mark_orphaned(struct tidegate_gate *, const char *id);

extern const struct tidegate_metric maintenance_metrics[];
void maintenance_publish(const struct binding *, struct sample_writer *);

#endif
