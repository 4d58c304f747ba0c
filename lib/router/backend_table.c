#include "router/backend_table.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static bool is_taken(const struct tally *tally)
{
    return tally->owner && (getpgid(tally->owner) >= 0 || errno != ESRCH);
}

uint64_t board_queue_depth(const struct board *board, const struct backend *backend)
{
    uint64_t depth = 0;

    for (const struct tally *tally = board->newest_tally; tally; tally = tally->older)
        if (tally->queue_depths[backend->slot] && is_taken(tally))
            depth += tally->queue_depths[backend->slot];
    return depth;
}

uint64_t board_sent(const struct board *board, const struct backend *backend)
{
    uint64_t sent = backend->sent_offset;

    for (const struct tally *tally = board->newest_tally; tally; tally = tally->older)
        sent += atomic_load_explicit(&tally->counts[REJECTION_COUNT + backend->slot],
                                     memory_order_relaxed);
    return sent;
}

static struct backend *reuse_slot(const struct tidegate_shared_memory *heap, struct board *board)
{
    EACH_ID (struct backend, backend, &board->backends) {
        if (backend->is_defined || backend->pins || atomic_load(&backend->claims))
            continue;
        id_remove_in(heap, &board->backends, backend);
        backend->sent_offset -= board_sent(board, backend);
        atomic_store(&backend->is_stored, false);
        atomic_store(&backend->queued, 0);
        for (size_t rejection = 0; rejection < REJECTION_COUNT; rejection++)
            atomic_store(&backend->rejected[rejection], 0);
        return backend;
    }
    return NULL;
}

static struct backend *use_new_slot(const struct tidegate_shared_memory *heap, struct board *board)
{
    struct backend *backend = heap_allocate(heap, sizeof *backend);

    if (backend) {
        backend->slot = board->slots_used++;
        backend->older = board->newest_backend;
        board->newest_backend = backend;
    }
    return backend;
}

int board_claim(const struct tidegate_shared_memory *heap, struct board *board, const char *name,
                uint32_t initial, struct backend **claimed)
{
    struct backend *backend = id_find(&board->backends, name);

    if (!backend) {
        bool is_full = board->slots_used == BACKEND_SLOTS;
        backend = is_full ? reuse_slot(heap, board) : use_new_slot(heap, board);
        if (!backend)
            return is_full ? TIDEGATE_BUSY : TIDEGATE_NO_MEMORY;
        snprintf(backend->name, sizeof backend->name, "%s", name);
        if (!id_add_in(heap, &board->backends, backend, backend->name))
            return TIDEGATE_NO_MEMORY;
    }
    atomic_fetch_add(&backend->claims, 1);
    if (!backend->is_defined)
        atomic_store(&backend->state,
                     atomic_load(&backend->is_stored) ? TIDEGATE_BACKEND_CLOSED : initial);
    *claimed = backend;
    return TIDEGATE_OK;
}

struct tally *board_take_tally(const struct tidegate_shared_memory *heap, struct board *board)
{
    struct tally *tally = board->newest_tally;

    while (tally && is_taken(tally))
        tally = tally->older;
    if (!tally) {
        tally = heap_allocate(heap, sizeof *tally);
        if (!tally)
            return NULL;
        tally->older = board->newest_tally;
        board->newest_tally = tally;
    }
    tally->owner = getpid();
    memset(tally->queue_depths, 0, sizeof tally->queue_depths);
    return tally;
}

bool board_pin(const struct tidegate_shared_memory *heap, struct board *board, const char *name,
               struct backend *backend, int64_t time)
{
    struct pin *pin = id_create_in(heap, &board->pins, sizeof *pin, name);

    if (pin) {
        pin->backend = backend;
        pin->used_at = time;
        backend->pins++;
    }
    return pin != NULL;
}

void board_end_pin(const struct tidegate_shared_memory *heap, struct board *board, struct pin *pin)
{
    pin->backend->pins--;
    id_remove_in(heap, &board->pins, pin);
    heap_release(heap, pin);
}

bool board_unpin(const struct tidegate_shared_memory *heap, struct board *board, const char *name)
{
    struct pin *pin = id_find(&board->pins, name);

    if (pin)
        board_end_pin(heap, board, pin);
    return pin != NULL;
}

void board_clear(const struct tidegate_shared_memory *heap, struct board *board)
{
    id_table_free_in(heap, &board->pins);
    for (struct backend *backend = board->newest_backend; backend; backend = backend->older) {
        backend->is_defined = false;
        backend->pins = 0;
    }
}

void board_free(const struct tidegate_shared_memory *heap, struct board *board)
{
    id_table_free(&board->pins);
    id_table_clear(&board->backends);
    while (board->newest_backend) {
        struct backend *backend = board->newest_backend;
        board->newest_backend = backend->older;
        free(backend);
    }
    while (board->newest_tally) {
        struct tally *tally = board->newest_tally;
        board->newest_tally = tally->older;
        heap_release(heap, tally);
    }
    heap_release(heap, board);
}
