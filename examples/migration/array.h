/* Growing an array. */
#ifndef MIGRATION_ARRAY_H
#define MIGRATION_ARRAY_H

#include <stdlib.h>

/* The array of `count` items, with room for one more. NULL means no memory, and leaves it alone.
 * Its room is always a power of two, so nothing needs to store it. */
static inline void *array_with_room(void *items, size_t count, size_t item_size)
{
    return count & (count - 1) ? items : reallocarray(items, count ? 2 * count : 1, item_size);
}

#endif
