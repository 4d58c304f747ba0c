/* Cutting over from outgoing replicas to their targets. */
#ifndef TIDEGATE_HOST_CUTOVER_H
#define TIDEGATE_HOST_CUTOVER_H

#include <tidegate/cutover.h>
#include <tidegate/host/gate.h>

/* A commit or rollback is final for its id and, with a `state_dir`, on disk before this returns.
 * So is an id's start, at its first hold. Later calls get it as `recalled`, or
 * TIDEGATE_CONFLICT if they name other targets. On failure `verdict` is a hold. [thread-safe] */
TIDEGATE_API int tidegate_cutover_decide(struct tidegate_gate *gate, int64_t now,
                                         const struct tidegate_cutover *given,
                                         struct tidegate_verdict *verdict,
                                         struct tidegate_error *error);

/* `cutover` is the request that was answered, or NULL for an operator's action. [thread-safe] */
TIDEGATE_API void tidegate_cutover_explain(const struct tidegate_cutover *cutover,
                                           const struct tidegate_verdict *verdict,
                                           struct tidegate_explanation *out);

/* An operator's actions on an id that the gate has seen; any other is TIDEGATE_NOT_FOUND. `note`
 * goes into the audit and may be NULL. `verdict` is where the id stands afterwards: an approval
 * commits nothing until the next call that finds it ready. Repeating an action changes nothing,
 * and one against a final verdict is TIDEGATE_CONFLICT. [thread-safe] */
TIDEGATE_API int tidegate_cutover_approve(struct tidegate_gate *gate, int64_t now, const char *id,
                                          const char *note, struct tidegate_verdict *verdict,
                                          struct tidegate_error *error);
/* [thread-safe] */
TIDEGATE_API int tidegate_cutover_abort(struct tidegate_gate *gate, int64_t now, const char *id,
                                        const char *note, struct tidegate_verdict *verdict,
                                        struct tidegate_error *error);

/* Valid only during the visit. */
struct tidegate_open_cutover {
    uint32_t size;
    const char *id;
    int64_t started; /* Unix milliseconds */
    int64_t age;     /* milliseconds since then */
    int64_t idle;    /* milliseconds since its last call */
    bool approved;
    const struct tidegate_verdict *verdict; /* the last one */
    const char *why;
};

/* Visits the cut-overs that have no final verdict, longest idle first, with no lock held.
 * [thread-safe] */
TIDEGATE_API int tidegate_cutover_each_open(
    struct tidegate_gate *gate, int64_t now,
    void (*visit)(void *context, const struct tidegate_open_cutover *cutover), void *context,
    struct tidegate_error *error);

/* Valid only during the visit. */
struct tidegate_audit_entry {
    uint32_t size;
    int64_t at; /* Unix milliseconds */
    const char *id;
    const char *event; /* "commit", "rollback", "approve", "abort" or "conflict" */
    const char *why;   /* a verdict's explanation, or an operator's note */
};

/* Visits the latest entries, oldest first, with no lock held. [thread-safe] */
TIDEGATE_API int tidegate_cutover_audit(struct tidegate_gate *gate,
                                        void (*visit)(void *context,
                                                      const struct tidegate_audit_entry *entry),
                                        void *context, struct tidegate_error *error);

/* Constant strings, or NULL for a value that has no name. [thread-safe] */
TIDEGATE_API const char *tidegate_ruling_name(uint32_t ruling);
/* [thread-safe] */
TIDEGATE_API const char *tidegate_cutover_reason_name(uint32_t reason);
/* [thread-safe] */
TIDEGATE_API const char *tidegate_role_name(uint32_t role);
/* [thread-safe] */
TIDEGATE_API const char *tidegate_unit_name(uint32_t unit);

#endif
