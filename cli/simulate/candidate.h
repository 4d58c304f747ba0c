/* One monitor of a file, loaded apart from any host and made to enforce. */
#ifndef CLI_SIMULATE_CANDIDATE_H
#define CLI_SIMULATE_CANDIDATE_H

#include "command.h"

struct candidate {
    char label[320];
    char name[TIDEGATE_NAME_MAX + 1];      /* the monitor's */
    struct tidegate_monitor_status status; /* before the first tick */
    struct tidegate *library;
    struct tidegate_monitor *monitor;
    bool is_quiet;

    int64_t limit; /* in force */
    int64_t ticks;
    int64_t ticks_at_floor;
    int64_t actions[TIDEGATE_STOP + 1];
    double limit_sum;
};

/* `name` may be NULL if there is one monitor. A `plugin` takes the place of the monitor's own.
 * Returns an exit code, with any reason on stderr. Close it even if this fails. */
int candidate_open(struct candidate *, const struct command *, const char *path, const char *name,
                   const char *plugin);

/* Stands for a rule that is no policy, within the bounds of `other`. It is never ticked. */
void candidate_open_baseline(struct candidate *, const struct candidate *other, const char *name);

/* Accepts a zeroed one. */
void candidate_close(struct candidate *);

void candidate_tick(struct candidate *, int64_t now, const struct tidegate_readings *);

/* Counts one tick's answer. */
void candidate_record(struct candidate *, int64_t limit, uint32_t action);

#endif
