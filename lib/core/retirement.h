/* Freeing a replaced generation once no lock-free call can still be inside it.
 *
 * This is epoch-based reclamation, with a generation's number as the epoch. A reader stores a
 * claim on the generation that it last saw, and only then loads the one in force. A reload
 * stores the new generation, and only then loads the claims. All four are sequentially
 * consistent, so either the reload sees the claim and keeps the old generation, or the reader
 * sees the new one and never touches the old.
 *
 * A reload never waits for a reader. A generation that is still claimed stays on a list, and a
 * later tick, sweep, status or reload frees it. */
#ifndef LIB_CORE_RETIREMENT_H
#define LIB_CORE_RETIREMENT_H

#include "core/generation.h"

/* One thread's claim. Between calls it holds nothing, so an idle thread keeps no policy loaded. */
struct reader {
    /* 0, or one more than the oldest generation that the call in flight may see. */
    _Atomic uint64_t claim;
    LIST_ENTRY(reader) listed;
};

void reader_join(struct tidegate *, struct reader *);
void reader_leave(struct tidegate *, struct reader *);

/* Until the end, that generation and all later ones stay, if they are in force after this call. */
static inline void reader_begin(struct reader *reader, uint64_t generation)
{
    atomic_exchange(&reader->claim, generation + 1);
}

static inline void reader_end(struct reader *reader)
{
    atomic_store_explicit(&reader->claim, 0, memory_order_release);
}

/* Takes over the library's reference, and never waits. Accepts NULL. */
void retire(struct tidegate *, struct generation *);

void retired_collect_now(struct tidegate *);

/* For calls that come regularly, with no lock held. */
static inline void retired_collect(struct tidegate *library)
{
    if (atomic_load_explicit(&library->has_retired, memory_order_relaxed))
        retired_collect_now(library);
}

#endif
