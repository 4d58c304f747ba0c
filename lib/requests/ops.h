/* The handlers behind each `op`. */
#ifndef LIB_REQUESTS_OPS_H
#define LIB_REQUESTS_OPS_H

#include "requests/fields.h"

#include <tidegate/host.h>

struct request {
    const struct tidegate_dispatcher_options *options;
    struct arena *arena; /* emptied after the request */
    struct tidegate *library;
    struct fields fields;
    const char *name; /* NULL only for an op that needs none */
    int64_t now;
    struct tidegate_writer *out; /* inside the answer's object; thrown away if the handler fails */
    struct tidegate_error *error;
    /* These are closed after the handler. */
    struct tidegate_gate *gate;
    struct tidegate_router *router;
};

/* Each reads its fields, calls fields_end before it acts, and returns a result. */
int op_abort(struct request *);
int op_approve(struct request *);
int op_audit(struct request *);
int op_backend(struct request *);
int op_cancel(struct request *);
int op_cutover(struct request *);
int op_finish(struct request *);
int op_history(struct request *);
int op_lookup(struct request *);
int op_metrics(struct request *);
int op_next(struct request *);
int op_pace(struct request *);
int op_publish(struct request *);
int op_reassign(struct request *);
int op_reload(struct request *);
int op_resolve(struct request *);
int op_resume(struct request *);
int op_route(struct request *);
int op_runs(struct request *);
int op_set_limit(struct request *);
int op_status(struct request *);
int op_submit(struct request *);
int op_sweep(struct request *);
int op_tick(struct request *);
int op_unpin(struct request *);

/* Adds one instance to a section of the status, or returns false if it is not defined. Running
 * out of memory sets the request's error. */
bool reply_monitor_status(struct request *, const char *name);
bool reply_router_status(struct request *, const char *name);
void reply_clients(struct request *, struct tidegate_monitor *);
void reply_maintenance_status(struct request *, struct tidegate_gate *);
void reply_cutover_status(struct request *, struct tidegate_gate *);

/* Answers `history` by the minute, and returns a result. */
int reply_minutes(struct request *, struct tidegate_monitor *);

/* Has the host's `control` hook carry it out, and returns a result. */
int request_host_control(struct request *, struct tidegate_control);

/* Ends the fields. Returns NULL, with the error set, if they are at fault or memory ran out. */
struct tidegate_gate *request_gate(struct request *);
/* Likewise, for the caller to close. */
struct tidegate_monitor *request_monitor(struct request *);

#endif
