/* A FAILOVER that waits for the cut-over gate. There is one at a time.
 *
 * While it is holding, the module polls the replica's offset and gives it to the gate. On a commit
 * it sends the server's own FAILOVER, and is switching: the server pauses writes until the replica
 * has them all, and then hands over. From there on the module only watches, and the server's role
 * at the end says whether it is done or has failed. */
#ifndef REDIS_JOBS_FAILOVER_FAILOVER_H
#define REDIS_JOBS_FAILOVER_FAILOVER_H

#include "replication.h"

#include <tidegate/host.h>

enum failover_state {
    FAILOVER_NONE,
    FAILOVER_HOLDING,
    FAILOVER_SWITCHING,
    FAILOVER_DONE,
    FAILOVER_ROLLED_BACK,
    FAILOVER_FAILED,
};

struct failover {
    enum failover_state state;
    char id[48];
    struct address target;
    int64_t lag; /* in bytes, or TIDEGATE_NONE */
    char why[sizeof(struct tidegate_error)];
};

/* With no `target`, there must be just one replica. */
int failover_begin(struct context *, const struct address *target, struct tidegate_error *);
int failover_approve(const char *reason, struct tidegate_error *);
int failover_abort(struct context *, const char *reason, struct tidegate_error *);

/* Ends a failover whose gate has left the file, and the cut-overs that no failover is following. */
void failover_on_reload(void);

/* Returns when to call again. */
int64_t failover_step(struct context *, int64_t now);

const struct failover *failover_latest(void);
const char *failover_state_name(void);
bool failover_is_open(void);

#endif
