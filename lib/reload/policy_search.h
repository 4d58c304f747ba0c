/* Finding the policy that a file names: among those already loaded, in shared memory or on disk. */
#ifndef LIB_RELOAD_POLICY_SEARCH_H
#define LIB_RELOAD_POLICY_SEARCH_H

#include "reload/snapshot.h"

struct policy_search {
    const char *config_path;
    const char *policy_dir;
    const struct policy_set *running; /* its unchanged policies are shared; may be NULL */
    const struct snapshot *followed;  /* stands in for the disk; may be NULL */
};

/* Reads each file once per set. `plugin` must outlive the set. `sha256` may be NULL. */
int policy_set_add(struct policy_set *, const struct policy_search *, const char *plugin,
                   const char *sha256, const struct policy **, struct tidegate_error *);

#endif
