/* Everything that one accepted file gives. Constant once built, but for its bindings' memory. */
#ifndef LIB_CORE_GENERATION_H
#define LIB_CORE_GENERATION_H

#include "config/binder.h"
#include "core/binding.h"
#include "core/library.h"
#include "core/retirement.h"
#include "reload/policy_set.h"

enum {
    KEY_STATE_DIR
};
extern const struct tidegate_setting file_settings[];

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

/* Gives the successor of the current generation, with one reference, and changes nothing that
 * a caller can see. Under the reload lock. `followed` is NULL unless another process accepted it.
 */
int generation_build(struct tidegate *, const struct node *root, const struct snapshot *followed,
                     struct generation **, struct tidegate_error *);

/* For one that was built but will not be committed. */
void generation_abandon(struct tidegate *, struct generation *);

/* Only for the one that is being built. Gives NULL if it has no such instance so far. */
const struct binding *generation_find(const struct generation *, enum section, const char *name);

/* Gives a reference to the current one, or NULL before the first. */
struct generation *generation_acquire(struct tidegate *);

/* Accepts NULL. The last reference unloads the policies that no other generation uses. */
void generation_release(struct generation *);

#endif
