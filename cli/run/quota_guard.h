/* Tells when a CPU quota is about to run out, far sooner than a tick can.
 *
 * A service that has spent its quota stalls until the next period. The policy needs several ticks
 * to follow a surge of load, and each of them would end in such a stall. So the job gives up its
 * turns for as long as the last 100 ms have used the whole quota. */
#ifndef CLI_RUN_QUOTA_GUARD_H
#define CLI_RUN_QUOTA_GUARD_H

#include <stdbool.h>
#include <stdint.h>

/* Times are in microseconds. */
enum {
    QUOTA_GUARD_WINDOW = 100000,
    QUOTA_GUARD_STEP = 10000,
    QUOTA_GUARD_MARKS = 2 * QUOTA_GUARD_WINDOW / QUOTA_GUARD_STEP,
};

/* Start it as zeros. */
struct quota_guard {
    struct quota_mark {
        int64_t at;
        int64_t spent;
    } marks[QUOTA_GUARD_MARKS]; /* the newest first */
    int64_t usage;
    double use; /* of the quota, over the window; 0 while that is unknown */
};

/* Call it about once a step. `usage` is what cgroup_cpu_usage gives. */
void quota_guard_note(struct quota_guard *, int64_t now, int64_t usage, double cores);

bool quota_guard_is_spent(const struct quota_guard *);

#endif
