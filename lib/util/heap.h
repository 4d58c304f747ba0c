/* Memory that is either this process's own or, given a host's shared memory, everyone's. With
 * NULL the lock does nothing. */
#ifndef LIB_UTIL_HEAP_H
#define LIB_UTIL_HEAP_H

#include <stdlib.h>
#include <tidegate/host/sharing.h>

static inline void heap_lock(const struct tidegate_shared_memory *heap)
{
    if (heap)
        heap->lock(heap->context);
}

static inline void heap_unlock(const struct tidegate_shared_memory *heap)
{
    if (heap)
        heap->unlock(heap->context);
}

/* These two need the lock. */
static inline void *heap_allocate(const struct tidegate_shared_memory *heap, size_t bytes)
{
    return heap ? heap->allocate(heap->context, bytes) : calloc(1, bytes);
}

static inline void heap_release(const struct tidegate_shared_memory *heap, void *memory)
{
    if (!heap)
        free(memory);
    else if (memory)
        heap->release(heap->context, memory);
}

#endif
