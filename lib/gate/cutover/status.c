/* Showing a gate's open cut-overs, one by one or as metrics, and its audit. */
#include "gate/cutover/cutover.h"
#include "metrics/snapshot.h"
#include "util/arena.h"
#include "util/error.h"

#include <math.h>

enum {
    OPEN,
    LAG,
    AGE,
    VERDICTS,
    FORGOTTEN,
    POLICY_FAILURES,
};

const struct tidegate_metric cutover_metrics[] = {
    [OPEN] = TIDEGATE_METRIC("tidegate_cutover_open", TIDEGATE_GAUGE,
                             "Cut-overs that have no final verdict."),
    [LAG] =
        TIDEGATE_METRIC("tidegate_cutover_lag", TIDEGATE_GAUGE,
                        "The greatest lag among open cut-overs, by `unit`; NaN if none has one."),
    [AGE] = TIDEGATE_METRIC("tidegate_cutover_age_seconds", TIDEGATE_GAUGE,
                            "Time since the oldest open cut-over started; 0 if none is open."),
    [VERDICTS] =
        TIDEGATE_METRIC("tidegate_cutover_verdicts_total", TIDEGATE_COUNTER,
                        "Each hold, and each id's final verdict once, by `verdict` and `reason`."),
    [FORGOTTEN] = TIDEGATE_METRIC("tidegate_cutover_forgotten_total", TIDEGATE_COUNTER,
                                  "Idle open cut-overs that were dropped to make room."),
    [POLICY_FAILURES] = TIDEGATE_METRIC("tidegate_cutover_policy_failures_total", TIDEGATE_COUNTER,
                                        "Calls on which the policy failed and the gate held."),
    {0},
};

void cutover_publish(const struct binding *binding, struct sample_writer *writer)
{
    const struct cutover_state *state = binding_state(binding);
    const struct cutover_rules *rules = binding->rules;
    const struct cutover_record *record = NULL;
    const struct tidegate_label unit = {"unit", tidegate_unit_name(rules->unit)};
    int64_t now = clock_peek(state->clock, binding->instance->library, TIDEGATE_NOW).now;
    double lag = NAN;
    double age = 0;

    TAILQ_FOREACH (record, &state->open.records, queued) {
        if (record->stored.verdict.lag != TIDEGATE_NONE)
            lag = fmax(lag, (double)record->stored.verdict.lag);
        age = fmax(age, (double)(now - record->stored.started) / 1000);
    }
    sample_add(writer, &cutover_metrics[OPEN], (double)state->open.count);
    sample_add_labelled(writer, &cutover_metrics[LAG], lag, &unit, 1);
    sample_add(writer, &cutover_metrics[AGE], age);
    for (uint32_t ruling = 0; ruling < RULING_COUNT; ruling++) {
        for (uint32_t reason = 0; reason < CUTOVER_REASON_COUNT; reason++) {
            const struct tidegate_label labels[] = {
                {"verdict", tidegate_ruling_name(ruling)},
                {"reason", tidegate_cutover_reason_name(reason)},
            };
            if (verdict_is_coherent(ruling, reason))
                sample_add_labelled(writer, &cutover_metrics[VERDICTS],
                                    (double)state->verdicts[ruling][reason], labels, 2);
        }
    }
    sample_add(writer, &cutover_metrics[FORGOTTEN], (double)state->forgotten_open);
    sample_add(writer, &cutover_metrics[POLICY_FAILURES], (double)state->policy_failures);
}

struct open_copy {
    struct tidegate_open_cutover shown;
    struct tidegate_verdict verdict;
    struct citation citation;
};

static bool copy_open(const struct binding *binding, int64_t now, struct arena *arena,
                      struct open_copy *copy)
{
    const struct cutover_state *state = binding_state(binding);
    const struct cutover_record *record = NULL;
    struct instance_clock clock = clock_peek(state->clock, binding->instance->library, now);

    TAILQ_FOREACH (record, &state->open.records, queued) {
        copy->shown = (struct tidegate_open_cutover){
            .size = sizeof copy->shown,
            .id = arena_copy(arena, id_of(record)),
            .started = record->stored.started,
            .age = clock.now - record->stored.started,
            .idle = clock.elapsed - record->called_at,
            .approved = record->stored.approved,
            .verdict = &copy->verdict,
        };
        copy->verdict = record->stored.verdict;
        copy->citation = record->citation;
        if (!copy++->shown.id)
            return false;
    }
    return true;
}

int tidegate_cutover_each_open(struct tidegate_gate *gate, int64_t now,
                               void (*visit)(void *context, const struct tidegate_open_cutover *),
                               void *context, struct tidegate_error *error)
{
    const struct binding *binding = NULL;
    struct arena arena = {0};
    int result = gate_lock(gate, GATE_CUTOVER, &binding, error);

    if (result)
        return result;
    size_t count = ((struct cutover_state *)binding_state(binding))->open.count;
    struct open_copy *copies = arena_array(&arena, count, sizeof *copies);
    bool copied = copies && copy_open(binding, now, &arena, copies);
    instance_unlock(binding->instance);

    for (size_t index = 0; copied && index < count; index++) {
        struct tidegate_explanation why;
        struct tidegate_open_cutover shown = copies[index].shown;

        verdict_explain(&copies[index].citation, &copies[index].verdict, &why);
        shown.why = why.text;
        visit(context, &shown);
    }
    arena_free(&arena);
    return copied ? TIDEGATE_OK : error_no_memory(error);
}

int tidegate_cutover_audit(struct tidegate_gate *gate,
                           void (*visit)(void *context, const struct tidegate_audit_entry *),
                           void *context, struct tidegate_error *error)
{
    const struct binding *binding = NULL;
    struct audit copy = {0};
    int result = gate_lock(gate, GATE_CUTOVER, &binding, error);

    if (result)
        return result;
    const struct cutover_state *state = binding_state(binding);
    for (const struct audit_entry *each = state->audit.oldest; each && !result; each = each->next) {
        struct audit_entry *entry =
            audit_draft(each->shown.at, each->shown.id, each->shown.event, each->shown.why);
        if (entry)
            audit_add(&copy, entry);
        else
            result = error_no_memory(error);
    }
    instance_unlock(binding->instance);

    for (const struct audit_entry *each = copy.oldest; each && !result; each = each->next)
        visit(context, &each->shown);
    audit_free(&copy);
    return result;
}
