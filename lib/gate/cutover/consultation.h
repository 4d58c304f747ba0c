/* One call's dealings with the arbiter.
 *
 * Nobody waits for the arbiter under a lock. A step that needs it notes its question and returns
 * MUST_CONSULT. Its caller unlocks the gate, calls `consult`, and takes the step again from the
 * start, now on what the arbiter had. So a change that lost a race is judged afresh. */
#ifndef LIB_GATE_CUTOVER_CONSULTATION_H
#define LIB_GATE_CUTOVER_CONSULTATION_H

#include "gate/cutover/cutover.h"

enum {
    MUST_CONSULT = -1 /* no enum tidegate_result */
};

/* Zeroed to start. */
struct consultation {
    unsigned count; /* of questions so far */
    bool writes;
    bool has_won;                          /* the last question was a write, and it was taken */
    struct tidegate_cutover_record record; /* the question, and then the answer */
    struct tidegate_error fault;           /* once it has a code, nothing more may be asked */
};

static inline bool is_arbitrated(const struct binding *binding)
{
    return ((const struct cutover_rules *)binding->rules)->is_arbitrated;
}

static inline bool consultation_is_answered(const struct consultation *consultation)
{
    return consultation->count && !consultation->fault.code;
}

/* These return MUST_CONSULT, or the fault if there has been one. `known` may be NULL. */
int consultation_read(struct consultation *, const char *id, const struct cutover_record *known,
                      struct tidegate_error *);
int consultation_write(struct consultation *, const struct tidegate_cutover_record *,
                       struct tidegate_error *);

/* In place of a write to a record that is in doubt: it reads, and then fails as busy. */
int consultation_resolve(struct consultation *, const struct cutover_record *,
                         struct tidegate_error *);

/* Puts the question, and the answer in force. With no lock held. */
void consult(struct tidegate_gate *, int64_t now, struct consultation *);
/* For the metrics of the one host whose verdict was taken. With no lock held. */
void consultation_count_verdict(struct tidegate_gate *, const struct consultation *);

#endif
