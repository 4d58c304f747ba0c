#include "router/backend_table.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static bool is_taken(const struct counter_shard *shard)
{
    return shard->owner && (getpgid(shard->owner) >= 0 || errno != ESRCH);
}

uint64_t backend_table_queue_depth(const struct backend_table *table, const struct backend *backend)
{
    uint64_t depth = 0;

    for (const struct counter_shard *shard = table->newest_shard; shard; shard = shard->older)
        if (shard->queue_depths[backend->slot] && is_taken(shard))
            depth += shard->queue_depths[backend->slot];
    return depth;
}

uint64_t backend_table_sent(const struct backend_table *table, const struct backend *backend)
{
    uint64_t sent = backend->sent_offset;

    for (const struct counter_shard *shard = table->newest_shard; shard; shard = shard->older)
        sent += atomic_load_explicit(&shard->counts[REJECTION_COUNT + backend->slot],
                                     memory_order_relaxed);
    return sent;
}

static struct backend *reuse_slot(const struct tidegate_shared_memory *heap,
                                  struct backend_table *table)
{
    EACH_ID (struct backend, backend, &table->backends) {
        if (backend->is_defined || backend->pins || atomic_load(&backend->claims))
            continue;
        id_remove_in(heap, &table->backends, backend);
        backend->sent_offset -= backend_table_sent(table, backend);
        atomic_store(&backend->is_stored, false);
        atomic_store(&backend->queued, 0);
        for (size_t rejection = 0; rejection < REJECTION_COUNT; rejection++)
            atomic_store(&backend->rejected[rejection], 0);
        return backend;
    }
    return NULL;
}

static struct backend *use_new_slot(const struct tidegate_shared_memory *heap,
                                    struct backend_table *table)
{
    struct backend *backend = heap_allocate(heap, sizeof *backend);

    if (backend) {
        backend->slot = table->slots_used++;
        backend->older = table->newest_backend;
        table->newest_backend = backend;
    }
    return backend;
}

int backend_table_claim(const struct tidegate_shared_memory *heap, struct backend_table *table,
                        const char *name, uint32_t initial, struct backend **claimed)
{
    struct backend *backend = id_find(&table->backends, name);

    if (!backend) {
        bool is_full = table->slots_used == BACKEND_SLOTS;
        backend = is_full ? reuse_slot(heap, table) : use_new_slot(heap, table);
        if (!backend)
            return is_full ? TIDEGATE_BUSY : TIDEGATE_NO_MEMORY;
        snprintf(backend->name, sizeof backend->name, "%s", name);
        if (!id_add_in(heap, &table->backends, backend, backend->name))
            return TIDEGATE_NO_MEMORY;
    }
    atomic_fetch_add(&backend->claims, 1);
    if (!backend->is_defined)
        atomic_store(&backend->state,
                     atomic_load(&backend->is_stored) ? TIDEGATE_BACKEND_CLOSED : initial);
    *claimed = backend;
    return TIDEGATE_OK;
}

struct counter_shard *backend_table_take_shard(const struct tidegate_shared_memory *heap,
                                               struct backend_table *table)
{
    struct counter_shard *shard = table->newest_shard;

    while (shard && is_taken(shard))
        shard = shard->older;
    if (!shard) {
        shard = heap_allocate(heap, sizeof *shard);
        if (!shard)
            return NULL;
        shard->older = table->newest_shard;
        table->newest_shard = shard;
    }
    shard->owner = getpid();
    memset(shard->queue_depths, 0, sizeof shard->queue_depths);
    return shard;
}

bool backend_table_pin(const struct tidegate_shared_memory *heap, struct backend_table *table,
                       const char *name, struct backend *backend, int64_t time)
{
    struct pin *pin = id_create_in(heap, &table->pins, sizeof *pin, name);

    if (pin) {
        pin->backend = backend;
        pin->used_at = time;
        backend->pins++;
    }
    return pin != NULL;
}

void backend_table_end_pin(const struct tidegate_shared_memory *heap, struct backend_table *table,
                           struct pin *pin)
{
    pin->backend->pins--;
    id_remove_in(heap, &table->pins, pin);
    heap_release(heap, pin);
}

bool backend_table_unpin(const struct tidegate_shared_memory *heap, struct backend_table *table,
                         const char *name)
{
    struct pin *pin = id_find(&table->pins, name);

    if (pin)
        backend_table_end_pin(heap, table, pin);
    return pin != NULL;
}

void backend_table_clear(const struct tidegate_shared_memory *heap, struct backend_table *table)
{
    id_table_free_in(heap, &table->pins);
    for (struct backend *backend = table->newest_backend; backend; backend = backend->older) {
        backend->is_defined = false;
        backend->pins = 0;
    }
}

void backend_table_free(const struct tidegate_shared_memory *heap, struct backend_table *table)
{
    id_table_free(&table->pins);
    id_table_clear(&table->backends);
    while (table->newest_backend) {
        struct backend *backend = table->newest_backend;
        table->newest_backend = backend->older;
        free(backend);
    }
    while (table->newest_shard) {
        struct counter_shard *shard = table->newest_shard;
        table->newest_shard = shard->older;
        heap_release(heap, shard);
    }
    heap_release(heap, table);
}
