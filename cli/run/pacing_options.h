/* The options of `run` and `throttle`. A source's come from its settings table. */
#ifndef CLI_RUN_PACING_OPTIONS_H
#define CLI_RUN_PACING_OPTIONS_H

#include "command.h"

enum pacing_unit {
    /* Work is the microseconds for which the job was let run, so a limit of 1,000,000 a second is
     * full speed. --min and --max are percentages. */
    PACING_TIME,
    PACING_BYTES,
};

enum {
    PACING_FULL_TIME = 1000000,
    PACING_LONGEST_WAIT = 50000, /* microseconds */
};

/* For a command's `shared_options`: each source's keys, --busy, --stop-at, --min, --max,
 * --interval, --cgroup, --quiet, and --monitor with -c, -s and --url. */
const struct command_option *pacing_time_options(void);
const struct command_option *pacing_byte_options(void);

/* In units of work a second. */
struct pacing_bounds {
    int64_t floor;
    int64_t ceiling;
};

/* Checks that the options name one source or one daemon's monitor, and reads --min and --max.
 * Returns an exit code. */
int pacing_options_check(const struct arguments *, enum pacing_unit, struct pacing_bounds *);

/* The option for a key: `max_age` is `max-age`. */
struct option_name {
    char text[TIDEGATE_NAME_MAX + 1];
};

struct option_name option_name_of(const char *key);

/* Rewrites "the key max_age" in a source's message as "--max-age". */
void name_options_in(struct tidegate_error *);

#endif
