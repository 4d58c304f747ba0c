/* Things found by a name that came from outside, kept in the order they were added. */
#ifndef COMMON_ID_TABLE_H
#define COMMON_ID_TABLE_H

#include <stdbool.h>

#define HASH_NONFATAL_OOM 1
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

/* `id` must be new to the table, and last as long as the entry. False means no memory. */
bool id_add(struct id_table *, void *entry, const char *id);

/* Allocates a zeroed entry with its own copy of `id`, and adds it. NULL means no memory. */
void *id_create(struct id_table *, size_t entry_size, const char *id);

void id_remove(struct id_table *, void *entry);

/* Empties it and leaves the entries alone. */
void id_table_clear(struct id_table *);

/* Empties it and frees the entries. */
void id_table_free(struct id_table *);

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
