/* Size-first structs from a host, which may have been built against newer headers. */
#ifndef CORE_SIZED_H
#define CORE_SIZED_H

#include <stdbool.h>
#include <stddef.h>

enum {
    SIZED_GROWTH_MAX = 4096 /* any more is taken for a `size` that was never set */
};

#define SIZED_HAS(given, member)                                                                   \
    ((given)->size >= offsetof(__typeof__(*(given)), member) + sizeof(__typeof__((given)->member)))

/* Zero if the maker's headers had no such member. */
#define SIZED_GET(given, member)                                                                   \
    (SIZED_HAS(given, member) ? (given)->member : (__typeof__((given)->member)){0})

static inline bool sized_adds_only_zeros(const void *given, size_t size, size_t known)
{
    if (size < known || size - known > SIZED_GROWTH_MAX || size % sizeof(void *))
        return false;
    for (size_t offset = known; offset < size; offset++)
        if (((const unsigned char *)given)[offset])
            return false;
    return true;
}

/* Passing over a member that we lack would drop what the host asked for, and say nothing. */
#define sized_is_understood(given)                                                                 \
    ((given)->size == sizeof *(given) ||                                                           \
     sized_adds_only_zeros((given), (given)->size, sizeof *(given)))

#endif
