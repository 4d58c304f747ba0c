/* Keeping open cut-overs' ages right when the system's clock steps. */
#include "gate/cutover/cutover.h"

static bool store_starts(const struct binding *binding)
{
    const struct cutover_state *state = binding_state(binding);
    struct store *store = binding->instance->library->store;
    const struct cutover_record *record = NULL;

    if (!store || store->is_peek)
        return true;
    store_begin(store);
    TAILQ_FOREACH (record, &state->open.records, queued)
        store_execute(store, "UPDATE cutovers SET started = ? WHERE gate = ? AND id = ?", "itt",
                      record->stored.started, binding->instance->name, id_of(record));
    return store_end(store, NULL) == TIDEGATE_OK;
}

void cutover_correct_clock(const struct binding *binding)
{
    const struct tidegate *library = binding->instance->library;
    struct cutover_state *state = binding_state(binding);
    struct cutover_record *record = NULL;
    int64_t step = clock_correct(&state->clock, library);

    /* Before its first call, a gate's stored times may be on a clock of the host's own. */
    if (!step || !(state->clock.started || library->options.uses_library_clock))
        return;
    int64_t uncorrected = clock_peek(state->clock, library, TIDEGATE_NOW).now - step;
    /* A start that was still to come was stored before a boot that lost the time, and is right. */
    TAILQ_FOREACH (record, &state->open.records, queued)
        if (record->stored.started <= uncorrected)
            record->stored.started = MAX(record->stored.started + step, 0);
    state->has_unsaved_starts = !store_starts(binding);
    if (state->has_unsaved_starts)
        library_save_soon(binding->instance->library);
}

bool cutover_catch_up(struct instance *instance)
{
    const struct binding *binding = NULL;

    if (gate_lock((struct tidegate_gate *)instance, GATE_CUTOVER, &binding, NULL))
        return true;
    struct cutover_state *state = binding_state(binding);
    bool is_saved = !state->has_unsaved_starts || store_starts(binding);
    state->has_unsaved_starts = !is_saved;
    is_saved &= cutover_table_save(binding, NULL) == TIDEGATE_OK;
    instance_unlock(instance);
    return is_saved;
}
