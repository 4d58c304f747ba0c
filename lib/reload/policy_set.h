/* The policies that one generation uses. */
#ifndef LIB_RELOAD_POLICY_SET_H
#define LIB_RELOAD_POLICY_SET_H

#include "core/shared_state.h"
#include "reload/loader.h"
#include "util/caps.h"

struct named_policy {
    const char *plugin; /* as the file spells it */
    char *path;
    struct policy *policy;
};

struct policy_set {
    size_t count;
    struct named_policy members[POLICIES_MAX];
};

struct policy_search {
    const char *config_path;
    const char *policy_dir;
    const struct policy_set *running; /* its unchanged policies are shared; may be NULL */
    const struct snapshot *followed;  /* stands in for the disk; may be NULL */
};

/* Reads each file once per set. `plugin` must outlive the set. `sha256` may be NULL. */
int policy_set_add(struct policy_set *, const struct policy_search *, const char *plugin,
                   const char *sha256, const struct policy **, struct tidegate_error *);

void policy_set_free(struct policy_set *);

#endif
