/* The attributes of many requests, from JSON lines or CSV. */
#ifndef CLI_ROUTE_SAMPLE_H
#define CLI_ROUTE_SAMPLE_H

#include "input/columns.h"
#include "route/preview.h"

struct sample {
    struct lines lines;
    struct columns columns;
    bool is_csv;
    const char *router;
    const struct attribute_names *wanted;
    struct arena arena;
    struct tidegate_text values[COLUMNS_WANTED_MAX];
    int64_t skipped; /* requests with another op, or for another router */
};

/* Close it even if this fails. */
bool sample_open(struct sample *, const char *path, const char *router,
                 const struct attribute_names *wanted, struct tidegate_error *);
void sample_close(struct sample *);

/* The next request's value for each wanted name. NULL at the end, or on a fault. */
const struct tidegate_text *sample_next(struct sample *);

#endif
