/* An open-loop client: redis_load PORT read|write SECONDS RATE...
 *
 * Each rate is one phase of SECONDS. Requests arrive at random, take a connection from a pool, and
 * are timed from when they were due. A rate of 0 keeps the whole pool busy. For each distinct rate
 * it prints the rate reached and the p99 in milliseconds. */
#include <arpa/inet.h>
#include <err.h>
#include <math.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <tidegate/host/meters.h>
#include <time.h>
#include <unistd.h>

enum {
    CONNECTIONS = 50,
    PHASES_MAX = 64,
    KEYS = 100000,
    KEYS_PER_REQUEST = 16,
    VALUE_BYTES = 16,
};

struct tally {
    double rate;
    int phases;
    struct tidegate_latencies latencies;
};

struct connection {
    int socket;
    ssize_t awaited; /* bytes */
    double due;
    struct tally *tally;
};

static struct connection pool[CONNECTIONS];
static struct connection *idle[CONNECTIONS];
static int idle_count;
static int poller;
static bool writes;

static double seconds(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void open_pool(uint16_t port)
{
    const struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};

    poller = epoll_create1(0);
    for (struct connection *connection = pool; connection < pool + CONNECTIONS; connection++) {
        struct epoll_event event = {EPOLLIN, {connection}};

        connection->socket = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(connection->socket, (const struct sockaddr *)&address, sizeof address) ||
            setsockopt(connection->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) ||
            epoll_ctl(poller, EPOLL_CTL_ADD, connection->socket, &event))
            err(EXIT_FAILURE, "cannot connect");
        idle[idle_count++] = connection;
    }
}

static void send_request(double due, struct tally *tally)
{
    struct connection *connection = idle[--idle_count];
    char request[1024];
    char *end = stpcpy(request, writes ? "MSET" : "MGET");

    for (int key = 0; key < KEYS_PER_REQUEST; key++)
        end += sprintf(end, writes ? " hot:%ld 0123456789abcdef" : " hot:%ld", lrand48() % KEYS);
    end = stpcpy(end, "\r\n");
    /* "+OK" or an array's head, then each value between its length and a line end. */
    connection->awaited = 5 + (writes ? 0 : KEYS_PER_REQUEST * (5 + VALUE_BYTES + 2));
    connection->due = due;
    connection->tally = tally;
    if (write(connection->socket, request, (size_t)(end - request)) != end - request)
        err(EXIT_FAILURE, "cannot send");
}

/* It spins, since waking from a sleep would add to what it measures. */
static void take_replies(void)
{
    struct epoll_event events[CONNECTIONS];
    char reply[1024];

    for (int ready = epoll_wait(poller, events, CONNECTIONS, 0); ready > 0; ready--) {
        struct connection *connection = events[ready - 1].data.ptr;
        ssize_t length = read(connection->socket, reply, sizeof reply);

        if (length <= 0 || *reply == '-')
            errx(EXIT_FAILURE, "a request failed");
        connection->awaited -= length;
        if (connection->awaited)
            continue;
        tidegate_latencies_add(&connection->tally->latencies,
                               (int64_t)((seconds() - connection->due) * 1e6));
        idle[idle_count++] = connection;
    }
}

static void run_phase(struct tally *tally, double from, double until)
{
    tally->phases++;
    for (double due = from; due < until; take_replies()) {
        while (idle_count && due < until && due <= seconds()) {
            send_request(due, tally);
            due = tally->rate > 0 ? due - log(1 - drand48()) / tally->rate : seconds();
        }
    }
}

int main(int count, char **words)
{
    static struct tally tallies[PHASES_MAX + 1];

    if (count < 5 || count > 4 + PHASES_MAX)
        errx(EXIT_FAILURE, "usage: redis_load PORT read|write SECONDS RATE...");
    open_pool((uint16_t)strtol(words[1], NULL, 10));
    writes = !strcmp(words[2], "write");
    double length = strtod(words[3], NULL);
    double start = seconds();
    for (int phase = 0; phase < count - 4; phase++) {
        double rate = strtod(words[4 + phase], NULL);
        struct tally *tally = tallies;

        while (tally->phases && tally->rate != rate)
            tally++;
        tally->rate = rate;
        run_phase(tally, start + phase * length, start + (phase + 1) * length);
    }
    while (idle_count < CONNECTIONS)
        take_replies();
    for (struct tally *tally = tallies; tally->phases; tally++) {
        uint64_t answered = 0;
        double p99 = tidegate_latencies_take(&tally->latencies, 0.99, &answered).value;

        printf("%.0f %.3f\n", (double)answered / length / tally->phases, p99);
    }
    return EXIT_SUCCESS;
}
