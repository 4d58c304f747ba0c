/* The targets that a policy has found to have diverged. Once its source has passed such a target,
 * no reading shows it any more, so the finding is stored until the cut-over ends. */
#include "gate/cutover/cutover.h"
#include "util/caps.h"
#include "util/error.h"

struct divergence {
    struct id_link link; /* by the target's id */
    int64_t frontier;
};

int64_t divergence_find(const struct cutover_record *record, const char *target)
{
    const struct divergence *divergence = id_find(&record->divergences, target);

    return divergence ? divergence->frontier : 0;
}

/* A `frontier` of 0 removes it. */
static int set_divergence(struct cutover_state *state, struct cutover_record *record,
                          const char *target, int64_t frontier, struct tidegate_error *error)
{
    struct divergence *divergence = id_find(&record->divergences, target);

    if (!divergence) {
        if (state->divergence_count == TRACKED_TARGETS_MAX)
            return error_set(error, TIDEGATE_TOO_LARGE,
                             "a gate has at most %d diverged targets; abort their cut-overs",
                             TRACKED_TARGETS_MAX);
        divergence = id_create(&record->divergences, sizeof *divergence, target);
        if (!divergence)
            return error_no_memory(error);
        state->divergence_count++;
    }
    divergence->frontier = frontier;
    if (!frontier) {
        id_remove(&record->divergences, divergence);
        free(divergence);
        state->divergence_count--;
    }
    return TIDEGATE_OK;
}

void divergences_insert(struct store *store, const char *gate, const struct cutover_record *record)
{
    EACH_ID (struct divergence, divergence, &record->divergences)
        store_execute(store, "INSERT INTO cutover_divergences VALUES (?, ?, ?, ?)", "ttti", gate,
                      id_of(record), id_of(divergence), divergence->frontier);
}

void divergences_delete(struct store *store, const char *gate, const char *id)
{
    store_execute(store, "DELETE FROM cutover_divergences WHERE gate = ? AND id = ?", "tt", gate,
                  id);
}

static int store_divergences(const struct instance *instance, const struct cutover_record *record,
                             struct tidegate_error *error)
{
    struct store *store = instance->library->store;

    if (!store)
        return TIDEGATE_OK;
    store_begin(store);
    divergences_delete(store, instance->name, id_of(record));
    divergences_insert(store, instance->name, record);
    return store_end(store, error);
}

int divergences_update(const struct binding *binding, struct cutover_record *record,
                       const struct target_set *targets, struct tidegate_error *error)
{
    int result = TIDEGATE_OK;

    for (size_t index = 0; !result && index < targets->count; index++) {
        if (targets->diverged_at[index] == divergence_find(record, targets->ids[index]))
            continue;
        record->has_unsaved_divergences = true;
        result = set_divergence(binding_state(binding), record, targets->ids[index],
                                targets->diverged_at[index], error);
    }
    if (!result && record->has_unsaved_divergences)
        result = store_divergences(binding->instance, record, error);
    record->has_unsaved_divergences = result != TIDEGATE_OK;
    return result;
}

int divergences_restore(struct binding *binding, struct store *store)
{
    struct cutover_state *state = binding_state(binding);
    int result = TIDEGATE_OK;

    for (sqlite3_stmt *rows = store_query(
             store, "SELECT id, target, frontier FROM cutover_divergences WHERE gate = ?", "t",
             binding->instance->name);
         store_row(store, rows);) {
        struct cutover_record *record = id_find(&state->records, store_text(rows, 0));

        if (!record || is_final(record))
            store_reject(store, "a cut-over's record is unreadable");
        else if (!result)
            result = set_divergence(state, record, store_text(rows, 1),
                                    sqlite3_column_int64(rows, 2), NULL);
    }
    return result;
}

void divergences_free(struct cutover_state *state, struct cutover_record *record)
{
    state->divergence_count -= id_count(&record->divergences);
    id_table_free(&record->divergences);
}
