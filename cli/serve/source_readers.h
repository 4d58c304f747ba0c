/* Getting the numbers out of each kind of source. */
#ifndef CLI_SERVE_SOURCE_READERS_H
#define CLI_SERVE_SOURCE_READERS_H

#include "serve/observation.h"
#include "serve/source_settings.h"
#include "util/arena.h"

#include <stdatomic.h>

/* One read in progress. */
struct attempt {
    const struct source *source;
    const struct tidegate_value *const *keys;
    const atomic_bool *cancelled;
    struct tidegate_error *cause;

    struct observations found;
    struct observations per;
    struct observation only; /* of a source that has one series */
    struct arena arena;      /* for those of any other */
};

/* Each fills in `found`, or else returns false with the cause. A partial page has a cause too. */
bool observe_file(struct attempt *);
bool observe_command(struct attempt *);
bool observe_pressure(struct attempt *);
bool observe_probe(struct attempt *);
bool observe_prometheus(struct attempt *);

static inline void attempt_found_one(struct attempt *attempt, const char *name, double value,
                                     double stamp)
{
    attempt->only = (struct observation){.labels = "", .value = value, .stamp = stamp};
    attempt->found = (struct observations){.name = name, .list = &attempt->only, .count = 1};
}

#endif
