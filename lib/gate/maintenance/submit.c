/* Admitting a run. */
#include "gate/maintenance/maintenance.h"
#include "util/error.h"

#include <stdlib.h>
#include <string.h>

static const struct record *active_run(const struct maintenance_state *state)
{
    for (size_t index = state->count; index-- > 0;)
        if (is_active(state->records[index]))
            return state->records[index];
    return NULL;
}

void run_mark_orphaned(struct tidegate_gate *gate, const char *id)
{
    const struct binding *binding = NULL;

    if (gate_lock(gate, GATE_MAINTENANCE, &binding, NULL))
        return;
    struct maintenance_state *state = binding_state(binding);
    const struct record *active = active_run(state);
    state->is_orphaned |= active && !strcmp(active->shown.id, id);
    instance_unlock(instance_of(gate));
}

static int abandon_if_idle(const struct binding *binding, struct tidegate_error *error)
{
    const struct maintenance_rules *rules = binding->rules;
    const struct maintenance_state *state = binding_state(binding);
    const struct record *active = active_run(state);
    bool is_idle = state->clock.elapsed - state->called_at >= rules->abandon_after;

    if (!active || !(is_idle || state->is_orphaned))
        return TIDEGATE_OK;

    struct record *record = record_copy(active);
    if (!record)
        return error_no_memory(error);
    record_cut_short(record);
    int result = run_table_write(binding, active, record, error);
    record_release(record);
    return result;
}

static int read_resume_point(const struct binding *binding, const char *resource, char *unit,
                             struct tidegate_error *error)
{
    struct store *store = binding->instance->library->store;

    *unit = '\0';
    if (!store)
        return TIDEGATE_OK;
    store_begin(store);
    stored_resume_point(store, binding->instance->name, resource, unit);
    return store_end(store, error);
}

static int ask_policy(const struct binding *binding, const char *resume_unit, struct record *record,
                      struct tidegate_error *error)
{
    const struct tidegate_maintenance_calls *calls = binding->hook->calls;
    const struct maintenance_state *state = binding_state(binding);
    const struct tidegate_run **unended = calloc(state->count + 1, sizeof *unended);
    struct tidegate_admission admission = {
        .size = sizeof admission,
        .config = binding->config,
        .submission = &record->plan->submission,
        .resume_unit = *resume_unit ? resume_unit : NULL,
        .unended = unended,
        .scratch = binding_scratch(binding),
        .metrics = binding->metrics,
    };
    struct tidegate_progress progress = record->progress;
    struct tidegate_error refusal = {0};

    if (!unended)
        return error_no_memory(error);
    for (size_t index = 0; index < state->count; index++)
        if (!has_ended(state->records[index]))
            unended[admission.unended_count++] = &state->records[index]->shown;
    int result = calls->admit(&admission, &progress, &refusal);
    free(unended);
    if (result)
        return gate_policy_refused(binding, result, &refusal, error);
    if (active_run(state) || progress.max_hold < 0 ||
        (progress.first_unit && (uint64_t)progress.first_unit >= admission.submission->unit_count))
        return gate_policy_failed(binding, "admitted an impossible run", error);
    record->progress.max_hold = progress.max_hold;
    record->progress.first_unit = progress.first_unit;
    return TIDEGATE_OK;
}

static int admit(const struct binding *binding, struct record *record, struct tidegate_error *error)
{
    struct maintenance_state *state = binding_state(binding);
    char resume_unit[TIDEGATE_SUBJECT_MAX + 1];

    if (state->is_leaving)
        return error_set(error, TIDEGATE_BUSY, "a reload is removing the gate %s",
                         binding->instance->name);
    record->shown.submitted = state->clock.now;
    int result = read_resume_point(binding, record->plan->submission.resource, resume_unit, error);
    result = result ? result : ask_policy(binding, resume_unit, record, error);
    result = result ? result : run_table_write(binding, NULL, record, error);
    if (result)
        return result;
    state->called_at = state->clock.elapsed;
    state->is_orphaned = false;
    return TIDEGATE_OK;
}

static int submit(const struct binding *binding, const struct tidegate_submission *submission,
                  const struct digest *digest, struct record **record, struct tidegate_error *error)
{
    int result = abandon_if_idle(binding, error);

    result = result ? result : run_table_find(binding, submission->id, record, error);
    if (result)
        return result;
    if (!*record) {
        *record = record_create(submission, digest);
        return *record ? admit(binding, *record, error) : error_no_memory(error);
    }
    if (strcmp((*record)->plan->digest.text, digest->text) != 0)
        return error_set(error, TIDEGATE_CONFLICT, "the id \"%s\" names a run with another request",
                         submission->id);
    return TIDEGATE_OK;
}

int tidegate_run_submit(struct tidegate_gate *gate, int64_t now,
                        const struct tidegate_submission *submission,
                        const struct tidegate_run **run, struct tidegate_error *error)
{
    const struct binding *binding = NULL;
    struct record *record = NULL;

    *run = NULL;
    int result = submission_check(submission, error);
    if (result)
        return result;
    struct tidegate_submission room;
    submission = sized_widen(submission, &room);
    struct digest digest = submission_digest(submission);
    result = gate_lock(gate, GATE_MAINTENANCE, &binding, error);
    if (result)
        return result;

    struct maintenance_state *state = binding_state(binding);
    clock_advance(&state->clock, binding->instance->library, now);
    result = submit(binding, submission, &digest, &record, error);
    instance_unlock(instance_of(gate));
    if (result)
        record_release(record);
    else
        *run = &record->shown;
    return result;
}
