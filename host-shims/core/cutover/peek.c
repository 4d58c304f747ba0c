/* Learning of commits that another process, the store's owner, has recorded. */
#include "cutover/cutover.h"
#include "cutover/milestone.h"
#include "generation.h"

static bool is_committed(struct store *store, const char *gate, const char *id)
{
    bool found = false;

    store_begin(store);
    for (sqlite3_stmt *rows = store_query(
             store, "SELECT 1 FROM cutovers WHERE gate = ? AND id = ? AND verdict = 'commit'", "tt",
             gate, id);
         store_row(store, rows);)
        found = true;
    return store_end(store, NULL) == TIDEGATE_OK && found;
}

/* Opened afresh, and only while a rule is waiting: the store may be newer than this process. */
static bool open_once(const struct generation *generation, struct store **store,
                      struct tidegate_error *error)
{
    if (!*store && !error->code && !store_peek(generation->state_dir, store, error) && *store)
        sqlite3_busy_timeout((*store)->database, 0);
    return *store != NULL;
}

void milestones_peek(struct tidegate *library)
{
    struct generation *generation = generation_acquire(library);
    struct store *store = NULL;
    struct tidegate_error error = {0};

    for (size_t index = 0; generation && index < generation->binding_count; index++) {
        const struct binding *gate = &generation->bindings[index];

        if (gate->kind != &cutover_kind)
            continue;
        instance_lock(gate->instance);
        EACH_ID (struct milestone, milestone,
                 &((struct cutover_state *)binding_state(gate))->milestones)
            if (!atomic_load(&milestone->reached) && open_once(generation, &store, &error) &&
                is_committed(store, gate->instance->name, id_of(milestone)))
                atomic_store(&milestone->reached, true);
        instance_unlock(gate->instance);
    }
    store_close(store);
    generation_release(generation);
    if (!atomic_exchange(&library->cannot_peek, error.code != TIDEGATE_OK) && error.code)
        library_log(library, TIDEGATE_LOG_ERROR, "`after` rules see no new commit: %s",
                    error.message);
}
