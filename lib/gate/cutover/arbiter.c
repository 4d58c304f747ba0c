/* <tidegate/host/arbiter.h>: setting an arbiter, and keeping a gate level with it. */
#include "core/preparation.h"
#include "gate/cutover/agreed.h"
#include "gate/cutover/consultation.h"
#include "gate/cutover/milestone.h"
#include "util/caps.h"
#include "util/error.h"

#include <stdio.h>

enum {
    /* In one call, so that a long history does not keep the host from its news. */
    BATCH_MAX = 32
};

void tidegate_require_arbiter(struct tidegate_prepare *prepare)
{
    preparation_of(prepare)->is_arbitrated = true;
}

int tidegate_set_arbiter(struct tidegate *library, const struct tidegate_arbiter *arbiter,
                         struct tidegate_error *error)
{
    struct tidegate_arbiter room = {0};

    if (arbiter && !sized_is_understood(arbiter))
        return library_refuse_size("tidegate_arbiter", error);
    if (arbiter && (!arbiter->read || !arbiter->replace))
        return error_set(error, TIDEGATE_BAD_REQUEST, "an arbiter needs `read` and `replace`");
    library->arbiter = arbiter ? *sized_widen(arbiter, &room) : room;
    return TIDEGATE_OK;
}

static int lock_arbitrated(struct tidegate_gate *gate, const struct binding **binding,
                           struct tidegate_error *error)
{
    int result = gate_lock(gate, GATE_CUTOVER, binding, error);

    if (result || is_arbitrated(*binding))
        return result;
    instance_unlock(instance_of(gate));
    return error_set(error, TIDEGATE_BAD_REQUEST, "the gate %s does not require an arbiter",
                     instance_of(gate)->name);
}

int tidegate_cutover_learnt(struct tidegate_gate *gate, int64_t *version,
                            struct tidegate_error *error)
{
    const struct binding *binding = NULL;
    int result = lock_arbitrated(gate, &binding, error);

    if (result)
        return result;
    *version = ((const struct cutover_state *)binding_state(binding))->news.through;
    instance_unlock(binding->instance);
    return TIDEGATE_OK;
}

/* The arbiter may have lost its records, so its old versions mean nothing. */
static void start_over(struct cutover_state *state)
{
    EACH_ID (struct cutover_record, record, &state->records)
        record->agreed = (struct agreement){0};
    state->news = (struct news_state){0};
}

static void complete(const struct binding *binding)
{
    struct cutover_state *state = binding_state(binding);

    state->news.heard_at = state->clock.now;
    if (state->news.is_complete)
        return;
    /* A full arbiter may have given these a verdict, and forgotten it since. */
    EACH_ID (struct cutover_record, record, &state->records)
        if (state->news.verdict_count >= VERDICTS_MAX && agreed_is_in_doubt(state, record))
            cutover_table_drop(binding, record);
    state->news.is_complete = state->news.may_owe = true;
    EACH_ID (struct milestone, milestone, &state->milestones)
        atomic_store(&milestone->is_known, true);
}

static int learn(const struct binding *binding, const struct tidegate_cutover_news *news,
                 struct discord *discord, struct tidegate_error *error)
{
    struct cutover_state *state = binding_state(binding);

    if (!news->after && state->news.through)
        start_over(state);
    if (news->after != state->news.through)
        return error_set(error, TIDEGATE_CONFLICT, "the gate %s lacks earlier news",
                         binding->instance->name);
    int result = agreed_take(binding, news->records, news->count, discord, error);
    if (result)
        return result;
    for (size_t index = 0; index < news->count; index++)
        state->news.verdict_count += news->records[index]->ruling != TIDEGATE_CUTOVER_HOLD;
    state->news.through = news->through;
    if (news->is_complete)
        complete(binding);
    return TIDEGATE_OK;
}

int tidegate_cutover_learn(struct tidegate_gate *gate, int64_t now,
                           const struct tidegate_cutover_news *news, struct tidegate_error *error)
{
    const struct binding *binding = NULL;
    struct discord discord = {0};

    if (!sized_is_understood(news))
        return library_refuse_size("tidegate_cutover_news", error);
    for (size_t index = 0; index < news->count; index++)
        if (!sized_is_understood(news->records[index]))
            return library_refuse_size("tidegate_cutover_record", error);
    int result = lock_arbitrated(gate, &binding, error);
    if (result)
        return result;
    clock_advance(&((struct cutover_state *)binding_state(binding))->clock,
                  binding->instance->library, now);
    result = learn(binding, news, &discord, error);
    instance_unlock(binding->instance);
    discord_log(instance_of(gate), &discord);
    return result;
}

/* Ids to ask the arbiter about, once the gate is unlocked. */
struct batch {
    size_t count;
    char ids[BATCH_MAX][TIDEGATE_ID_MAX + 1];
};

static void batch_add(struct batch *batch, const char *id)
{
    if (batch->count < BATCH_MAX)
        snprintf(batch->ids[batch->count++], sizeof *batch->ids, "%s", id);
}

static void note_debt(const struct cutover_state *state, const struct cutover_record *record,
                      struct batch *debts)
{
    if (record && agreed_is_owed(state, record))
        batch_add(debts, id_of(record));
}

/* Those that routes wait for come first. */
static void list_debts(struct cutover_state *state, struct batch *debts)
{
    if (!state->news.is_complete || !state->news.may_owe)
        return;
    EACH_ID (struct milestone, milestone, &state->milestones)
        note_debt(state, id_find(&state->records, id_of(milestone)), debts);
    EACH_ID (struct cutover_record, record, &state->records)
        if (!id_find(&state->milestones, id_of(record)))
            note_debt(state, record, debts);
    state->news.may_owe = debts->count > 0;
}

static int offer_step(const struct cutover_state *state, const char *id,
                      struct consultation *consultation, struct tidegate_error *error)
{
    const struct cutover_record *record = id_find(&state->records, id);
    struct tidegate_cutover_record draft = consultation->record;
    struct tidegate_explanation why = {""};

    if (!record || !agreed_is_owed(state, record))
        return TIDEGATE_OK;
    if (record->agreed.ruling != TIDEGATE_CUTOVER_HOLD) {
        /* The arbiter's verdict must stay as it is, and the gate has only part of it. */
        if (!consultation->count || draft.version != record->agreed.version)
            return consultation_read(consultation, id, record, error);
        draft.kept = true;
        return consultation_write(consultation, &draft, error);
    }
    if (is_final(record))
        tidegate_cutover_explain(NULL, &record->stored.verdict, &why);
    draft = agreed_draft(state, id, record, &record->stored, why.text);
    return consultation_write(consultation, &draft, error);
}

static int offer(struct tidegate_gate *gate, int64_t now, const char *id,
                 struct tidegate_error *error)
{
    struct consultation consultation = {0};

    while (!consultation.fault.code) {
        const struct binding *binding = NULL;
        int result = lock_arbitrated(gate, &binding, error);

        if (result)
            return result;
        result = offer_step(binding_state(binding), id, &consultation, error);
        instance_unlock(binding->instance);
        if (result != MUST_CONSULT)
            return result;
        consult(gate, now, &consultation);
    }
    return error_set(error, consultation.fault.code, "%s", consultation.fault.message);
}

static void list_awaited(struct cutover_state *state, struct batch *awaited)
{
    if (state->news.is_complete)
        return;
    EACH_ID (struct milestone, milestone, &state->milestones)
        if (!is_final(id_find(&state->records, id_of(milestone))))
            batch_add(awaited, id_of(milestone));
}

static int look_up(struct tidegate_gate *gate, int64_t now, const char *id,
                   struct tidegate_error *error)
{
    struct consultation consultation = {0};

    (void)consultation_read(&consultation, id, NULL, NULL);
    consult(gate, now, &consultation);
    if (consultation.fault.code)
        return error_set(error, consultation.fault.code, "%s", consultation.fault.message);
    return TIDEGATE_OK;
}

static int run_batch(struct tidegate_gate *gate, int64_t now,
                     void (*list)(struct cutover_state *, struct batch *),
                     int (*run)(struct tidegate_gate *, int64_t, const char *,
                                struct tidegate_error *),
                     struct tidegate_error *error)
{
    const struct binding *binding = NULL;
    struct batch batch;
    int result = lock_arbitrated(gate, &binding, error);

    if (result)
        return result;
    batch.count = 0;
    list(binding_state(binding), &batch);
    instance_unlock(binding->instance);
    for (size_t index = 0; !result && index < batch.count; index++)
        result = run(gate, now, batch.ids[index], error);
    return result;
}

int tidegate_cutover_look_up(struct tidegate_gate *gate, int64_t now, struct tidegate_error *error)
{
    return run_batch(gate, now, list_awaited, look_up, error);
}

int tidegate_cutover_offer(struct tidegate_gate *gate, int64_t now, struct tidegate_error *error)
{
    return run_batch(gate, now, list_debts, offer, error);
}
