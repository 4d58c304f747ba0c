#include "monitor/clients.h"

#include "util/caps.h"
#include "util/text.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    LONGEST_SILENCE_MS = 60000,
    COUNT_INTERVAL_MS = 250,
    /* A name that has had this many grants keeps its name, so a new name is somebody else's. */
    YOUNG_GRANTS = 20,
    /* Names that come closer together than this are taken for workers that start together. */
    SHORTEST_BATCH_MS = 10,
    PREDECESSORS_SEARCHED = 16,
};

static struct client *longest_silent(const struct clients *clients)
{
    return (struct client *)clients->by_name.oldest;
}

static void set_unsettled(struct clients *clients, struct client *client, bool is_unsettled)
{
    if (client->is_unsettled)
        LIST_REMOVE(client, among_unsettled);
    if (is_unsettled)
        LIST_INSERT_HEAD(&clients->unsettled[client->takes_batches], client, among_unsettled);
    client->is_unsettled = is_unsettled;
}

static void forget(struct clients *clients, struct client *client)
{
    set_unsettled(clients, client, false);
    if (clients->newest == client)
        clients->newest = NULL;
    clients->label_count -= client->has_label;
    id_remove(&clients->by_name, client);
    atomic_fetch_sub(clients->total, 1);
    free(client);
}

struct client *clients_add(struct clients *clients, const char *name, int64_t now)
{
    /* No mark refers to the count, so it can start again before it loses precision. */
    if (!id_count(&clients->by_name))
        clients->budget.spilled = 0;
    struct client *client = id_create(&clients->by_name, sizeof *client, name);

    if (!client)
        return NULL;
    client->permission = TIDEGATE_SHARE_USED;
    client->first_asked_at = client->asked_at = client->changed_at = now;
    client->account.spill_mark = clients->budget.spilled;
    atomic_fetch_add(clients->total, 1);
    return client;
}

struct client *clients_take_predecessor(struct clients *clients, bool takes_batches, int64_t now)
{
    struct client *former = LIST_FIRST(&clients->unsettled[takes_batches]);

    for (int searched = 0; former && searched < PREDECESSORS_SEARCHED; searched++) {
        if (takes_batches || now - former->asked_at >= SHORTEST_BATCH_MS) {
            set_unsettled(clients, former, false);
            return former;
        }
        former = LIST_NEXT(former, among_unsettled);
    }
    former = takes_batches ? NULL : clients->newest;
    return former && !client_is_working(former) ? former : NULL;
}

void clients_record(struct clients *clients, struct client *client, uint32_t permission,
                    int64_t now)
{
    bool may_work = permission == TIDEGATE_MAY_WORK;

    if (!client_is_working(client))
        client->held_in_all += now - client->asked_at;
    if (may_work != client_is_working(client))
        client->changed_at = now;
    client->permission = permission;
    client->asked_at = now;
    client->grants += may_work;
    id_make_newest(&clients->by_name, client);

    bool is_young = client->grants < YOUNG_GRANTS;
    set_unsettled(clients, client, may_work && is_young);
    if (clients->newest == client && (!is_young || client->takes_batches))
        clients->newest = NULL;
    else if (is_young && !client->takes_batches && client->first_asked_at == now)
        clients->newest = client;
    if (!client->has_label && clients->label_count < CLIENTS_SHOWN_MAX) {
        client->has_label = text_is_valid(id_of(client), strlen(id_of(client)));
        clients->label_count += client->has_label;
    }
}

void clients_keep_to_caps(struct clients *clients)
{
    bool is_crowded = atomic_load(clients->total) > CLIENTS_MAX;

    if (id_count(&clients->by_name) > (is_crowded ? MONITOR_CLIENTS_ASSURED : MONITOR_CLIENTS_MAX))
        forget(clients, longest_silent(clients));
}

void clients_count_active(struct clients *clients, int64_t now)
{
    if (now - clients->counted_at < COUNT_INTERVAL_MS)
        return;
    clients->counted_at = now;
    clients->active_counts[false] = clients->active_counts[true] = 0;
    /* A name counts once it has lasted, or one job that changes names would count as many. */
    EACH_ID (const struct client, client, &clients->by_name)
        clients->active_counts[client->takes_batches] +=
            client_is_active(client, now) &&
            client->asked_at - client->first_asked_at >= COUNT_INTERVAL_MS;
}

void clients_forget_silent(struct clients *clients, int64_t now)
{
    EACH_ID (struct client, client, &clients->by_name) {
        if (now - client->asked_at < LONGEST_SILENCE_MS)
            return;
        forget(clients, client);
    }
}

void clients_clear_memory(struct clients *clients)
{
    EACH_ID (struct client, client, &clients->by_name)
        memset(client->memory, 0, sizeof client->memory);
    memset(clients->shared_memory, 0, sizeof clients->shared_memory);
}

void clients_forget_all(struct clients *clients)
{
    EACH_ID (struct client, client, &clients->by_name)
        forget(clients, client);
}
