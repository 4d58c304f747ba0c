/* What this server knows of its replicas, and of who else may promote one. */
#ifndef REDIS_JOBS_FAILOVER_REPLICATION_H
#define REDIS_JOBS_FAILOVER_REPLICATION_H

#include "api.h"

#include <tidegate/base.h>

struct address {
    char host[256];
    int64_t port;
};

struct replication {
    int64_t offset;
    int64_t replica_count;
    bool is_failing_over;
    bool awaits_replica; /* the first part of a failover, which is safe to abort */

    /* The replica that was asked about. */
    bool is_connected;
    bool is_online;
    struct address address;
    int64_t acknowledged;
    int64_t silent_seconds;
};

/* With no `wanted`, it describes the first replica. */
struct replication replication_read(struct context *, const struct address *wanted);

/* Fails if a Sentinel watches this server, or may. */
int replication_check_no_sentinel(struct context *, struct tidegate_error *);

#endif
