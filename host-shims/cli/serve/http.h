/* One listening socket and its thread. Each has its own, so that a flood over TCP cannot keep an
 * operator from the Unix socket. */
#ifndef SERVE_HTTP_H
#define SERVE_HTTP_H

#include "dispatcher.h"
#include "serve/duty.h"
#include "small_file.h"

/* The bearer token, which a reload may replace while requests are being checked. */
struct token_keeper {
    pthread_mutex_t lock;
    struct token token;
};

struct http_listener {
    struct dispatcher dispatcher;
    struct duty_ledger *ledger;
    struct token_keeper *keeper; /* NULL where the socket's own permissions are the guard */

    struct MHD_Daemon *daemon;
    size_t buffered_bytes;
};

/* Set the members above `daemon` first. Takes the descriptor. */
bool http_start(struct http_listener *, int descriptor, struct tidegate_error *);
void http_stop(struct http_listener *);

#endif
