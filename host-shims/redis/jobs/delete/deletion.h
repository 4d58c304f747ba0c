/* The work of one job: SCAN a database, and UNLINK what matches, a batch at a time.
 *
 * One pass finds every key that stays put. In a cluster, a migration can bring keys in behind the
 * cursor, and the server refuses to delete them until their slot is its own. So a pass that may
 * have missed some is made again, once the migration is over. Keys that migrate away are out of
 * reach, and the note says so. */
#ifndef REDIS_JOBS_DELETE_DELETION_H
#define REDIS_JOBS_DELETE_DELETION_H

#include "shard.h"

enum deletion_state {
    DELETION_OPEN,
    DELETION_DONE,
    DELETION_CANCELLED,
    DELETION_INTERRUPTED,
    DELETION_FAILED,
};

struct deletion {
    struct string *pattern;
    struct string *user_name;
    int database;
    bool is_dry_run;
    bool is_in_cluster;

    char note[256]; /* why it waits, why it ended, or what it could not reach */
    enum deletion_state state;
    bool may_have_sent_keys; /* to another shard */
    int64_t matched;
    int64_t deleted;

    /* This pass. */
    char cursor[24];
    double keys_at_start;
    double progress;  /* from 0 to 1 */
    int64_t unserved; /* matching keys whose slot was not this shard's */

    /* In a cluster. */
    struct shard shard; /* at the last check */
    int64_t slot_flushes;
    int64_t repeat_at; /* 0 unless it is between passes */
};

struct deletion_step {
    int64_t scanned; /* 0 while it waits */
    int64_t deleted;
    int64_t calls; /* of SCAN and UNLINK */
};

/* In the caller's database and with the caller's rights. A failure leaves nothing to free. */
int deletion_begin(struct deletion *, struct context *, struct string *pattern, bool is_dry_run,
                   struct tidegate_error *);
/* Accepts one that is all zeros. */
void deletion_free(struct deletion *);

/* Scans about this many keys of an open deletion, and may end it. */
struct deletion_step deletion_advance(struct deletion *, struct context *, int64_t keys);

void deletion_end(struct deletion *, enum deletion_state, const char *note);

#endif
