/* Reading the tables of settings and metrics, for a tool that documents them. */
#ifndef TIDEGATE_HOST_DECLARATIONS_H
#define TIDEGATE_HOST_DECLARATIONS_H

#include <tidegate/metric.h>
#include <tidegate/settings.h>

/* Valid only during the visit. Step through a table by each row's own `size`. */
struct tidegate_declarations {
    uint32_t size;
    /* "monitor", "router" or a gate's kind. NULL for the file and the library as a whole. */
    const char *kind;
    const char *policy;                      /* its own name; NULL for the library's tables */
    const struct tidegate_setting *settings; /* may be NULL */
    const struct tidegate_metric *metrics;   /* may be NULL */
};

/* Loads a policy and visits the tables of each of its hooks. `plugin` is a shipped policy's name
 * or, with a slash, a path. With NULL, it visits the library's own, and a kind may come more than
 * once. [thread-safe] */
TIDEGATE_API int tidegate_each_declaration(
    const char *plugin,
    void (*visit)(void *context, const struct tidegate_declarations *declarations), void *context,
    struct tidegate_error *error);

#endif
