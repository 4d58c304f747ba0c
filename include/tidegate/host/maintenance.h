/* Driving a maintenance run call by call. <tidegate/host/runner.h> does it all from callbacks.
 *
 * A change is on disk before its call returns. A call that gives a record sets `*run` to NULL on
 * failure; otherwise the host releases it, and it outlives any later call or reload. */
#ifndef TIDEGATE_HOST_MAINTENANCE_H
#define TIDEGATE_HOST_MAINTENANCE_H

#include <tidegate/host/gate.h>
#include <tidegate/maintenance.h>

/* The same id and submission again gives the record, in any state, for ever. [thread-safe] */
TIDEGATE_API int tidegate_run_submit(struct tidegate_gate *gate, int64_t now,
                                     const struct tidegate_submission *submission,
                                     const struct tidegate_run **run, struct tidegate_error *error);

/* Repeating the last call repeats its answer. Any other in the wrong state is TIDEGATE_CONFLICT.
 * [thread-safe] */
TIDEGATE_API int tidegate_run_step(struct tidegate_gate *gate, int64_t now,
                                   const struct tidegate_run_event *event,
                                   const struct tidegate_run **run, struct tidegate_error *error);

/* [thread-safe] */
TIDEGATE_API int tidegate_run_lookup(struct tidegate_gate *gate, const char *id,
                                     const struct tidegate_run **run, struct tidegate_error *error);

/* Accepts NULL. [one-thread] */
TIDEGATE_API void tidegate_run_release(const struct tidegate_run *run);

/* Visits the records that are kept whole, least recently changed first, with no lock held. Each is
 * valid only during its visit. [thread-safe] */
TIDEGATE_API int tidegate_run_each(struct tidegate_gate *gate,
                                   void (*visit)(void *context, const struct tidegate_run *run),
                                   void *context, struct tidegate_error *error);

/* For an unresolved run, it names the resource and says what would settle it. [thread-safe] */
TIDEGATE_API void tidegate_run_explain(const struct tidegate_run *run,
                                       struct tidegate_explanation *out);

/* Constant strings, or NULL past the last value. A deferral's name is its reason. [thread-safe] */
TIDEGATE_API const char *tidegate_run_state_name(uint32_t state);
/* [thread-safe] */
TIDEGATE_API const char *tidegate_outcome_name(uint32_t outcome);
/* [thread-safe] */
TIDEGATE_API const char *tidegate_publication_name(uint32_t publication);
/* [thread-safe] */
TIDEGATE_API const char *tidegate_run_op_name(uint32_t op);

#endif
