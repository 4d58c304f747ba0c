/* Who follows this server's WAL, and how far behind. */
#ifndef POSTGRES_STANDBYS_H
#define POSTGRES_STANDBYS_H

#include <postgres.h>

#include <access/xlogdefs.h>

/* A standby or subscriber that reports what it has replayed, or a slot that has no such user. */
struct standby {
    NameData name; /* its application_name, or else the slot's */
    NameData slot; /* empty with none */
    int pid;       /* of its WAL sender; 0 for a slot alone */
    XLogRecPtr position;
};

struct standbys {
    XLogRecPtr end;
    bool lacks_synchronous; /* too few are connected for a commit to return */
    NameData absent;        /* then, one that synchronous_standby_names lists */
    int count;
    struct standby *members;
};

/* The worker's. The answer lasts until the next call. */
const struct standbys *standbys_read(void);

static inline uint64 standby_lag(const struct standbys *all, const struct standby *standby)
{
    return all->end - Min(standby->position, all->end);
}

#endif
