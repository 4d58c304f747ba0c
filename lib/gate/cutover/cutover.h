/* The library's half of a cut-over gate: what holds whichever policy is loaded. */
#ifndef LIB_GATE_CUTOVER_CUTOVER_H
#define LIB_GATE_CUTOVER_CUTOVER_H

#include "core/clock.h"
#include "gate/cutover/audit.h"
#include "gate/gate.h"
#include "util/id_table.h"

#include <sys/queue.h>
#include <tidegate/host/arbiter.h>

enum {
    RULING_COUNT = TIDEGATE_CUTOVER_ROLLBACK + 1,
    CUTOVER_REASON_COUNT = TIDEGATE_CUTOVER_DIVERGED + 1,
    CITED_NAME_MAX = 95,
};

struct cutover_rules {
    uint32_t unit;
    bool manual;
    bool is_arbitrated;
};

/* What is wrong with a target's position, when that is not its lag. */
enum flaw {
    FLAW_UNHYDRATED,
    FLAW_UNKNOWN,
    FLAW_NO_REFERENCE,
    FLAW_DIVERGED,
};

/* The names behind a verdict's indexes, cut short, so that it can be explained later. */
struct citation {
    int64_t need;
    uint32_t role;
    char replica[CITED_NAME_MAX + 1];
    char collection[CITED_NAME_MAX + 1];
    bool is_unread;
    enum flaw flaw;
};

/* The targets of one call, in one allocation. */
struct target_set {
    size_t count;
    union tidegate_target_memory *memory;
    int64_t *diverged_at;
    const char **ids;
};

/* Stands for a set of targets' ids. Empty for no targets, or if they were not recorded. */
struct target_digest {
    char text[17];
};

/* What the store keeps of a cut-over. */
struct stored_cutover {
    int64_t sequence; /* the gate's count of changes, when this one last changed */
    int64_t started;
    bool approved;
    struct tidegate_verdict verdict; /* the last; final unless a hold */
    struct target_digest targets;    /* once it is final */
};

/* What the arbiter was last seen to have of a cut-over. Zeroed, it has nothing. */
struct agreement {
    int64_t version;
    int64_t started;
    int64_t settling;
    uint32_t ruling;
    uint32_t reason;
    bool approved;
    bool kept;
    bool differs; /* from a verdict that the gate already had */
    struct tidegate_divergence diverged[TIDEGATE_DIVERGENCES_MAX];
};

struct cutover_record {
    struct id_link link;
    TAILQ_ENTRY(cutover_record) queued;
    struct stored_cutover stored;
    struct agreement agreed;

    /* These matter only while it is open. Times are the gate's elapsed time. */
    int64_t called_at;
    int64_t ready_since; /* TIDEGATE_NONE unless the last call was ready */
    struct target_set targets;
    struct citation citation;
    struct id_table divergences;
    bool has_unsaved_divergences;
};

struct record_queue {
    TAILQ_HEAD(, cutover_record) records;
    size_t count;
};

/* How far a gate has followed its arbiter. */
struct news_state {
    int64_t through;
    int64_t heard_at; /* Unix milliseconds, at the last news that was complete */
    size_t verdict_count;
    bool is_complete; /* it has been, at least once */
    bool may_owe;     /* there may be something to offer */
};

struct cutover_state {
    struct instance_clock clock;
    int64_t sequence;
    struct id_table records;
    struct record_queue open;  /* longest idle first */
    struct record_queue ended; /* oldest first */
    size_t target_count;       /* over the open ones */
    size_t divergence_count;   /* likewise */
    bool has_unsaved_starts;   /* the clock stepped, and the store did not take the new ones */
    bool has_unsaved_records;  /* the arbiter has them, and the store did not take them */
    struct news_state news;
    struct id_table milestones;
    struct audit audit;

    uint64_t verdicts[RULING_COUNT][CUTOVER_REASON_COUNT];
    uint64_t forgotten_open;
    uint64_t policy_failures;
};

static inline bool is_final(const struct cutover_record *record)
{
    return record && record->stored.verdict.ruling != TIDEGATE_CUTOVER_HOLD;
}

uint64_t target_hash(const char *id);
struct target_digest target_set_digest(const struct target_set *);

/* A hold for an unknown reading. */
struct tidegate_verdict verdict_blank(const struct binding *);
/* Writes it to a host's struct, which keeps its `size`. */
void verdict_give(struct tidegate_verdict *hosts, struct tidegate_verdict);
bool verdict_finds_ready(const struct tidegate_verdict *);
bool verdict_is_coherent(uint32_t ruling, uint32_t reason);
/* A final verdict as later calls get it. */
struct tidegate_verdict verdict_recall(const struct binding *, const struct cutover_record *);

struct citation citation_of(const struct tidegate_cutover *, const struct tidegate_verdict *);
void verdict_explain(const struct citation *, const struct tidegate_verdict *,
                     struct tidegate_explanation *);

/* Stores an id's new state, with an audit entry unless `event` is NULL, and then installs
 * them. On failure nothing has changed. */
int cutover_table_write(const struct binding *, const char *id, struct stored_cutover,
                        const char *event, const char *why, struct tidegate_error *);
/* For what an arbiter has already made durable, and so holds even if the store refuses it. `take`
 * goes between `begin` and `end`, and takes the entry, which may be NULL. NULL means no memory. */
void cutover_table_begin(const struct binding *);
struct cutover_record *cutover_table_take(const struct binding *, const char *id,
                                          struct stored_cutover, struct audit_entry *);
void cutover_table_end(const struct binding *);
void cutover_table_drop(const struct binding *, struct cutover_record *);
/* Stores whatever of those the store refused. */
int cutover_table_save(const struct binding *, struct tidegate_error *);
/* Whether a route waits for that id. */
bool cutover_is_watched(const struct cutover_state *, const char *id);
int cutover_table_restore(struct binding *, struct store *);
/* Takes the set, and counts the record as just called. */
void cutover_table_touch(struct cutover_state *, struct cutover_record *, struct target_set);
void cutover_table_start(struct cutover_state *);
void cutover_table_free(struct cutover_state *);

/* The frontier at which that target diverged, or 0. */
int64_t divergence_find(const struct cutover_record *, const char *target);
/* Takes up what a policy left in `diverged_at`. That stands even if it cannot be stored, and the
 * next call then tries again. */
int divergences_update(const struct binding *, struct cutover_record *, const struct target_set *,
                       struct tidegate_error *);
/* These two are part of the caller's transaction. */
void divergences_insert(struct store *, const char *gate, const struct cutover_record *);
void divergences_delete(struct store *, const char *gate, const char *id);
int divergences_restore(struct binding *, struct store *);
void divergences_free(struct cutover_state *, struct cutover_record *);

void cutover_correct_clock(const struct binding *);
bool cutover_catch_up(struct instance *);

extern const char *const cutover_unit_names[];
extern const struct tidegate_metric cutover_metrics[];
void cutover_publish(const struct binding *, struct sample_writer *);

#endif
