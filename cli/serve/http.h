/* One listening socket and its threads. Each has its own, so that a flood over TCP cannot keep an
 * operator from the Unix socket.
 *
 * One thread talks to every client, and answers checks, paces, ticks and routes itself. Any other
 * request may wait for the disk, so its connection is set aside while a worker answers it. */
#ifndef CLI_SERVE_HTTP_H
#define CLI_SERVE_HTTP_H

#include "input/small_file.h"
#include "serve/connections.h"
#include "serve/scheduler.h"
#include "serve/work_queue.h"

#include <tidegate/host/requests.h>

/* The bearer tokens, which a reload may replace while requests are being checked. */
struct shared_token {
    pthread_mutex_t lock;
    struct token token;
    struct token pace_token;
};

struct http_listener {
    struct tidegate_dispatcher_options options;
    struct scheduler *scheduler;
    struct shared_token *bearer; /* NULL where the socket's own permissions are the guard */

    struct MHD_Daemon *daemon;
    /* For the listener's own thread. */
    struct tidegate_dispatcher *dispatcher;
    struct tidegate_writer *check_answer;
    size_t buffered_bytes;
    struct connections connections;
    struct work_queue workers;
};

/* Set the members above `daemon` first. Takes the descriptor. */
bool http_start(struct http_listener *, int descriptor, size_t connections_max,
                struct tidegate_error *);
/* Waits for the requests that workers have. */
void http_stop(struct http_listener *);

#endif
