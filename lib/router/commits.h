/* Learning, for `after` rules, of commits that the store's owner has recorded.
 *
 * The owner is another process, and nothing here waits for it. Processes that share memory share
 * what any of them has learnt, so they all start to apply a rule at one instant. */
#ifndef LIB_ROUTER_COMMITS_H
#define LIB_ROUTER_COMMITS_H

#include "core/generation.h"

/* For a generation that is being built. It fails if the store cannot be read and a rule names a
 * cut-over that no running rule does, since that one may have committed long ago. */
int commits_restore(const struct generation *, struct tidegate_error *);

/* Looks for the commits that the running rules still wait for, and notes how that went. */
void commits_refresh(struct tidegate *);

#endif
