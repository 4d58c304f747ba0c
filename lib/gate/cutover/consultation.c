#include "gate/cutover/consultation.h"

#include "gate/cutover/agreed.h"
#include "gate/cutover/milestone.h"
#include "util/error.h"

#include <stdio.h>

enum {
    /* Each write that is lost shows that another host's was taken, and an id has few. */
    QUESTIONS_MAX = 16
};

static int pose(struct consultation *consultation, bool writes, struct tidegate_error *error)
{
    if (consultation->fault.code)
        return error_set(error, consultation->fault.code, "%s", consultation->fault.message);
    consultation->writes = writes;
    return MUST_CONSULT;
}

int consultation_read(struct consultation *consultation, const char *id,
                      const struct cutover_record *known, struct tidegate_error *error)
{
    struct tidegate_cutover_record *record = &consultation->record;

    *record = (struct tidegate_cutover_record){sizeof *record,
                                               .version = known ? known->agreed.version : 0};
    snprintf(record->id, sizeof record->id, "%s", id);
    return pose(consultation, false, error);
}

int consultation_write(struct consultation *consultation,
                       const struct tidegate_cutover_record *record, struct tidegate_error *error)
{
    consultation->record = *record;
    return pose(consultation, true, error);
}

int consultation_resolve(struct consultation *consultation, const struct cutover_record *record,
                         struct tidegate_error *error)
{
    if (!consultation_is_answered(consultation))
        return consultation_read(consultation, id_of(record), record, error);
    return error_set(error, TIDEGATE_BUSY,
                     "this host has yet to learn whether the cut-over \"%s\" is still open",
                     id_of(record));
}

static int ask(const struct instance *gate, struct consultation *consultation,
               struct tidegate_error *error)
{
    const struct tidegate_arbiter *arbiter = &gate->library->arbiter;
    struct tidegate_cutover_record *record = &consultation->record;

    if (!arbiter->read)
        return error_set(error, TIDEGATE_BUSY, "the gate %s has no arbiter yet", gate->name);
    if (consultation->count > QUESTIONS_MAX)
        return error_set(error, TIDEGATE_BUSY, "other hosts keep changing the cut-over \"%s\"",
                         record->id);
    error_format(error, TIDEGATE_HOST_FAILED, "the arbiter failed");
    int result = consultation->writes ? arbiter->replace(arbiter->context, gate->name, record,
                                                         &consultation->has_won, error)
                                      : arbiter->read(arbiter->context, gate->name, record, error);
    if (!result && record->version && !agreed_is_readable(record))
        return error_set(error, TIDEGATE_HOST_FAILED, "the shared record of \"%.*s\" is unreadable",
                         TIDEGATE_ID_MAX, record->id);
    return result;
}

static int take_answer(struct tidegate_gate *gate, int64_t now, int64_t version_before,
                       const struct consultation *consultation, struct tidegate_error *error)
{
    const struct tidegate_cutover_record *record = &consultation->record;
    const struct binding *binding = NULL;
    struct discord discord = {0};
    int result = gate_lock(gate, GATE_CUTOVER, &binding, error);

    if (result)
        return result;
    struct cutover_state *state = binding_state(binding);
    clock_advance(&state->clock, binding->instance->library, now);
    if (record->version)
        result = agreed_take(binding, &record, 1, &discord, error);
    else
        agreed_forget(binding, record->id, version_before);
    struct milestone *milestone = id_find(&state->milestones, record->id);
    if (milestone && !result)
        atomic_store(&milestone->is_known, true);
    instance_unlock(binding->instance);
    discord_log(instance_of(gate), &discord);
    return result;
}

void consult(struct tidegate_gate *gate, int64_t now, struct consultation *consultation)
{
    int64_t version_before = consultation->record.version;
    struct tidegate_error *fault = &consultation->fault;

    consultation->count++;
    consultation->has_won = false;
    int result = ask(instance_of(gate), consultation, fault);
    consultation->has_won &= !result;
    fault->code = result ? result : take_answer(gate, now, version_before, consultation, fault);
}

void consultation_count_verdict(struct tidegate_gate *gate, const struct consultation *consultation)
{
    const struct binding *binding = NULL;

    if (gate_lock(gate, GATE_CUTOVER, &binding, NULL))
        return;
    struct cutover_state *state = binding_state(binding);
    state->verdicts[consultation->record.ruling][consultation->record.reason]++;
    instance_unlock(binding->instance);
}
