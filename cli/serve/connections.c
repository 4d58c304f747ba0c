#include "serve/connections.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>

enum {
    /* Enough for both listeners. Commands inherit the limit, so it is raised no further. */
    DESCRIPTORS_WANTED = 16384
};

struct connection {
    TAILQ_ENTRY(connection) link;
    int descriptor;
    enum {
        IDLE,
        HELD,
        SHED,
    } state;
};

static size_t connections_within(size_t descriptors)
{
    if (descriptors <= CONNECTIONS_CLOSING_MAX)
        return 1;
    return MIN(descriptors - CONNECTIONS_CLOSING_MAX, CONNECTIONS_MAX);
}

struct connection_budget connections_budget(bool uses_tcp)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = MAX(limit.rlim_cur, MIN(limit.rlim_max, DESCRIPTORS_WANTED));
    setrlimit(RLIMIT_NOFILE, &limit);
    getrlimit(RLIMIT_NOFILE, &limit);

    /* Pollers mostly come over TCP, so the socket is sure of only an eighth. */
    size_t spare = MIN(limit.rlim_cur, DESCRIPTORS_WANTED) / 4 * 3;
    size_t for_tcp = uses_tcp ? MIN(spare / 8 * 7, CONNECTIONS_MAX + CONNECTIONS_CLOSING_MAX) : 0;
    return (struct connection_budget){connections_within(spare - for_tcp),
                                      connections_within(for_tcp)};
}

void connections_start(struct connections *connections, size_t most)
{
    *connections = (struct connections){.most = most};
    TAILQ_INIT(&connections->idle);
}

void connections_hold(struct connections *connections, struct connection *connection)
{
    if (!connection || connection->state != IDLE)
        return;
    TAILQ_REMOVE(&connections->idle, connection, link);
    connection->state = HELD;
}

void connections_touch(struct connections *connections, struct connection *connection)
{
    if (!connection || connection->state == SHED)
        return;
    connections_hold(connections, connection);
    TAILQ_INSERT_TAIL(&connections->idle, connection, link);
    connection->state = IDLE;
}

struct connection *connections_add(struct connections *connections, int descriptor)
{
    struct connection *idlest = TAILQ_FIRST(&connections->idle);
    struct connection *connection = malloc(sizeof *connection);

    if (!connection) {
        shutdown(descriptor, SHUT_RDWR);
        return NULL;
    }
    /* The HTTP server owns the descriptor, and closes it when it finds it shut. */
    if (idlest && connections->count >= connections->most) {
        connections_hold(connections, idlest);
        idlest->state = SHED;
        connections->count--;
        shutdown(idlest->descriptor, SHUT_RDWR);
    }
    *connection = (struct connection){.descriptor = descriptor, .state = HELD};
    connections->count++;
    connections_touch(connections, connection);
    return connection;
}

void connections_remove(struct connections *connections, struct connection *connection)
{
    connections_hold(connections, connection);
    connections->count -= connection && connection->state != SHED;
    free(connection);
}
