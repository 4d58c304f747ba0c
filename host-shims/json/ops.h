/* The handlers behind each `op`. */
#ifndef JSON_OPS_H
#define JSON_OPS_H

#include "dispatcher.h"
#include "fields.h"
#include "reply.h"

struct request {
    struct dispatcher *dispatcher;
    struct tidegate *library;
    struct fields fields;
    const char *name; /* NULL only for an op that needs none */
    int64_t now;
    yajl_gen out; /* inside the answer's object; thrown away if the handler fails */
    struct tidegate_error *error;
};

/* Each reads its fields, calls fields_end before it acts, and returns a result. */
int op_history(struct request *);
int op_metrics(struct request *);
int op_reload(struct request *);
int op_resume(struct request *);
int op_set_limit(struct request *);
int op_status(struct request *);
int op_tick(struct request *);

/* Adds one instance to a section of the status, or returns false if it is not defined. */
bool reply_monitor_status(struct request *, const char *name);

#endif
