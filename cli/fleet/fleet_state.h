/* What the parts of a member share. fleet.c has the overview. */
#ifndef CLI_FLEET_FLEET_STATE_H
#define CLI_FLEET_FLEET_STATE_H

#include "fleet/etcd.h"
#include "fleet/standing.h"
#include "serve/scheduler_state.h"
#include "util/monotonic.h"

struct fleet {
    /* These never change once the member has started. */
    struct fleet_plan plan; /* with no `access` */
    struct etcd *etcd;
    struct split_check *split_check;
    struct scheduler *scheduler;
    struct tidegate *library;
    struct controls *controls;
    struct verdicts *verdicts;
    char process[17]; /* random */
    pthread_t thread;
    bool has_started;
    int wake; /* an eventfd: writing to it starts the next round at once */

    /* Until this monotonic time the lease is sure to last. It is 0 until etcd has been reached. */
    _Atomic int64_t connected_until;
    atomic_bool last_round_failed;
    atomic_bool is_leaving;
    struct standing standing;
};

static inline bool fleet_is_connected(const struct fleet *fleet)
{
    return monotonic_ms() < atomic_load(&fleet->connected_until);
}

/* What a round has read from etcd, all at one revision. It lasts until the round ends. */
struct round {
    struct arena *arena;
    int64_t revision;
    struct etcd_pairs common;    /* all under KEY_COMMON */
    const char *const *monitors; /* the names that this member's file defines */
    size_t monitor_count;
};

#endif
