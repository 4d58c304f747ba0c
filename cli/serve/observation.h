/* What one read of a source found, before any of it is judged. */
#ifndef CLI_SERVE_OBSERVATION_H
#define CLI_SERVE_OBSERVATION_H

#include <stdbool.h>
#include <stddef.h>

struct observation {
    struct observation *next;
    const char *labels; /* as {a="x",b="y"}, sorted and with no empty value; or "" */
    double value;       /* 0 or more; NaN if the source gave nothing usable */
    double stamp;       /* Unix milliseconds by the source's clock; NaN if it gave none */
};

struct observations {
    const char *name; /* for messages: the metric, file or command */
    struct observation *list;
    size_t count;
    bool is_partial; /* a series is unusable or ambiguous, or a probe timed out */
};

#endif
