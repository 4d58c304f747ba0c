#include "util/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CHUNK = 8 << 10,
    LARGEST_CHUNK = 1 << 20,
};

struct arena_chunk {
    struct arena_chunk *older;
    size_t capacity;
    size_t used;
    alignas(max_align_t) char bytes[];
};

void *arena_reserve(struct arena *arena, size_t bytes)
{
    if (bytes > SIZE_MAX / 2)
        return NULL;
    bytes = (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);

    struct arena_chunk *chunk = arena->newest;
    if (!chunk || chunk->capacity - chunk->used < bytes) {
        size_t capacity = chunk ? 2 * chunk->capacity : FIRST_CHUNK;
        if (capacity > LARGEST_CHUNK)
            capacity = LARGEST_CHUNK;
        if (capacity < bytes)
            capacity = bytes;
        if (arena->bytes_max && arena->bytes + capacity > arena->bytes_max) {
            arena->has_hit_limit = true;
            return NULL;
        }
        chunk = malloc(sizeof *chunk + capacity);
        if (!chunk)
            return NULL;
        *chunk = (struct arena_chunk){.older = arena->newest, .capacity = capacity};
        arena->newest = chunk;
        arena->bytes += capacity;
    }
    chunk->used += bytes;
    return chunk->bytes + chunk->used - bytes;
}

void *arena_allocate(struct arena *arena, size_t bytes)
{
    void *memory = arena_reserve(arena, bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

void *arena_array(struct arena *arena, size_t count, size_t item_bytes)
{
    size_t bytes = 0;
    return __builtin_mul_overflow(count, item_bytes, &bytes) ? NULL : arena_allocate(arena, bytes);
}

char *arena_copy_bytes(struct arena *arena, const char *bytes, size_t length)
{
    char *copy = arena_reserve(arena, length + 1);
    if (!copy)
        return NULL;
    memcpy(copy, bytes, length);
    copy[length] = '\0';
    return copy;
}

char *arena_copy(struct arena *arena, const char *text)
{
    return arena_copy_bytes(arena, text, strlen(text));
}

void arena_reset(struct arena *arena)
{
    while (arena->newest && (arena->newest->older || arena->newest->capacity > FIRST_CHUNK)) {
        struct arena_chunk *chunk = arena->newest;
        arena->newest = chunk->older;
        arena->bytes -= chunk->capacity;
        free(chunk);
    }
    arena->has_hit_limit = false;
    if (arena->newest)
        arena->newest->used = 0;
}

void arena_free(struct arena *arena)
{
    arena_reset(arena);
    free(arena->newest);
    arena->newest = NULL;
    arena->bytes = 0;
}
