/* Showing a gate's runs, one by one or as metrics. */
#include "gate/maintenance/maintenance.h"
#include "metrics/snapshot.h"
#include "util/error.h"
#include "util/given_text.h"

#include <stdlib.h>

enum {
    RUNS,
    UNRESOLVED,
    HOLDING,
    HOLDS,
    HELD,
    LAST_HOLD,
    UNITS,
    DEFERRED,
};

const struct tidegate_metric maintenance_metrics[] = {
    [RUNS] = TIDEGATE_METRIC("tidegate_maintenance_runs", TIDEGATE_GAUGE,
                             "Every run that the store knows, by `state`."),
    [UNRESOLVED] = TIDEGATE_METRIC("tidegate_maintenance_unresolved", TIDEGATE_GAUGE,
                                   "Runs that only their resource's history can settle."),
    [HOLDING] = TIDEGATE_METRIC("tidegate_maintenance_holding_seconds", TIDEGATE_GAUGE,
                                "How long the active run has held writers; 0 if none does."),
    [HOLDS] = TIDEGATE_METRIC("tidegate_maintenance_holds_total", TIDEGATE_COUNTER,
                              "Holds that have ended."),
    [HELD] = TIDEGATE_METRIC("tidegate_maintenance_hold_seconds_total", TIDEGATE_COUNTER,
                             "The time that ended holds took."),
    [LAST_HOLD] = TIDEGATE_METRIC("tidegate_maintenance_last_hold_seconds", TIDEGATE_GAUGE,
                                  "The time that the latest hold took."),
    [UNITS] = TIDEGATE_METRIC("tidegate_maintenance_units_total", TIDEGATE_COUNTER,
                              "Units that ran, by `outcome`."),
    [DEFERRED] = TIDEGATE_METRIC("tidegate_maintenance_deferred_units_total", TIDEGATE_COUNTER,
                                 "Units that were deferred, by `reason`."),
    {0},
};

void maintenance_publish(const struct binding *binding, struct sample_writer *writer)
{
    const struct maintenance_state *state = binding_state(binding);
    struct instance_clock clock =
        clock_peek(state->clock, binding->instance->library, TIDEGATE_NOW);
    double unresolved = 0;
    double holding = 0;

    for (size_t index = 0; index < state->count; index++) {
        const struct record *record = state->records[index];

        unresolved += record->progress.unresolved;
        if (is_active(record) && !state->is_orphaned &&
            record->progress.state != TIDEGATE_RUN_ACCEPTED)
            holding = (double)(clock.elapsed - state->hold_began) / 1000;
    }
    for (uint32_t each = 0; each < RUN_STATE_COUNT; each++) {
        const struct tidegate_label label = {"state", tidegate_run_state_name(each)};
        sample_add_labelled(writer, &maintenance_metrics[RUNS], (double)state->runs[each], &label,
                            1);
    }
    sample_add(writer, &maintenance_metrics[UNRESOLVED], unresolved);
    sample_add(writer, &maintenance_metrics[HOLDING], holding);
    sample_add(writer, &maintenance_metrics[HOLDS], (double)state->holds);
    sample_add(writer, &maintenance_metrics[HELD], state->held_seconds);
    sample_add(writer, &maintenance_metrics[LAST_HOLD], state->last_hold_seconds);
    for (uint32_t outcome = TIDEGATE_UNIT_OPTIMIZED; outcome < OUTCOME_COUNT; outcome++) {
        bool ran = outcome < TIDEGATE_DEFERRED_HOLD;
        const struct tidegate_label label = {ran ? "outcome" : "reason",
                                             tidegate_outcome_name(outcome)};
        sample_add_labelled(writer, &maintenance_metrics[ran ? UNITS : DEFERRED],
                            (double)state->outcomes[outcome], &label, 1);
    }
}

int tidegate_run_lookup(struct tidegate_gate *gate, const char *id, const struct tidegate_run **run,
                        struct tidegate_error *error)
{
    const struct binding *binding = NULL;
    struct record *record = NULL;

    *run = NULL;
    int result = given_name_check(id, "the id", TIDEGATE_ID_MAX, error);
    result = result ? result : gate_lock(gate, GATE_MAINTENANCE, &binding, error);
    if (result)
        return result;
    result = run_table_require(binding, id, &record, error);
    instance_unlock(instance_of(gate));
    if (!result)
        *run = &record->shown;
    return result;
}

int tidegate_run_each(struct tidegate_gate *gate,
                      void (*visit)(void *context, const struct tidegate_run *), void *context,
                      struct tidegate_error *error)
{
    struct instance *instance = instance_of(gate);
    const struct binding *binding = NULL;
    int result = gate_lock(gate, GATE_MAINTENANCE, &binding, error);

    if (result)
        return result;
    const struct maintenance_state *state = binding_state(binding);
    struct record **records = calloc(state->count + 1, sizeof *records);
    result = records ? store_confirm(instance->library->store, error) : error_no_memory(error);
    for (size_t index = 0; !result && index < state->count; index++)
        records[index] = record_retain(state->records[index]);
    instance_unlock(instance);

    for (struct record **record = records; record && *record; record++) {
        visit(context, &(*record)->shown);
        record_release(*record);
    }
    free(records);
    return result;
}
