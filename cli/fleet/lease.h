/* A member's lease. All that it keeps in etcd, but for a stop, ends with it. */
#ifndef CLI_FLEET_LEASE_H
#define CLI_FLEET_LEASE_H

#include "fleet/etcd.h"

/* Zeroed, there is none. Times are monotonic milliseconds. */
struct lease {
    int64_t id;
    int64_t sure_until; /* etcd cannot have ended it before then */
    int64_t renew_at;
    int64_t useful_at; /* when a round last did all its work under it */
};

/* Renews it if that is due, or takes another if it has ended. */
int lease_keep(struct lease *, struct etcd *, int64_t ttl_ms, struct tidegate_error *);

/* After each round that had the lease. A member that can renew it but cannot do its work would hold
 * its shares and its lead for ever, so it lets the lease run out. */
void lease_note_round(struct lease *, bool has_succeeded, int64_t ttl_ms);

#endif
