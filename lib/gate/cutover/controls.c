/* An operator's approval or abort of a cut-over. */
#include "gate/cutover/agreed.h"
#include "gate/cutover/consultation.h"
#include "util/error.h"
#include "util/given_text.h"

struct action {
    bool aborts; /* or else approves */
    const char *id;
    const char *note;
    bool changed_something;
    struct consultation *consultation;
};

static const char *event_of(const struct action *action)
{
    return action->aborts ? "abort" : "approve";
}

static int ask_arbiter(const struct cutover_state *state, const struct cutover_record *record,
                       const struct stored_cutover *stored, const struct action *action,
                       struct tidegate_error *error)
{
    const struct tidegate_cutover_record wanted =
        agreed_draft(state, action->id, record, stored, action->note);

    if (agreed_is_in_doubt(state, record))
        return consultation_resolve(action->consultation, record, error);
    if (agreed_would_change(record, &wanted))
        return consultation_write(action->consultation, &wanted, error);
    /* It was approved before, and may have ended since. */
    return consultation_is_answered(action->consultation)
               ? TIDEGATE_OK
               : consultation_read(action->consultation, action->id, record, error);
}

static int change(const struct binding *binding, const struct cutover_record *record,
                  struct action *action, struct tidegate_error *error)
{
    struct cutover_state *state = binding_state(binding);
    struct stored_cutover stored = record->stored;

    if (action->aborts) {
        stored.verdict.ruling = TIDEGATE_CUTOVER_ROLLBACK;
        stored.verdict.reason = TIDEGATE_CUTOVER_ABORTED;
        stored.verdict.decided = state->clock.now;
        stored.targets = target_set_digest(&record->targets);
    } else {
        stored.approved = true;
    }
    if (is_arbitrated(binding))
        return ask_arbiter(state, record, &stored, action, error);
    if (!action->aborts && record->stored.approved)
        return TIDEGATE_OK;
    int result =
        cutover_table_write(binding, action->id, stored, event_of(action), action->note, error);
    action->changed_something = !result;
    state->verdicts[TIDEGATE_CUTOVER_ROLLBACK][TIDEGATE_CUTOVER_ABORTED] +=
        !result && action->aborts;
    return result;
}

static int act(const struct binding *binding, int64_t now, struct action *action,
               struct tidegate_verdict *verdict, struct tidegate_error *error)
{
    struct cutover_state *state = binding_state(binding);
    const struct cutover_record *record = id_find(&state->records, action->id);

    clock_advance(&state->clock, binding->instance->library, now);
    if (!record && is_arbitrated(binding) && !consultation_is_answered(action->consultation))
        return consultation_read(action->consultation, action->id, NULL, error);
    if (agreed_check(record, error))
        return TIDEGATE_CONFLICT;
    /* A mistyped id must not pass for a cut-over that was stopped. */
    if (!record)
        return error_set(error, TIDEGATE_NOT_FOUND, "the gate %s has seen no cut-over \"%s\"",
                         binding->instance->name, action->id);
    bool had_ended = is_final(record);
    int result = had_ended ? TIDEGATE_OK : change(binding, record, action, error);
    verdict_give(verdict,
                 is_final(record) ? verdict_recall(binding, record) : record->stored.verdict);
    verdict->replica = verdict->collection = TIDEGATE_NONE;
    verdict->recalled = had_ended && !(action->aborts && action->changed_something);

    if (verdict->ruling == (action->aborts ? TIDEGATE_CUTOVER_COMMIT : TIDEGATE_CUTOVER_ROLLBACK))
        return error_set(error, TIDEGATE_CONFLICT, "the cut-over \"%s\" has already ended: %s, %s",
                         action->id, tidegate_ruling_name(verdict->ruling),
                         tidegate_cutover_reason_name(verdict->reason));
    return result;
}

static int act_for_all(struct tidegate_gate *gate, int64_t now, struct action *action,
                       struct tidegate_verdict *verdict, struct tidegate_error *error)
{
    for (;;) {
        const struct binding *binding = NULL;
        int result = gate_lock(gate, GATE_CUTOVER, &binding, error);

        if (result)
            return result;
        result = act(binding, now, action, verdict, error);
        instance_unlock(binding->instance);
        if (result != MUST_CONSULT)
            return result;
        consult(gate, now, action->consultation);
        action->changed_something = action->consultation->has_won;
        if (action->changed_something && action->aborts)
            consultation_count_verdict(gate, action->consultation);
    }
}

static int control(struct tidegate_gate *gate, int64_t now, struct action action,
                   struct tidegate_verdict *verdict, struct tidegate_error *error)
{
    const struct instance *instance = instance_of(gate);
    struct consultation consultation = {0};

    if (!sized_is_whole(verdict))
        return library_refuse_size("tidegate_verdict", error);
    verdict_give(verdict, verdict_blank(NULL));
    action.note = action.note ? action.note : "";
    int result = given_name_check(action.id, "the id", TIDEGATE_ID_MAX, error);
    result =
        result ? result : given_text_check(action.note, "a reason", TIDEGATE_REASON_MAX, error);
    action.consultation = &consultation;
    result = result ? result : act_for_all(gate, now, &action, verdict, error);
    if (action.changed_something)
        library_log(instance->library, TIDEGATE_LOG_INFO, "gate %s: an operator %s %s%s%s",
                    instance->name, action.aborts ? "aborted" : "approved", action.id,
                    *action.note ? ": " : "", action.note);
    return result;
}

int tidegate_cutover_approve(struct tidegate_gate *gate, int64_t now, const char *id,
                             const char *note, struct tidegate_verdict *verdict,
                             struct tidegate_error *error)
{
    return control(gate, now, (struct action){false, id, note}, verdict, error);
}

int tidegate_cutover_abort(struct tidegate_gate *gate, int64_t now, const char *id,
                           const char *note, struct tidegate_verdict *verdict,
                           struct tidegate_error *error)
{
    return control(gate, now, (struct action){true, id, note}, verdict, error);
}
