/* A gate's records, in memory and in the store, and which of them are kept whole. */
#include "gate/maintenance/maintenance.h"
#include "util/caps.h"
#include "util/error.h"

#include <stdlib.h>
#include <string.h>

static bool make_room(struct maintenance_state *state)
{
    if (state->count < state->capacity)
        return true;
    size_t capacity = 2 * state->capacity + 8;
    struct record **records = reallocarray(state->records, capacity, sizeof *records);
    if (records) {
        state->records = records;
        state->capacity = capacity;
    }
    return records != NULL;
}

void run_table_free(void *memory)
{
    struct maintenance_state *state = memory;

    for (size_t index = 0; index < state->count; index++)
        record_release(state->records[index]);
    free(state->records);
}

int run_table_find(const struct binding *binding, const char *id, struct record **found,
                   struct tidegate_error *error)
{
    const struct maintenance_state *state = binding_state(binding);
    struct store *store = binding->instance->library->store;

    *found = NULL;
    if (!store)
        return TIDEGATE_OK;
    int result = store_confirm(store, error);
    if (result)
        return result;
    for (size_t index = state->count; index-- > 0;) {
        if (!strcmp(state->records[index]->shown.id, id)) {
            *found = record_retain(state->records[index]);
            return TIDEGATE_OK;
        }
    }
    store_begin(store);
    bool had_memory = stored_run_read_short(store, binding->instance->name, id, found);
    result = store_end(store, error);
    if (result) {
        record_release(*found);
        *found = NULL;
    }
    return result || had_memory ? result : error_no_memory(error);
}

int run_table_require(const struct binding *binding, const char *id, struct record **found,
                      struct tidegate_error *error)
{
    int result = run_table_find(binding, id, found, error);

    if (result || *found)
        return result;
    return error_set(error, TIDEGATE_NOT_FOUND, "the gate %s has no run \"%s\"",
                     binding->instance->name, id);
}

/* Ended records before this index are too old to keep whole, once `coming`, if any, has joined. */
static size_t first_kept(const struct binding *binding, const struct record *coming)
{
    const struct maintenance_rules *rules = binding->rules;
    const struct maintenance_state *state = binding_state(binding);
    size_t count = coming && has_ended(coming);
    size_t bytes = count ? coming->plan->size : 0;

    for (size_t index = state->count; index-- > 0;) {
        if (!has_ended(state->records[index]))
            continue;
        bytes += state->records[index]->plan->size;
        if (++count > rules->keep_records || bytes > ENDED_RECORDS_BYTES_MAX)
            return index + 1;
    }
    return 0;
}

static void shorten_stored(const struct binding *binding, struct store *store, size_t kept_from)
{
    const struct maintenance_state *state = binding_state(binding);

    for (size_t index = 0; index < kept_from; index++)
        if (has_ended(state->records[index]))
            stored_run_shorten(store, binding->instance->name, state->records[index]->shown.id);
}

static void forget(struct maintenance_state *state, const struct record *replaced, size_t kept_from)
{
    size_t count = 0;

    for (size_t index = 0; index < state->count; index++) {
        struct record *each = state->records[index];

        if (each == replaced || (index < kept_from && has_ended(each)))
            record_release(each);
        else
            state->records[count++] = each;
    }
    state->count = count;
}

static void count_change(struct maintenance_state *state, const struct record *before,
                         const struct record *record)
{
    state->runs[record->progress.state]++;
    if (!before)
        return;
    state->runs[before->progress.state]--;
    EACH_CHANGED_UNIT (unit, record, before)
        state->outcomes[record->outcomes[unit]]++;
    if (is_active(before) && !is_active(record) &&
        before->progress.state != TIDEGATE_RUN_ACCEPTED) {
        state->last_hold_seconds = (double)record->progress.held / 1000;
        state->held_seconds += state->last_hold_seconds;
        state->holds++;
    }
}

static void install(struct maintenance_state *state, const struct record *before,
                    struct record *record, size_t kept_from)
{
    count_change(state, before, record);
    forget(state, before, kept_from);
    state->records[state->count++] = record_retain(record);
    state->sequence = record->sequence;
}

int run_table_write(const struct binding *binding, const struct record *before,
                    struct record *record, struct tidegate_error *error)
{
    struct maintenance_state *state = binding_state(binding);
    struct store *store = binding->instance->library->store;
    const char *gate = binding->instance->name;

    if (!store)
        return error_set(error, TIDEGATE_STORE_FAILED, "this host has not opened state_dir");
    if (!make_room(state))
        return error_no_memory(error);
    record->sequence = state->sequence + 1;
    record->shown.updated = state->clock.now;

    size_t kept_from = first_kept(binding, record);
    store_begin(store);
    stored_run_write(store, gate, before, record);
    shorten_stored(binding, store, kept_from);
    int result = store_end(store, error);
    if (!result)
        install(state, before, record, kept_from);
    return result;
}

static bool take_restored(void *context, struct record *record)
{
    struct maintenance_state *state = context;

    if (!make_room(state))
        return false;
    state->records[state->count++] = record_retain(record);
    state->sequence = record->sequence;
    return true;
}

static bool cut_short(struct maintenance_state *state, size_t index, struct store *store,
                      const char *gate)
{
    struct record *before = state->records[index];
    struct record *record = record_copy(before);

    if (!record)
        return false;
    record->sequence = before->sequence;
    record_cut_short(record);
    if (!store->is_peek)
        stored_run_write(store, gate, before, record);
    state->runs[before->progress.state]--;
    state->runs[record->progress.state]++;
    state->records[index] = record;
    record_release(before);
    return true;
}

int run_table_restore(struct binding *binding, struct store *store)
{
    struct maintenance_state *state = binding_state(binding);
    const char *gate = binding->instance->name;
    bool had_memory = stored_runs_read(store, gate, take_restored, state);

    stored_runs_count(store, gate, state->runs);
    for (size_t index = 0; had_memory && index < state->count; index++)
        if (is_active(state->records[index]) && !store->has_another_owner)
            had_memory = cut_short(state, index, store, gate);
    if (!had_memory)
        return TIDEGATE_NO_MEMORY;
    /* A host that dies in every run ends its runs only here. */
    size_t kept_from = store->is_peek ? 0 : first_kept(binding, NULL);
    shorten_stored(binding, store, kept_from);
    forget(state, NULL, kept_from);
    return TIDEGATE_OK;
}
