/* Freeing a replaced generation once no lock-free call can still be inside it. */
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

/* Until the end, that generation and all later ones stay, if they are in force after this call.
 * The store is sequentially consistent, so a reload either sees the claim or is seen. */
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
