/* An open-loop client: HOST_load ADDRESS KIND CONNECTIONS BOUND_MS
 *
 * Each line of input is one phase: SECONDS RATE. Requests arrive at random, take a connection from
 * a pool, and are timed from when they were due. A rate of 0 keeps the whole pool busy. The answer
 * is a line with the number of requests, and of those that took longer than the bound. */
#include "client.h"
#include "util/monotonic.h"

#include <err.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>

enum {
    CONNECTIONS_MAX = 64
};

struct phase {
    double bound; /* seconds */
    long answered;
    long late;
};

struct connection {
    struct client *client;
    double due;
};

static struct connection pool[CONNECTIONS_MAX];
static struct connection *idle[CONNECTIONS_MAX];
static long pool_size;
static int idle_count;
static int poller;

static void open_pool(const char *address, const char *kind)
{
    poller = epoll_create1(0);
    for (struct connection *connection = pool; connection < pool + pool_size; connection++) {
        struct epoll_event event = {EPOLLIN, {connection}};

        connection->client = client_open(address, kind);
        if (epoll_ctl(poller, EPOLL_CTL_ADD, client_socket(connection->client), &event))
            err(EXIT_FAILURE, "cannot watch a connection");
        idle[idle_count++] = connection;
    }
}

static void send_request(double due)
{
    struct connection *connection = idle[--idle_count];

    connection->due = due;
    client_send(connection->client);
}

static void take_replies(struct phase *phase, double next_due)
{
    struct epoll_event events[CONNECTIONS_MAX];
    double pause = idle_count ? fmin(fmax(next_due - monotonic_seconds(), 0), 0.1) : 0.1;
    const struct timespec timeout = {0, (long)(pause * 1e9)};

    for (int ready = epoll_pwait2(poller, events, CONNECTIONS_MAX, &timeout, NULL); ready > 0;
         ready--) {
        struct connection *connection = events[ready - 1].data.ptr;

        if (!client_receive(connection->client))
            continue;
        phase->answered++;
        phase->late += monotonic_seconds() - connection->due > phase->bound;
        idle[idle_count++] = connection;
    }
}

static void run_phase(double seconds, double rate, double bound)
{
    struct phase phase = {.bound = bound};
    double due = monotonic_seconds();
    double until = due + seconds;

    for (; due < until; take_replies(&phase, fmin(due, until))) {
        while (idle_count && due < until && due <= monotonic_seconds()) {
            send_request(due);
            due = rate > 0 ? due - log(1 - drand48()) / rate : monotonic_seconds();
        }
    }
    while (idle_count < pool_size)
        take_replies(&phase, INFINITY);
    if (printf("%ld %ld\n", phase.answered, phase.late) < 0 || fflush(stdout))
        err(EXIT_FAILURE, "cannot print");
}

int main(int count, char **words)
{
    char line[128];

    if (count != 5)
        errx(EXIT_FAILURE, "usage: %s ADDRESS KIND CONNECTIONS BOUND_MS", words[0]);
    pool_size = strtol(words[3], NULL, 10);
    if (pool_size < 1 || pool_size > CONNECTIONS_MAX)
        errx(EXIT_FAILURE, "CONNECTIONS is from 1 to %d, not %s", CONNECTIONS_MAX, words[3]);

    /* It sleeps so that the machine's other processes use its core and not the server's, and it
     * must then come before them. */
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}))
        warn("no real-time priority, so the client's own delays will show");
    open_pool(words[1], words[2]);
    while (fgets(line, sizeof line, stdin)) {
        char *rate = NULL;
        double seconds = strtod(line, &rate);

        run_phase(seconds, strtod(rate, NULL), strtod(words[4], NULL) / 1000);
    }
    return EXIT_SUCCESS;
}
