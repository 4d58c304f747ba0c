/* What a monitor remembers of the clients that ask whether they may work. The policy gives their
 * memory its meaning; this keeps it, and bounds how much there is. The monitor's lock guards it. */
#ifndef LIB_MONITOR_CLIENTS_H
#define LIB_MONITOR_CLIENTS_H

#include "util/id_table.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <tidegate/policy/monitor.h>

/* Times are the monitor's elapsed time. */
struct client {
    struct id_link link;
    LIST_ENTRY(client) among_unpaid;
    bool is_unpaid;
    int64_t asked_at;
    int64_t active_for;
    alignas(max_align_t) char memory[TIDEGATE_CLIENT_MEMORY];
};

/* Zeroed, it is empty. It needs `total` before the first client, and must not move after that. */
struct clients {
    struct id_table by_name;    /* the longest silent first */
    LIST_HEAD(, client) unpaid; /* the latest first */
    struct client *newest;      /* NULL once it is established */
    atomic_size_t *total;       /* the library's count, over all monitors */
    alignas(max_align_t) char shared_memory[TIDEGATE_CLIENT_MEMORY];
};

/* Adds a new name, and gives its predecessor as struct tidegate_check defines that. Both stay valid
 * until a client is forgotten. NULL means no memory. */
struct client *clients_add(struct clients *, const char *name, const struct client **predecessor);

void clients_record(struct clients *, struct client *, const struct tidegate_check_decision *,
                    int64_t now);

/* Once for each that was added. Past a cap, a monitor forgets its own longest silent client, never
 * another monitor's. */
void clients_keep_to_caps(struct clients *);

bool clients_are_active(const struct clients *, int64_t now, int64_t within);

void clients_forget_silent(struct clients *, int64_t now);
void clients_forget_all(struct clients *);

#endif
