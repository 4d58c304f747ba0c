/* A version 2 cgroup for one job, below our own, which serves only to freeze it. It has no
 * controller, so the job's limits and its share of the machine stay as they were. */
#ifndef CLI_RUN_FREEZER_H
#define CLI_RUN_FREEZER_H

#include <limits.h>
#include <sys/types.h>
#include <tidegate/base.h>

struct freezer {
    char parent[PATH_MAX / 2];
    char folder[PATH_MAX / 2 + 64]; /* empty if there is none */
};

/* Names the cgroup, and makes nothing. The other calls do nothing, or fail, unless this worked. */
bool freezer_choose(struct freezer *, struct tidegate_error *);

/* Makes the cgroup, and moves that process into it. */
bool freezer_make(const struct freezer *, pid_t, struct tidegate_error *);

bool freezer_set(const struct freezer *, bool is_frozen);
bool freezer_contains(const struct freezer *, pid_t);

/* Moves whatever still runs in it back to our own cgroup. */
void freezer_remove(const struct freezer *);

/* Starts a shell that thaws the cgroup once every copy of `lifeline`'s write end is closed. No
 * signal can do that, and a shell survives whoever kills each process that runs our program.
 * Returns its id, or 0. */
pid_t freezer_start_thawer(const struct freezer *, const int lifeline[2]);

#endif
