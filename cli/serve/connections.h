/* A listener's open connections, by how long each has been idle. One too many closes the idlest,
 * so a full listener still answers a newcomer. Only the listener's thread touches them. */
#ifndef CLI_SERVE_CONNECTIONS_H
#define CLI_SERVE_CONNECTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

enum {
    /* 5,000 pollers, and room beside them for scrapers and operators. */
    CONNECTIONS_MAX = 5024,
    /* One that is shed keeps its descriptor until the listener next looks at it. */
    CONNECTIONS_CLOSING_MAX = 16,
};

struct connection;

struct connections {
    size_t most;
    size_t count;                  /* less those that were shed */
    TAILQ_HEAD(, connection) idle; /* the idlest first */
};

struct connection_budget {
    size_t on_socket;
    size_t on_tcp;
};

/* Raises the process's limit on descriptors, and shares out what sources and actuators can spare.
 */
struct connection_budget connections_budget(bool uses_tcp);

void connections_start(struct connections *, size_t most);

/* NULL, which the other calls accept, means no memory. The connection is then shed. */
struct connection *connections_add(struct connections *, int descriptor);
void connections_remove(struct connections *, struct connection *);

/* Its client has just been heard from. */
void connections_touch(struct connections *, struct connection *);
/* Its client is waiting for us, so it is not idle until the next touch. */
void connections_hold(struct connections *, struct connection *);

#endif
