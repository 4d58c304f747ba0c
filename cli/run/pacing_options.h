/* The options of `run` and `throttle`. A source's come from its settings table. */
#ifndef CLI_RUN_PACING_OPTIONS_H
#define CLI_RUN_PACING_OPTIONS_H

#include "run/pacing.h"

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
