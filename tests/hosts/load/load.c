/* An open-loop client: HOST_load ADDRESS KIND
 *
 * Each line of input is SECONDS RATE... and each rate is one phase. Requests arrive at random, take
 * a connection from a pool, and are timed from when they were due. A rate of 0 keeps the whole pool
 * busy. The answer is a line with each phase's throughput and its p99 in milliseconds. */
#include "client.h"
#include "monotonic.h"

#include <err.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <tidegate/host/meters.h>
#include <time.h>

enum {
    CONNECTIONS = 50,
    PHASES_MAX = 64,
};

struct phase {
    double rate;
    struct tidegate_latencies latencies;
};

struct connection {
    struct client *client;
    double due;
    struct phase *phase;
};

static struct connection pool[CONNECTIONS];
static struct connection *idle[CONNECTIONS];
static int idle_count;
static int poller;

static void open_pool(const char *address, const char *kind)
{
    poller = epoll_create1(0);
    for (struct connection *connection = pool; connection < pool + CONNECTIONS; connection++) {
        struct epoll_event event = {EPOLLIN, {connection}};

        connection->client = client_open(address, kind);
        if (epoll_ctl(poller, EPOLL_CTL_ADD, client_socket(connection->client), &event))
            err(EXIT_FAILURE, "cannot watch a connection");
        idle[idle_count++] = connection;
    }
}

static void send_request(double due, struct phase *phase)
{
    struct connection *connection = idle[--idle_count];

    connection->due = due;
    connection->phase = phase;
    client_send(connection->client);
}

static void take_replies(double next_due)
{
    struct epoll_event events[CONNECTIONS];
    double pause = idle_count ? fmin(fmax(next_due - monotonic_seconds(), 0), 0.1) : 0.1;
    const struct timespec timeout = {0, (long)(pause * 1e9)};

    for (int ready = epoll_pwait2(poller, events, CONNECTIONS, &timeout, NULL); ready > 0;
         ready--) {
        struct connection *connection = events[ready - 1].data.ptr;

        if (!client_receive(connection->client))
            continue;
        tidegate_latencies_add(&connection->phase->latencies,
                               (int64_t)((monotonic_seconds() - connection->due) * 1e6));
        idle[idle_count++] = connection;
    }
}

static void run_phase(struct phase *phase, double from, double until)
{
    for (double due = from; due < until; take_replies(fmin(due, until))) {
        while (idle_count && due < until && due <= monotonic_seconds()) {
            send_request(due, phase);
            due = phase->rate > 0 ? due - log(1 - drand48()) / phase->rate : monotonic_seconds();
        }
    }
}

static void run_line(char *line)
{
    static struct phase phases[PHASES_MAX];
    double length = strtod(line, &line);
    double start = monotonic_seconds();
    int count = 0;

    for (; count < PHASES_MAX && *line == ' '; count++) {
        phases[count].rate = strtod(line, &line);
        run_phase(&phases[count], start + count * length, start + (count + 1) * length);
    }
    while (idle_count < CONNECTIONS)
        take_replies(INFINITY);
    for (struct phase *phase = phases; phase < phases + count; phase++) {
        uint64_t answered = 0;
        double p99 = tidegate_latencies_take(&phase->latencies, 0.99, &answered).value;

        printf("%.0f %.3f ", (double)answered / length, p99);
    }
    if (puts("") < 0 || fflush(stdout))
        err(EXIT_FAILURE, "cannot print");
}

int main(int count, char **words)
{
    char line[1024];

    if (count != 3)
        errx(EXIT_FAILURE, "usage: %s ADDRESS KIND", words[0]);

    /* It sleeps so that the machine's other processes use its core and not the server's, and it
     * must then come before them. */
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}))
        warn("no real-time priority, so the client's own delays will show");
    open_pool(words[1], words[2]);
    while (fgets(line, sizeof line, stdin))
        run_line(line);
    return EXIT_SUCCESS;
}
