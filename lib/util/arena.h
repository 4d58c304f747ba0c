/* Many small allocations that end together. A zeroed arena is empty. */
#ifndef LIB_UTIL_ARENA_H
#define LIB_UTIL_ARENA_H

#include <stdbool.h>
#include <stddef.h>

struct arena {
    struct arena_chunk *newest;
    size_t bytes;       /* that its chunks hold */
    size_t bytes_max;   /* 0 for no limit */
    bool has_hit_limit; /* since the last reset */
};

/* Zeroed and aligned as by malloc. These return NULL when memory runs out. */
void *arena_allocate(struct arena *, size_t bytes);
void *arena_array(struct arena *, size_t count, size_t item_bytes);
char *arena_copy(struct arena *, const char *text);
char *arena_copy_bytes(struct arena *, const char *bytes, size_t length);

/* As arena_allocate, but not zeroed. */
void *arena_reserve(struct arena *, size_t bytes);

/* Ends every allocation, but keeps a little memory for the next use. */
void arena_reset(struct arena *);
void arena_free(struct arena *);

#endif
