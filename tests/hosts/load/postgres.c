/* One prepared statement on pgbench's accounts. The address is a connection string. */
#include "client.h"

#include <err.h>
#include <libpq-fe.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ACCOUNTS = 400000
};

struct client {
    PGconn *connection;
};

static const char *statement_for(const char *kind)
{
    if (!strcmp(kind, "row"))
        return "SELECT abalance FROM pgbench_accounts WHERE aid = $1";
    /* It scans for a fixed time, since a shared machine's speed drifts by a quarter from second to
     * second. The time is far more than a wake-up's, which a load that is flat out does not pay, so
     * that a share of the capacity is about that share of the quota. */
    return "SELECT abalance FROM pgbench_accounts WHERE aid >= $1 AND clock_timestamp() >= "
           "statement_timestamp() + interval '200 us' ORDER BY aid LIMIT 1";
}

static void require(PGresult *result)
{
    if (PQresultStatus(result) != PGRES_COMMAND_OK && PQresultStatus(result) != PGRES_TUPLES_OK)
        errx(EXIT_FAILURE, "a request failed: %s", PQresultErrorMessage(result));
    PQclear(result);
}

struct client *client_open(const char *address, const char *kind)
{
    struct client *client = calloc(1, sizeof *client);

    if (!client)
        err(EXIT_FAILURE, "cannot connect");
    client->connection = PQconnectdb(address);
    if (PQstatus(client->connection) != CONNECTION_OK)
        errx(EXIT_FAILURE, "cannot connect: %s", PQerrorMessage(client->connection));
    require(PQprepare(client->connection, "load", statement_for(kind), 1, NULL));
    return client;
}

int client_socket(const struct client *client)
{
    return PQsocket(client->connection);
}

void client_send(struct client *client)
{
    char account[16];
    const char *values[] = {account};

    (void)snprintf(account, sizeof account, "%d", (int)(1 + lrand48() % ACCOUNTS));
    if (!PQsendQueryPrepared(client->connection, "load", 1, values, NULL, NULL, 0))
        errx(EXIT_FAILURE, "cannot send: %s", PQerrorMessage(client->connection));
}

bool client_receive(struct client *client)
{
    if (!PQconsumeInput(client->connection))
        errx(EXIT_FAILURE, "cannot receive: %s", PQerrorMessage(client->connection));
    while (!PQisBusy(client->connection)) {
        PGresult *result = PQgetResult(client->connection);

        if (!result)
            return true;
        require(result);
    }
    return false;
}
