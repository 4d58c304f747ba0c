/* Keeps a fleet's writes from filling etcd, which by default keeps every old value. That history
 * belongs to all of etcd's users, so it is cut only once the database is large. */
#ifndef CLI_FLEET_COMPACTION_H
#define CLI_FLEET_COMPACTION_H

#include "fleet/etcd.h"

enum {
    /* In the time for which history is kept. */
    COMPACTION_CHECKS = 5
};

/* Zeroed to start. */
struct compaction {
    /* etcd does not know when a revision was written, so each check notes one. The newest is first.
     */
    struct revision_mark {
        int64_t at_ms;
        int64_t revision;
    } marks[COMPACTION_CHECKS + 1];
    int64_t quiet_until_ms;
};

/* A leader calls this after each round, with the revision that it read. */
void compaction_advance(struct compaction *, struct etcd *, int64_t revision);

#endif
