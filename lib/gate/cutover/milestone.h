/* A milestone is the router ABI's word for a cut-over that a rule waits for with `after`. This is
 * its flag: the gate sets it on the commit and never clears it, so routes read it with no lock. */
#ifndef LIB_GATE_CUTOVER_MILESTONE_H
#define LIB_GATE_CUTOVER_MILESTONE_H

#include "core/binding.h"
#include "core/shared_state.h"
#include "util/id_table.h"

/* Owned by the gate's state. While it has watchers, the id's verdict is never forgotten. */
struct milestone {
    struct id_link link;
    atomic_size_t watchers;
    const char *gate;
    atomic_bool *reached; /* in the shared memory if there is any, or else `reached_here` */
    atomic_bool reached_here;
    /* Under an arbiter, `reached` means nothing until this is set, which is never undone. */
    atomic_bool is_known;
};

/* `gate` is of the generation being built. NULL means no memory. */
struct milestone *milestone_watch(const struct binding *gate, const char *id);

/* Needs no lock, but the gate's state must still be alive. */
static inline void milestone_unwatch(struct milestone *milestone)
{
    atomic_fetch_sub(&milestone->watchers, 1);
}

#endif
