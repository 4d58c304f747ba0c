/* A fleet's cut-overs in etcd.
 *
 * etcd reads every key in a range, even to find the few that are new. So a gate's records are
 * spread over shards, and each write also touches its shard's mark and the gate's head. A member
 * sees the head move in its round, reads the marks, and then only the shards that have changed.
 * Neither is compared, so writes to different ids never collide. A record's version is its
 * mod_revision. */
#ifndef CLI_FLEET_VERDICTS_TABLE_H
#define CLI_FLEET_VERDICTS_TABLE_H

#include "fleet/etcd.h"

#include <tidegate/host/arbiter.h>

/* As struct tidegate_arbiter's calls. */
int verdicts_read(struct etcd *, const char *gate, struct tidegate_cutover_record *,
                  struct tidegate_error *);
int verdicts_replace(struct etcd *, const char *gate, struct tidegate_cutover_record *,
                     bool *replaced, struct tidegate_error *);

/* Oldest first. */
struct verdict_list {
    size_t count;
    struct etcd_pair *items;
};

/* The records that were last written after that revision. They live in the arena. */
int verdicts_fetch(struct etcd *, struct arena *, const char *gate, int64_t after,
                   struct verdict_list *, struct tidegate_error *);

/* A value that is not ours gives a record that the library refuses. False means no memory. */
bool verdicts_decode(const struct etcd_pair *, struct tidegate_cutover_record *);

/* Moves what a gate need not remember, by the library's own limits, from all of its records to
 * `excess`. False means no memory. */
bool verdicts_split_excess(struct arena *, struct verdict_list *all, struct verdict_list *excess);

/* Deletes those from etcd. */
int verdicts_sweep(struct etcd *, const char *gate, struct tidegate_error *);

#endif
