/* Learning of commits that another process, the store's owner, has recorded. */
#include "cutover/cutover.h"
#include "cutover/milestone.h"
#include "generation.h"
#include "reload.h"

#include <limits.h>
#include <stdio.h>
#include <time.h>

enum {
    /* A write need not change a file's times if it follows another within their resolution. */
    TIMES_SETTLE_SECONDS = 2
};

struct look {
    struct tidegate *library;
    const struct generation *generation;
    bool has_begun;
    struct peeked peeked; /* its generation is 0 unless the look may stand for later ones */
    struct store *store;
    struct tidegate_error error;
};

static bool is_committed(struct look *look, const char *gate, const char *id)
{
    bool found = false;

    store_begin(look->store);
    for (sqlite3_stmt *rows = store_query(
             look->store, "SELECT 1 FROM cutovers WHERE gate = ? AND id = ? AND verdict = 'commit'",
             "tt", gate, id);
         store_row(look->store, rows);)
        found = true;
    if (store_end(look->store, NULL) == TIDEGATE_OK)
        return found;
    look->peeked.generation = 0;
    return false;
}

static bool has_news(struct look *look)
{
    struct tidegate *library = look->library;
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/" STORE_FILE_NAME, look->generation->state_dir);
    time_t settled_before = time(NULL) - TIMES_SETTLE_SECONDS;
    look->peeked = (struct peeked){look->generation->number, stamp_of(path)};
    pthread_mutex_lock(&library->lock);
    bool is_new = memcmp(&look->peeked, &library->peeked, sizeof look->peeked) != 0;
    pthread_mutex_unlock(&library->lock);
    if (look->peeked.store.changed_seconds >= settled_before)
        look->peeked.generation = 0;
    return is_new;
}

/* Opened afresh, since the store may be newer than this process, but only while a rule is waiting
 * and the store or the rules have changed. */
static bool open_once(struct look *look)
{
    if (!look->has_begun && has_news(look) &&
        !store_peek(look->generation->state_dir, &look->store, &look->error) && look->store)
        sqlite3_busy_timeout(look->store->database, 0);
    look->has_begun = true;
    return look->store != NULL;
}

void milestones_peek(struct tidegate *library)
{
    struct generation *generation = generation_acquire(library);
    struct look look = {library, generation};

    for (size_t index = 0; generation && index < generation->binding_count; index++) {
        const struct binding *gate = &generation->bindings[index];

        if (gate->kind != &cutover_kind)
            continue;
        instance_lock(gate->instance);
        EACH_ID (struct milestone, milestone,
                 &((struct cutover_state *)binding_state(gate))->milestones)
            if (!atomic_load(&milestone->reached) && open_once(&look) &&
                is_committed(&look, gate->instance->name, id_of(milestone)))
                atomic_store(&milestone->reached, true);
        instance_unlock(gate->instance);
    }
    if (look.store) {
        pthread_mutex_lock(&library->lock);
        library->peeked = look.peeked;
        pthread_mutex_unlock(&library->lock);
    }
    store_close(look.store);
    generation_release(generation);
    if (!atomic_exchange(&library->cannot_peek, look.error.code != TIDEGATE_OK) && look.error.code)
        library_log(library, TIDEGATE_LOG_ERROR, "`after` rules see no new commit: %s",
                    look.error.message);
}
