#include "router/board.h"

#include <stdio.h>

uint64_t board_sent(const struct board *board, const struct backend *backend)
{
    uint64_t sent = backend->sent_offset;

    for (const struct tally *tally = board->newest_tally; tally; tally = tally->older)
        sent += atomic_load_explicit(&tally->counts[REJECTION_COUNT + backend->slot],
                                     memory_order_relaxed);
    return sent;
}

static struct backend *reuse_slot(struct board *board)
{
    EACH_ID (struct backend, backend, &board->backends) {
        if (backend->pins || atomic_load(&backend->claims))
            continue;
        id_remove(&board->backends, backend);
        backend->sent_offset -= board_sent(board, backend);
        atomic_store(&backend->queued, 0);
        for (size_t rejection = 0; rejection < REJECTION_COUNT; rejection++)
            atomic_store(&backend->rejected[rejection], 0);
        return backend;
    }
    return NULL;
}

static struct backend *use_new_slot(struct board *board)
{
    struct backend *backend = calloc(1, sizeof *backend);

    if (backend) {
        backend->slot = board->slots_used++;
        backend->older = board->newest_backend;
        board->newest_backend = backend;
    }
    return backend;
}

int board_claim(struct board *board, const char *name, uint32_t initial, struct backend **claimed)
{
    struct backend *backend = id_find(&board->backends, name);

    if (!backend) {
        bool is_full = board->slots_used == BACKEND_SLOTS;
        backend = is_full ? reuse_slot(board) : use_new_slot(board);
        if (!backend)
            return is_full ? TIDEGATE_BUSY : TIDEGATE_NO_MEMORY;
        snprintf(backend->name, sizeof backend->name, "%s", name);
        if (!id_add(&board->backends, backend, backend->name))
            return TIDEGATE_NO_MEMORY;
    }
    atomic_fetch_add(&backend->claims, 1);
    if (!backend->is_defined)
        atomic_store(&backend->state, initial);
    *claimed = backend;
    return TIDEGATE_OK;
}

struct tally *board_take_tally(struct board *board)
{
    struct tally *tally = board->newest_tally;

    while (tally && tally->is_taken)
        tally = tally->older;
    if (!tally) {
        tally = calloc(1, sizeof *tally);
        if (!tally)
            return NULL;
        tally->older = board->newest_tally;
        board->newest_tally = tally;
    }
    tally->is_taken = true;
    return tally;
}

bool board_pin(struct board *board, const char *name, struct backend *backend)
{
    struct pin *pin = id_create(&board->pins, sizeof *pin, name);

    if (pin) {
        pin->backend = backend;
        backend->pins++;
    }
    return pin != NULL;
}

bool board_unpin(struct board *board, const char *name)
{
    struct pin *pin = id_find(&board->pins, name);

    if (!pin)
        return false;
    pin->backend->pins--;
    id_remove(&board->pins, pin);
    free(pin);
    return true;
}

void board_clear(struct board *board)
{
    id_table_free(&board->pins);
    for (struct backend *backend = board->newest_backend; backend; backend = backend->older) {
        backend->is_defined = false;
        backend->pins = 0;
    }
}

void board_free(struct board *board)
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
        free(tally);
    }
}
