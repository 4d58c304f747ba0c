/* What one read of a source found, before any of it is judged. */
#ifndef CLI_SERVE_OBSERVATION_H
#define CLI_SERVE_OBSERVATION_H

#include <stdbool.h>
#include <stddef.h>
#include <tidegate/base.h>

enum {
    OBSERVATIONS_MAX = 100000
};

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
    bool is_partial;  /* a series is unusable or ambiguous, or a probe timed out */
    size_t nan_count; /* of a query's series, those that are NaN; they do not set `is_partial` */
};

/* Marks them as partial. Returns where to say why, or NULL if `cause` has a reason already. */
struct tidegate_error *observations_flaw(struct observations *, struct tidegate_error *cause);

/* The value of the series with these labels. If it is unusable, that is a flaw and gives NaN. */
double observations_parse_value(struct observations *, const char *labels, const char *number,
                                struct tidegate_error *cause);

#endif
