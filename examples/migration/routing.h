/* The router hook: each request goes to the store that the router names, waits, or is refused. */
#ifndef MIGRATION_ROUTING_H
#define MIGRATION_ROUTING_H

#include "request.h"
#include "store.h"

#include <tidegate/host.h>

/* What became of one kind of client's requests. */
struct request_counts {
    int64_t answered[SIDES];
    int64_t queued; /* these are answered later */
    int64_t refused;
};

struct routing {
    /* The caller sets these. */
    struct tidegate_router *router;
    struct store *stores; /* one for each side */
    bool (*acknowledge)(void *context, const struct request *);
    void (*refuse)(void *context, const struct request *, const char *reason);
    void *context;
    struct tidegate_error *error;

    struct tidegate_caller *caller;
    struct request *waiting; /* the router queues only an id, which is an index into this */
    size_t waiting_count;
    bool release_failed;
    int64_t transactions[SESSIONS]; /* each session's latest */
    struct request_counts counts[CLIENT_KINDS];
};

/* On the thread that will route. It needs closing even if this fails. */
bool routing_open(struct routing *);
void routing_close(struct routing *);

bool routing_submit(struct routing *, const struct request *);

/* Deals with whatever the router gives back from its queue. Call it every so often. */
bool routing_sweep(struct routing *);

/* Marks the new store ready, and answers the requests that waited for it. */
bool routing_open_new_store(struct routing *);

/* Fills in a status for each side. */
bool routing_status(struct routing *, struct tidegate_backend_status *statuses);

/* The clients have gone: rolls back their open transactions, and ends the pins. */
bool routing_hang_up(struct routing *);

#endif
