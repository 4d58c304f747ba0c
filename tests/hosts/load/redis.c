/* A "row" is one GET, and a "read" repeats it for 100 us: see postgres.c for why. The address is a
 * port on loopback. */
#include "client.h"

#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    KEYS = 100000
};

struct client {
    int socket;
    const char *command;
};

static const char *command_for(const char *kind)
{
    if (!strcmp(kind, "row"))
        return "GET";
    return "EVAL \"local function now() local t = redis.call('TIME') return t[1] * 1e6 + t[2] end "
           "local stop = now() + 100 repeat redis.call('GET', KEYS[1]) until now() >= stop\" 1";
}

struct client *client_open(const char *address, const char *kind)
{
    const struct sockaddr_in server = {
        AF_INET, htons((uint16_t)strtol(address, NULL, 10)), {htonl(INADDR_LOOPBACK)}};
    struct client *client = calloc(1, sizeof *client);

    if (!client || (client->socket = socket(AF_INET, SOCK_STREAM, 0)) < 0 ||
        connect(client->socket, (const struct sockaddr *)&server, sizeof server) ||
        setsockopt(client->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)))
        err(EXIT_FAILURE, "cannot connect");
    client->command = command_for(kind);
    return client;
}

int client_socket(const struct client *client)
{
    return client->socket;
}

void client_send(struct client *client)
{
    char request[512];
    int length =
        snprintf(request, sizeof request, "%s hot:%ld\r\n", client->command, lrand48() % KEYS);

    if (write(client->socket, request, (size_t)length) != length)
        err(EXIT_FAILURE, "cannot send");
}

/* A reply of a few bytes is written, and so read, at once. */
bool client_receive(struct client *client)
{
    char reply[512];

    if (read(client->socket, reply, sizeof reply) <= 0 || *reply == '-')
        errx(EXIT_FAILURE, "a request failed");
    return true;
}
