/* Backends that an operator has closed, which stay closed through a restart.
 *
 * Their records are in the store. Processes that share memory cannot all own that, so they keep a
 * second store in a folder of its own, and each owns it only for the length of a change. */
#ifndef LIB_ROUTER_CLOSED_BACKENDS_H
#define LIB_ROUTER_CLOSED_BACKENDS_H

#include "core/generation.h"
#include "core/instance.h"

/* Whether a generation that is being built has a backend whose record must be looked for. */
bool closed_backends_are_needed(const struct generation *);

/* Closes each of its new backends that has a record. The first runs inside a transaction. */
void closed_backends_restore(const struct generation *, struct store *);
int closed_backends_restore_shared(const struct generation *, struct tidegate_error *);

#endif
