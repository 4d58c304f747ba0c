/* What the steps of building a generation share. */
#ifndef LIB_RELOAD_BINDING_BUILD_H
#define LIB_RELOAD_BINDING_BUILD_H

#include "core/preparation.h"
#include "reload/snapshot.h"

struct builder {
    struct tidegate *library;
    struct generation *generation;
    struct binder binder;
    struct preparation preparation;
    const struct node *root;
    const struct snapshot *followed;
    const struct tidegate_value *file; /* the place of `root` */
};

/* `sha256` may be NULL. A message is located at `plugin`. */
int load_policy(struct builder *, const struct tidegate_value *plugin, const char *inherited,
                const char *sha256, const struct policy **);

/* Adds one instance to the generation's bindings. */
int build_binding(struct builder *, enum section, const struct tidegate_value *section_place,
                  const struct node *);

#endif
