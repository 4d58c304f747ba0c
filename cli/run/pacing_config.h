/* Opens a library on the configuration that the options stand for, so that they get the same
 * checks and defaults as the keys of a file. */
#ifndef CLI_RUN_PACING_CONFIG_H
#define CLI_RUN_PACING_CONFIG_H

#include "run/pacing_options.h"
#include "serve/source.h"

#define PACING_MONITOR "job"

/* It must not move while its library is open. */
struct pacing_config {
    struct tidegate *library;
    struct source source;
    struct source demand; /* no `keys` without --demand */
    double busy;
    struct tidegate_reading stop_at;
    int64_t interval_ms; /* between reads */
};

/* An `override` of 1 gives the monitor's floor. Returns an exit code; close the library either
 * way. */
int pacing_config_open(struct pacing_config *, const struct arguments *, struct pacing_bounds);

#endif
