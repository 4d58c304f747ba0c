/* Finds out whether the file's nodes belong to different clusters, as when etcd was installed on
 * three machines and never joined up. Each cluster would have a whole limit and verdicts of its
 * own.
 *
 * Clusters with default settings all have the same id. So a member looks for its own key on each
 * node instead, on a thread of its own, since a node may be slow to answer. */
#ifndef CLI_FLEET_ETCD_SPLIT_H
#define CLI_FLEET_ETCD_SPLIT_H

#include "fleet/etcd.h"

struct split_check;

/* NULL means no memory. */
struct split_check *split_check_open(struct etcd *);
/* Accepts NULL. */
void split_check_close(struct split_check *);

/* For the rounds' thread, which has just seen that lease's member in etcd. Looks again if that is
 * due, or if the lease or the file's generation is new. */
void split_check_advance(struct split_check *, int64_t lease, uint64_t generation);

/* TIDEGATE_BUSY if the last look found two clusters. For any thread. */
int split_check_result(struct split_check *, struct tidegate_error *);

#endif
