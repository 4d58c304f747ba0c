/* Things found by a name that came from outside, kept in the order they were added. */
#ifndef LIB_UTIL_ID_TABLE_H
#define LIB_UTIL_ID_TABLE_H

#include "util/heap.h"

#define HASH_NONFATAL_OOM 1
#define uthash_malloc(bytes) heap_allocate(heap, (bytes))
#define uthash_free(memory, bytes) heap_release(heap, (memory))
#include <uthash.h>

/* The first member of whatever a table holds. */
struct id_link {
    UT_hash_handle hh;
};

/* Zeroed, it is empty. It must not move while it has entries, and never frees one. */
struct id_table {
    struct id_link *oldest;
};

/* Steps safely over an entry that the body removes. */
#define EACH_ID(type, entry, table)                                                                \
    for (__typeof__(type) *(entry) = (void *)(table)->oldest, *entry##_next = NULL;                \
         (entry) && (entry##_next = id_next(entry), true); (entry) = entry##_next)

void *id_find(const struct id_table *, const char *id);

/* Moves an entry to the end of the order. */
void id_make_newest(struct id_table *, void *entry);

/* A table must always be given the same heap, and these need its lock. */

/* `id` must be new to the table, and last as long as the entry. False means no memory. */
bool id_add_in(const struct tidegate_shared_memory *heap, struct id_table *, void *entry,
               const char *id);
/* Allocates a zeroed entry with its own copy of `id`, and adds it. NULL means no memory. */
void *id_create_in(const struct tidegate_shared_memory *heap, struct id_table *, size_t entry_size,
                   const char *id);
void id_remove_in(const struct tidegate_shared_memory *heap, struct id_table *, void *entry);
/* Empties it and frees the entries. */
void id_table_free_in(const struct tidegate_shared_memory *heap, struct id_table *);

/* The same in this process's own memory. */
#define id_add(...) id_add_in(NULL, __VA_ARGS__)
#define id_create(...) id_create_in(NULL, __VA_ARGS__)
#define id_remove(...) id_remove_in(NULL, __VA_ARGS__)
#define id_table_free(table) id_table_free_in(NULL, (table))

/* Empties such a table and leaves the entries alone. */
void id_table_clear(struct id_table *);

static inline const char *id_of(const void *entry)
{
    return ((const struct id_link *)entry)->hh.key;
}

static inline void *id_next(const void *entry)
{
    return ((const struct id_link *)entry)->hh.next;
}

static inline size_t id_count(const struct id_table *table)
{
    return HASH_COUNT(table->oldest);
}

#endif
