/* What a monitor remembers of the clients that share its limit, and the bounds on how much that is.
 * accounts.h says what the amounts mean. The monitor's lock guards it all. */
#ifndef LIB_MONITOR_CLIENTS_H
#define LIB_MONITOR_CLIENTS_H

#include "monitor/shared_budget.h"
#include "util/id_table.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <tidegate/host/clients.h>
#include <tidegate/policy/monitor.h>

struct account {
    double granted;    /* charged in advance, and not yet settled */
    double price;      /* units a second, while a yes-or-no client works */
    int64_t paid_to;   /* when that price began to run */
    double owed;       /* done, and not yet charged to the total */
    double charged;    /* since the policy was last told */
    double spill_mark; /* the budget's `spilled` when it last asked */
};

/* Times are the monitor's elapsed time. */
struct client {
    struct id_link link;
    LIST_ENTRY(client) among_unsettled;
    bool is_unsettled;
    bool takes_batches;
    bool has_label;      /* it has metrics of its own */
    uint32_t permission; /* its last answer */
    int64_t first_asked_at;
    int64_t asked_at;
    int64_t changed_at; /* when a yes last followed a no, or a no a yes */
    int64_t active_for;
    int64_t held_in_all;
    uint64_t grants;
    double work; /* in all: units, or seconds for a yes-or-no client */
    struct tidegate_reading remaining;
    struct tidegate_reading remaining_at_tick;
    struct account account;
    alignas(max_align_t) char memory[TIDEGATE_CLIENT_MEMORY];
};

/* Zeroed, it is empty. It needs `total` before the first client, and must not move after that. */
struct clients {
    struct id_table by_name; /* the longest silent first */
    /* Young names that are at work, the latest first; indexed by `takes_batches`. */
    LIST_HEAD(, client) unsettled[2];
    struct client *newest; /* of the yes-or-no clients; NULL once it is no longer young */
    atomic_size_t *total;  /* the library's count, over all monitors */
    size_t label_count;
    int64_t counted_at;
    size_t active_counts[2]; /* at that time; indexed by `takes_batches` */
    struct shared_budget budget;
    alignas(max_align_t) char shared_memory[TIDEGATE_CLIENT_MEMORY];
};

static inline bool client_is_working(const struct client *client)
{
    return client->permission == TIDEGATE_MAY_WORK;
}

static inline bool client_is_active(const struct client *client, int64_t now)
{
    return now - client->asked_at <= client->active_for;
}

/* Adds a new name, as one that has just been refused. NULL means no memory. */
struct client *clients_add(struct clients *, const char *name, int64_t now);

/* A job that takes a new name for each batch would leave each batch unsettled. So this finds a
 * young name that may have been the same job's, or NULL. It gives one that is at work only once. */
struct client *clients_take_predecessor(struct clients *, bool takes_batches, int64_t now);

void clients_record(struct clients *, struct client *, uint32_t permission, int64_t now);

/* Once for each that was added. Past a cap, a monitor forgets its own longest silent client, never
 * another monitor's. */
void clients_keep_to_caps(struct clients *);

/* Brings `active_counts` up to date, to within a quarter of a second. */
void clients_count_active(struct clients *, int64_t now);

void clients_forget_silent(struct clients *, int64_t now);
/* For a policy that gives `memory` another meaning. What is owed stays. */
void clients_clear_memory(struct clients *);
void clients_forget_all(struct clients *);

#endif
