#include "util/id_table.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Seeded by an address, so that a client cannot choose ids that all collide. */
static unsigned hash_of(const struct id_table *table, const char *id, size_t length)
{
    return (unsigned)XXH3_64bits_withSeed(id, length, (uintptr_t)table);
}

void *id_find(const struct id_table *table, const char *id)
{
    size_t length = strlen(id);
    struct id_link *found = NULL;

    unsigned hash = hash_of(table, id, length);
    HASH_FIND_BYHASHVALUE(hh, table->oldest, id, length, hash, found);
    return found;
}

void id_make_newest(struct id_table *table, void *entry)
{
    struct id_link *link = entry;
    struct id_link *older = link->hh.prev;
    struct id_link *newer = link->hh.next;
    UT_hash_handle **tail = &link->hh.tbl->tail;

    if (!newer)
        return;
    newer->hh.prev = older;
    if (older)
        older->hh.next = newer;
    else
        table->oldest = newer;
    (*tail)->next = link;
    link->hh.prev = *tail;
    link->hh.next = NULL;
    *tail = &link->hh;
}

bool id_add_in(const struct tidegate_shared_memory *heap, struct id_table *table, void *entry,
               const char *id)
{
    size_t length = strlen(id);
    struct id_link *link = entry;

    HASH_ADD_KEYPTR_BYHASHVALUE(hh, table->oldest, id, length, hash_of(table, id, length), link);
    return link->hh.tbl != NULL;
}

void *id_create_in(const struct tidegate_shared_memory *heap, struct id_table *table,
                   size_t entry_size, const char *id)
{
    size_t id_size = strlen(id) + 1;
    char *entry = heap_allocate(heap, entry_size + id_size);

    if (entry && id_add_in(heap, table, entry, memcpy(entry + entry_size, id, id_size)))
        return entry;
    heap_release(heap, entry);
    return NULL;
}

void id_remove_in(const struct tidegate_shared_memory *heap, struct id_table *table, void *entry)
{
    struct id_link *link = entry;

    HASH_DELETE(hh, table->oldest, link);
}

void id_table_clear(struct id_table *table)
{
    const struct tidegate_shared_memory *heap = NULL;

    HASH_CLEAR(hh, table->oldest);
}

void id_table_free_in(const struct tidegate_shared_memory *heap, struct id_table *table)
{
    struct id_link *entry = table->oldest;

    HASH_CLEAR(hh, table->oldest);
    while (entry) {
        struct id_link *next = id_next(entry);
        heap_release(heap, entry);
        entry = next;
    }
}
