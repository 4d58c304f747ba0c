/* The one request vocabulary, over libtidegate's public calls. One thread uses a dispatcher. */
#ifndef LIB_REQUESTS_DISPATCHER_H
#define LIB_REQUESTS_DISPATCHER_H

#include "util/arena.h"

#include <tidegate/host.h>
#include <yajl/yajl_gen.h>

enum {
    REQUEST_BYTES_MAX = 16 << 20
};

/* What a host adds to the vocabulary. Each call is optional, and gets `context`. */
struct dispatch_hooks {
    void *context;
    /* Add fields to the object that `out` is in. */
    void (*extend_status)(void *context, yajl_gen out);
    void (*extend_monitor_status)(void *context, const char *name, yajl_gen out);
    /* A request may have moved this monitor's limit. */
    void (*limit_moved)(void *context, const char *name);
    /* An operator has resumed this monitor, whether or not it was paused. */
    void (*resumed)(void *context, const char *name);
};

struct dispatcher {
    struct tidegate *library;
    bool keeps_time; /* refuse a request's `now` */
    bool
        keeps_queues; /* the queued ids are the host's own, so `backend` leaves them to its sweep */
    const char *controls_refusal; /* if set, set_limit and resume are conflicts, with this text */
    struct dispatch_hooks hooks;

    struct arena arena;
    yajl_gen out;
};

/* One JSON object with no line end, valid until the dispatcher's next call. */
struct response {
    int code; /* enum tidegate_result */
    const char *text;
    size_t length;
};

/* Set the members above `arena` first. False means no memory. */
bool dispatcher_start(struct dispatcher *);
void dispatcher_stop(struct dispatcher *);

/* `op` is NULL when the request must name its own. */
struct response dispatch(struct dispatcher *, const char *op, const char *bytes, size_t length);

/* The answer for a request that a transport refused by itself. */
struct response dispatch_refusal(struct dispatcher *, const char *code, const char *message);

/* The HTTP status for a response's code. */
unsigned dispatch_http_status(int code);

/* For a transport's own answers: begin opens an object, and end closes it. */
yajl_gen dispatch_begin(struct dispatcher *);
struct response dispatch_end(struct dispatcher *);

#endif
