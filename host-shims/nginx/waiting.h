/* Requests that wait in this worker for a backend. The router queues their ids, and a tree here
 * leads from an id back to its request. Another worker may change the backend's state, so a timer
 * asks the router for the ids that have left the queue, and runs those requests' phases again. */
#ifndef NGINX_WAITING_H
#define NGINX_WAITING_H

#include "routers.h"

struct waiter {
    ngx_rbtree_node_t node; /* first; its key is the id as a number */
    char id[NGX_INT_T_LEN + 1];
    ngx_http_request_t *request;
    struct router *router;
    bool is_waiting;
    /* Set when the wait ends. */
    enum tidegate_release release;
};

/* Gives it an id that no other request of this worker has. */
void waiter_assign_id(struct waiter *);

/* For a request whose id the router has queued. Its phases run again when the wait ends. False
 * means that its client cannot be watched. */
bool waiter_start(struct waiter *);

/* Gives up its place, if it has one. */
void waiter_leave(struct waiter *);

#endif
