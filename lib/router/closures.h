/* Backends that an operator has closed, which stay closed through a restart.
 *
 * Their records are in the store. Processes that share memory cannot all own that, so they keep a
 * second store in a folder of its own, and each owns it only for the length of a change. */
#ifndef LIB_ROUTER_CLOSURES_H
#define LIB_ROUTER_CLOSURES_H

#include "instance.h"
#include "reload/generation.h"

/* Whether a generation that is being built has a backend whose record must be looked for. */
bool closures_are_needed(const struct generation *);

/* Closes each of its new backends that has a record. The first runs inside a transaction. */
void closures_restore(const struct generation *, struct store *);
int closures_restore_shared(const struct generation *, struct tidegate_error *);

/* Removes a backend's record, so that it can take another state. With no lock held. */
int closure_remove(struct instance *, const char *backend, struct tidegate_error *);

#endif
