/* One HTTP request. No proxy is used and no redirect followed: the URL names who is asked. */
#ifndef CLI_IO_FETCH_H
#define CLI_IO_FETCH_H

#include "io/capture.h"
#include "util/arena.h"

#include <stdatomic.h>
#include <tidegate/base.h>

/* Keeps a connection open between requests, for one thread at a time. Zeroed, it has none. */
struct fetch_connection {
    void *curl;
};

struct fetch {
    const char *url;
    int64_t timeout_ms;
    int64_t connect_timeout_ms; /* the part of that for connecting and TLS; 0 for all */
    /* Each of these may be NULL. */
    struct fetch_connection *connection;
    const char *const *headers; /* whole lines, and then NULL */
    const char *unix_socket;
    const char *post;
    const char *bearer_token;
    const char *ca_file;   /* trusted in place of the system's certificates */
    const char *cert_file; /* the client's own certificate */
    const char *key_file;
    const atomic_bool *cancelled;
    struct capture *body;

    /* Results. */
    long status;
    bool timed_out;
    bool nobody_listens;
    bool was_sent; /* if not, the server cannot have acted on it */
};

/* Call once, before any other thread starts. */
bool fetch_start(struct tidegate_error *);

/* True if a whole answer came, whatever its status. A message never quotes the URL, which may
 * hold a password. */
bool fetch_run(struct fetch *, struct tidegate_error *);

void fetch_disconnect(struct fetch_connection *);

/* Whether this is an http:// or https:// URL. */
bool fetch_url_is_valid(const char *url);

/* The URL of `endpoint` under a valid `base`, which may end in slashes or in that endpoint. It has
 * the parameter `name`, before any of the base's own. NULL means no memory. */
const char *fetch_url_under(struct arena *, const char *base, const char *endpoint,
                            const char *name, const char *value);

#endif
