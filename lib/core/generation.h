/* Everything that one accepted file gives. Constant once built, but for its bindings' memory. */
#ifndef LIB_CORE_GENERATION_H
#define LIB_CORE_GENERATION_H

#include "config/binder.h"
#include "core/binding.h"
#include "core/library.h"

struct generation {
    struct tidegate *library;
    atomic_size_t references;
    uint64_t number;
    struct generation *retired_before; /* guarded by the library's lock */
    struct arena arena;
    struct remark *remarks;

    struct policy_set policies;
    const struct policy *policy; /* the top-level one */
    const struct tidegate_value *plugin_keys;
    const struct tidegate_value *file_keys;
    char *state_dir; /* absolute; NULL when unset */

    const struct tidegate_value *host_keys; /* NULL for a host with no group */
    const void *host_config;

    struct binding *bindings; /* section by section, in the file's order */
    size_t binding_count;
};

/* Only for the one that is being built. Gives NULL if it has no such instance so far. */
const struct binding *generation_find(const struct generation *, enum section, const char *name);

/* Gives a reference to the current one, or NULL before the first. */
struct generation *generation_acquire(struct tidegate *);

/* Accepts NULL. The last reference unloads the policies that no other generation uses. */
void generation_release(struct generation *);

#endif
