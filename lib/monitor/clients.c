#include "monitor/clients.h"

#include "util/caps.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    LONGEST_SILENCE_MS = 60000
};

static struct client *longest_silent(const struct clients *clients)
{
    return (struct client *)clients->by_name.oldest;
}

static void set_unpaid(struct clients *clients, struct client *client, bool is_unpaid)
{
    if (client->is_unpaid)
        LIST_REMOVE(client, among_unpaid);
    if (is_unpaid)
        LIST_INSERT_HEAD(&clients->unpaid, client, among_unpaid);
    client->is_unpaid = is_unpaid;
}

static void forget(struct clients *clients, struct client *client)
{
    set_unpaid(clients, client, false);
    if (clients->newest == client)
        clients->newest = NULL;
    id_remove(&clients->by_name, client);
    atomic_fetch_sub(clients->total, 1);
    free(client);
}

struct client *clients_add(struct clients *clients, const char *name,
                           const struct client **predecessor)
{
    struct client *former =
        LIST_EMPTY(&clients->unpaid) ? clients->newest : LIST_FIRST(&clients->unpaid);
    struct client *client = id_create(&clients->by_name, sizeof *client, name);

    if (!client)
        return NULL;
    if (former)
        set_unpaid(clients, former, false);
    *predecessor = former;
    clients->newest = client;
    atomic_fetch_add(clients->total, 1);
    return client;
}

void clients_record(struct clients *clients, struct client *client,
                    const struct tidegate_check_decision *decision, int64_t now)
{
    client->asked_at = now;
    client->active_for = decision->active_for;
    id_make_newest(&clients->by_name, client);
    set_unpaid(clients, client, decision->is_unpaid);
    if (decision->is_established && clients->newest == client)
        clients->newest = NULL;
}

void clients_keep_to_caps(struct clients *clients)
{
    bool is_crowded = atomic_load(clients->total) > CLIENTS_MAX;

    if (id_count(&clients->by_name) > (is_crowded ? MONITOR_CLIENTS_ASSURED : MONITOR_CLIENTS_MAX))
        forget(clients, longest_silent(clients));
}

bool clients_are_active(const struct clients *clients, int64_t now, int64_t within)
{
    EACH_ID (const struct client, client, &clients->by_name)
        if (now - client->asked_at <= MAX(client->active_for, within))
            return true;
    return false;
}

void clients_forget_silent(struct clients *clients, int64_t now)
{
    EACH_ID (struct client, client, &clients->by_name) {
        if (now - client->asked_at < LONGEST_SILENCE_MS)
            return;
        forget(clients, client);
    }
}

void clients_forget_all(struct clients *clients)
{
    EACH_ID (struct client, client, &clients->by_name)
        forget(clients, client);
    memset(clients->shared_memory, 0, sizeof clients->shared_memory);
}
