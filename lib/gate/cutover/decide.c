/* One call about a cut-over, from a host's readings to a recorded verdict.
 *
 * An id that has ended gets its stored verdict again. Otherwise the policy may defer the call, or
 * judges it. The policy works on a draft, with copies of the record and of its targets' memory. The
 * library then checks that the verdict is possible, stores it, and only then installs the draft. So
 * a probe, a deferred call and a policy's failure leave the trends as they were.
 *
 * Under an arbiter, what other hosts must know goes there first: consultation.h says how. */
#include "gate/cutover/agreed.h"
#include "gate/cutover/consultation.h"
#include "util/error.h"
#include "util/given_text.h"

#include <math.h>

/* Everything that the call would change, until it is known to succeed. */
struct draft {
    const struct binding *binding;
    const struct tidegate_cutover *cutover;
    struct cutover_record *record; /* NULL for a new id */
    struct instance_clock clock;
    struct stored_cutover stored;
    struct target_set targets;
    struct tidegate_explanation why; /* of a final verdict */
    struct consultation *consultation;
};

static int check_replica(const struct tidegate_cutover *cutover, size_t index,
                         struct tidegate_error *error)
{
    const struct tidegate_replica *replica = &cutover->replicas[index];
    int result = given_name_check(replica->id, "a replica's id", TIDEGATE_ID_MAX, error);

    if (result)
        return result;
    if (!tidegate_role_name(replica->role) || replica->age < 0 ||
        (replica->role != TIDEGATE_OTHER && cutover->collection_count && !replica->positions))
        return error_set(error, TIDEGATE_BAD_REQUEST,
                         "the replica %s has an unknown role, a negative age or no positions",
                         replica->id);
    for (size_t earlier = 0; earlier < index; earlier++)
        if (!strcmp(cutover->replicas[earlier].id, replica->id))
            return error_set(error, TIDEGATE_BAD_REQUEST, "the replica %s is given twice",
                             replica->id);
    return TIDEGATE_OK;
}

static int check_cutover(const struct tidegate_cutover *cutover, struct tidegate_error *error)
{
    if (cutover->need < 0 || (cutover->has_started && cutover->started < 0))
        return error_set(error, TIDEGATE_BAD_REQUEST, "need or started is negative");
    if (cutover->report_interval < 0 || cutover->unchanged_for < 0)
        return error_set(error, TIDEGATE_BAD_REQUEST,
                         "report_interval or unchanged_for is negative");
    if (cutover->replica_count > TIDEGATE_REPLICAS_MAX)
        return error_set(error, TIDEGATE_TOO_LARGE, "a cut-over has at most %d replicas",
                         TIDEGATE_REPLICAS_MAX);
    int result = given_name_check(cutover->id, "the id", TIDEGATE_ID_MAX, error);
    for (size_t index = 0; !result && index < cutover->replica_count; index++)
        result = check_replica(cutover, index, error);
    return result;
}

/* Fills in the target that is about to be added to the set. */
static void recall_target(const struct cutover_record *record, const char *id,
                          struct target_set *targets)
{
    const struct target_set *known = &record->targets;
    int64_t diverged_at = divergence_find(record, id);

    targets->diverged_at[targets->count] =
        diverged_at ? diverged_at : agreed_divergence(record, id);
    for (size_t index = 0; index < known->count; index++)
        if (!strcmp(known->ids[index], id))
            targets->memory[targets->count] = known->memory[index];
}

static bool draft_targets(struct draft *draft)
{
    const struct tidegate_cutover *cutover = draft->cutover;
    struct target_set *targets = &draft->targets;
    size_t count = 0;
    size_t bytes = 1;

    for (size_t index = 0; index < cutover->replica_count; index++) {
        if (cutover->replicas[index].role != TIDEGATE_TARGET)
            continue;
        count++;
        bytes += sizeof *targets->memory + sizeof *targets->diverged_at + sizeof *targets->ids +
                 strlen(cutover->replicas[index].id) + 1;
    }
    targets->memory = calloc(1, bytes);
    if (!targets->memory)
        return false;
    targets->diverged_at = (int64_t *)(void *)(targets->memory + count);
    targets->ids = (const char **)(void *)(targets->diverged_at + count);

    char *text = (char *)(targets->ids + count);
    for (size_t index = 0; index < cutover->replica_count; index++) {
        const struct tidegate_replica *replica = &cutover->replicas[index];

        if (replica->role != TIDEGATE_TARGET)
            continue;
        if (draft->record)
            recall_target(draft->record, replica->id, targets);
        targets->ids[targets->count++] = text;
        text = stpcpy(text, replica->id) + 1;
    }
    return true;
}

static bool is_index_or_none(int64_t index, size_t count)
{
    return index == TIDEGATE_NONE || (uint64_t)index < count;
}

/* How many replicas in that role have a known position on at least `least` collections. */
static size_t count_reporting(const struct tidegate_cutover *cutover, uint32_t role, size_t least)
{
    size_t count = 0;

    for (size_t index = 0; index < cutover->replica_count; index++) {
        const struct tidegate_position *positions = cutover->replicas[index].positions;
        size_t known = 0;

        if (cutover->replicas[index].role != role)
            continue;
        for (size_t at = 0; at < cutover->collection_count; at++)
            known += positions[at].mark == TIDEGATE_DONE ||
                     (positions[at].mark == TIDEGATE_AT && positions[at].frontier >= 0);
        count += known >= least;
    }
    return count;
}

static bool is_possible(const struct tidegate_cutover_call *call, size_t target_count,
                        const struct tidegate_verdict *verdict)
{
    const struct tidegate_cutover *cutover = call->cutover;

    if (!verdict_is_coherent(verdict->ruling, verdict->reason) ||
        verdict->reason == TIDEGATE_CUTOVER_ABORTED || verdict->lag < TIDEGATE_NONE ||
        verdict->ready_in < TIDEGATE_NONE || !isfinite(verdict->trend) ||
        !is_index_or_none(verdict->replica, cutover->replica_count) ||
        !is_index_or_none(verdict->collection, cutover->collection_count))
        return false;
    if (cutover->unread && verdict_finds_ready(verdict))
        return false;
    if (cutover->report_interval && verdict_finds_ready(verdict) &&
        (int64_t)count_reporting(cutover, TIDEGATE_TARGET, 1) < cutover->need)
        return false;
    if (verdict->ruling != TIDEGATE_CUTOVER_COMMIT)
        return true;
    return (int64_t)target_count >= cutover->need &&
           (!call->manual || (call->approved && verdict->reason == TIDEGATE_CUTOVER_READY));
}

/* `age` is the time since the cut-over's start. */
static struct tidegate_cutover_call policy_call(const struct draft *draft, int64_t age)
{
    const struct binding *binding = draft->binding;
    const struct cutover_rules *rules = binding->rules;
    const struct cutover_record *record = draft->record;
    bool was_ready = record && record->ready_since != TIDEGATE_NONE;

    return (struct tidegate_cutover_call){
        .size = sizeof(struct tidegate_cutover_call),
        .config = binding->config,
        .cutover = draft->cutover,
        .age = age,
        .elapsed = record ? draft->clock.elapsed - record->called_at : 0,
        .ready_for = was_ready ? draft->clock.elapsed - record->ready_since : 0,
        .manual = rules->manual,
        .approved = draft->stored.approved,
        .targets = draft->targets.memory,
        .scratch = binding_scratch(binding),
        .metrics = binding->metrics,
        .diverged_at = draft->targets.diverged_at,
    };
}

/* Whether the call has at least one replica in that role, and every position of each. */
static bool has_all_positions(const struct tidegate_cutover *cutover, uint32_t role)
{
    size_t complete = count_reporting(cutover, role, MAX(cutover->collection_count, 1));

    return complete && complete == count_reporting(cutover, role, 0);
}

static bool has_same_targets(const struct tidegate_cutover *cutover,
                             const struct target_set *before)
{
    size_t count = 0;

    for (size_t index = 0; index < cutover->replica_count; index++) {
        const struct tidegate_replica *replica = &cutover->replicas[index];

        if (replica->role == TIDEGATE_TARGET &&
            (count == before->count || strcmp(replica->id, before->ids[count++]) != 0))
            return false;
    }
    return count == before->count;
}

/* Whether the policy leaves this call unjudged. A run of ready calls goes on through a deferred
 * one, so deferring a call with a reading missing would let a target settle while nobody could see
 * it. The policy gets no say about such a call. */
static bool is_deferred(const struct draft *draft, int64_t age)
{
    const struct tidegate_cutover *cutover = draft->cutover;
    const struct tidegate_cutover_calls *calls = draft->binding->hook->calls;

    if (!cutover->report_interval || cutover->probe || !draft->record ||
        !has_same_targets(cutover, &draft->record->targets) ||
        !has_all_positions(cutover, TIDEGATE_OUTGOING) ||
        !has_all_positions(cutover, TIDEGATE_TARGET))
        return false;
    const struct tidegate_cutover_call call = policy_call(draft, age);
    return !(SIZED_GET(calls, is_due) ? calls->is_due : tidegate_cutover_is_due_on_report)(&call);
}

static int ask_policy(struct draft *draft, int64_t age, struct tidegate_error *error)
{
    const struct binding *binding = draft->binding;
    const struct tidegate_cutover_calls *calls = binding->hook->calls;
    const struct cutover_rules *rules = binding->rules;
    struct cutover_state *state = binding_state(binding);
    struct tidegate_verdict *verdict = &draft->stored.verdict;
    const struct tidegate_cutover_call call = policy_call(draft, age);

    *verdict = verdict_blank(binding);
    int result = calls->decide(&call, verdict);
    if (result || !is_possible(&call, draft->targets.count, verdict)) {
        state->policy_failures += !draft->cutover->probe;
        return gate_policy_failed(binding, result ? "failed" : "gave an impossible verdict", error);
    }
    /* Targets that could not be read may no longer exist, so nothing is forced onto them. */
    if (draft->cutover->unread && verdict->ruling == TIDEGATE_CUTOVER_COMMIT)
        verdict->ruling = TIDEGATE_CUTOVER_ROLLBACK;
    verdict->size = sizeof *verdict;
    verdict->unit = rules->unit;
    verdict->recalled = verdict->confirmed = verdict->deferred = false;
    verdict->decided = verdict->ruling == TIDEGATE_CUTOVER_HOLD ? TIDEGATE_NONE : draft->clock.now;
    verdict->forced =
        verdict->ruling == TIDEGATE_CUTOVER_COMMIT && verdict->reason == TIDEGATE_CUTOVER_TIMEOUT;
    return TIDEGATE_OK;
}

static int record_hold(struct draft *draft, struct tidegate_error *error)
{
    struct cutover_state *state = binding_state(draft->binding);
    const struct tidegate_verdict *verdict = &draft->stored.verdict;
    struct cutover_record *record = draft->record;

    if (!record || record->stored.started != draft->stored.started) {
        int result = cutover_table_write(draft->binding, draft->cutover->id, draft->stored, NULL,
                                         NULL, error);
        if (result)
            return result;
        record = id_find(&state->records, draft->cutover->id);
    }
    record->stored.verdict = *verdict;
    record->citation = citation_of(draft->cutover, verdict);
    if (!verdict_finds_ready(verdict))
        record->ready_since = TIDEGATE_NONE;
    else if (record->ready_since == TIDEGATE_NONE)
        record->ready_since = state->clock.elapsed;
    /* A store with a divergence and not its record would not open again. */
    int result = cutover_table_save(draft->binding, error);
    result = result ? result : divergences_update(draft->binding, record, &draft->targets, error);
    cutover_table_touch(state, record, draft->targets);
    draft->targets = (struct target_set){0};
    return result;
}

static void describe_ending(struct draft *draft)
{
    draft->stored.targets = target_set_digest(&draft->targets);
    tidegate_cutover_explain(draft->cutover, &draft->stored.verdict, &draft->why);
}

/* Returns TIDEGATE_OK if the verdict may be given as it is, which only a hold or a probe's can. */
static int ask_arbiter(struct draft *draft, struct tidegate_error *error)
{
    const struct tidegate_cutover *cutover = draft->cutover;
    const struct tidegate_verdict *verdict = &draft->stored.verdict;
    struct consultation *consultation = draft->consultation;
    bool holds = verdict->ruling == TIDEGATE_CUTOVER_HOLD;

    /* Holding is always safe, and the next call tries the arbiter again. */
    if (consultation->fault.code && holds && draft->record)
        return TIDEGATE_OK;
    if (agreed_is_in_doubt(binding_state(draft->binding), draft->record))
        return holds && consultation_is_answered(consultation)
                   ? TIDEGATE_OK
                   : consultation_resolve(consultation, draft->record, error);
    if (!cutover->probe) {
        if (!holds)
            describe_ending(draft);
        struct tidegate_cutover_record wanted =
            agreed_draft(binding_state(draft->binding), cutover->id, draft->record, &draft->stored,
                         draft->why.text);
        if (cutover->has_started)
            wanted.started = cutover->started;
        if (holds)
            agreed_note_hold(&wanted, verdict, &draft->targets);
        if (draft->record && !verdict_finds_ready(verdict))
            draft->record->ready_since = TIDEGATE_NONE;
        if (agreed_would_change(draft->record, &wanted))
            return consultation_write(consultation, &wanted, error);
    }
    /* An approval counts from the next call on, whichever host took it. */
    bool may_be_outdated =
        !draft->record || !holds || verdict->reason == TIDEGATE_CUTOVER_AWAITING_APPROVAL;
    return may_be_outdated && !consultation_is_answered(consultation)
               ? consultation_read(consultation, cutover->id, draft->record, error)
               : TIDEGATE_OK;
}

static int record_verdict(struct draft *draft, struct tidegate_error *error)
{
    const struct tidegate_verdict *verdict = &draft->stored.verdict;

    if (verdict->ruling == TIDEGATE_CUTOVER_HOLD)
        return record_hold(draft, error);
    describe_ending(draft);
    return cutover_table_write(draft->binding, draft->cutover->id, draft->stored,
                               tidegate_ruling_name(verdict->ruling), draft->why.text, error);
}

/* Whether the readings alone would give the commit again. Settling and approval are not asked for
 * twice, and the deadline counts only if it did then. */
static bool readings_confirm(const struct draft *draft, bool was_forced)
{
    struct tidegate_cutover probe = *draft->cutover;
    struct draft again = {draft->binding, &probe, .clock = draft->clock, .targets = draft->targets};

    probe.probe = true;
    return !ask_policy(&again, was_forced ? INT64_MAX : -1, NULL) &&
           (verdict_finds_ready(&again.stored.verdict) ||
            (was_forced && again.stored.verdict.forced));
}

static int replay(struct draft *draft, struct tidegate_error *error)
{
    const struct stored_cutover *ended = &draft->record->stored;
    struct target_digest targets = target_set_digest(&draft->targets);
    struct tidegate_verdict *verdict = &draft->stored.verdict;

    if (agreed_check(draft->record, error))
        return TIDEGATE_CONFLICT;
    if (*targets.text && *ended->targets.text && strcmp(targets.text, ended->targets.text) != 0)
        return error_set(error, TIDEGATE_CONFLICT,
                         "the cut-over \"%s\" has already ended (%s, %s) with other targets; use a "
                         "new id",
                         draft->cutover->id, tidegate_ruling_name(ended->verdict.ruling),
                         tidegate_cutover_reason_name(ended->verdict.reason));
    *verdict = verdict_recall(draft->binding, draft->record);
    verdict->confirmed =
        verdict->ruling == TIDEGATE_CUTOVER_COMMIT && readings_confirm(draft, verdict->forced);
    return TIDEGATE_OK;
}

static int refuse_forgotten(const struct draft *draft, struct tidegate_error *error)
{
    const struct instance *gate = draft->binding->instance;

    if (is_arbitrated(draft->binding) && !consultation_is_answered(draft->consultation))
        return consultation_read(draft->consultation, draft->cutover->id, NULL, error);
    return error_set(
        error, TIDEGATE_NOT_FOUND,
        "the gate %s has forgotten the cut-over \"%s\", which may have been aborted; %s",
        gate->name, draft->cutover->id,
        gate->library->store || is_arbitrated(draft->binding)
            ? "start another"
            : "set state_dir to keep cut-overs through a restart");
}

static int decide(struct draft *draft, int64_t now, struct tidegate_error *error)
{
    const struct tidegate_cutover *cutover = draft->cutover;
    struct cutover_state *state = binding_state(draft->binding);
    struct tidegate_verdict *verdict = &draft->stored.verdict;

    if (store_confirm(draft->binding->instance->library->store, error))
        return TIDEGATE_STORE_FAILED;
    draft->clock = clock_peek(state->clock, draft->binding->instance->library, now);
    if (!cutover->probe)
        state->clock = draft->clock;
    draft->record = id_find(&state->records, cutover->id);
    if (cutover->continues && !draft->record)
        return refuse_forgotten(draft, error);
    bool has_targets = draft_targets(draft);
    if (is_final(draft->record))
        return has_targets ? replay(draft, error) : error_no_memory(error);

    draft->stored = draft->record ? draft->record->stored
                                  : (struct stored_cutover){.started = draft->clock.now};
    if (cutover->has_started)
        draft->stored.started = cutover->started;
    int64_t age = draft->clock.now - draft->stored.started;
    if (has_targets && is_deferred(draft, age)) {
        verdict->deferred = true;
        verdict->replica = verdict->collection = TIDEGATE_NONE;
        return TIDEGATE_OK;
    }
    int result = has_targets ? ask_policy(draft, age, error) : error_no_memory(error);
    int consulted = !result && is_arbitrated(draft->binding) ? ask_arbiter(draft, error) : 0;
    if (consulted || cutover->probe)
        return consulted ? consulted : result;
    result = result ? result : record_verdict(draft, error);
    if (!result)
        state->verdicts[verdict->ruling][verdict->reason]++;
    else if (draft->record && result != TIDEGATE_STORE_FAILED)
        draft->record->ready_since = TIDEGATE_NONE; /* readings that nobody judged were not ready */
    return result;
}

static int decide_for_all(struct tidegate_gate *gate, int64_t now,
                          const struct tidegate_cutover *cutover, struct draft *draft,
                          struct tidegate_error *error)
{
    struct consultation *consultation = draft->consultation;

    for (;;) {
        *draft = (struct draft){.cutover = cutover, .consultation = consultation};
        int result = gate_lock(gate, GATE_CUTOVER, &draft->binding, error);
        if (result)
            return result;
        result = decide(draft, now, error);
        instance_unlock(draft->binding->instance);
        free(draft->targets.memory);
        if (result != MUST_CONSULT)
            return result;
        consult(gate, now, consultation);
        if (consultation->has_won && draft->stored.verdict.ruling != TIDEGATE_CUTOVER_HOLD) {
            consultation_count_verdict(gate, consultation);
            return TIDEGATE_OK;
        }
    }
}

int tidegate_cutover_decide(struct tidegate_gate *gate, int64_t now,
                            const struct tidegate_cutover *given, struct tidegate_verdict *verdict,
                            struct tidegate_error *error)
{
    const struct instance *instance = instance_of(gate);
    struct consultation consultation = {0};
    struct draft draft = {.consultation = &consultation};

    if (!sized_is_whole(verdict))
        return library_refuse_size("tidegate_verdict", error);
    verdict_give(verdict, verdict_blank(NULL));
    if (!sized_is_understood(given))
        return library_refuse_size("tidegate_cutover", error);

    struct tidegate_cutover room;
    struct tidegate_cutover cutover = *sized_widen(given, &room);
    cutover.size = sizeof cutover;
    cutover.need = cutover.need ? cutover.need : 1;
    cutover.collection_count = cutover.unread ? 0 : cutover.collection_count;
    int result = check_cutover(&cutover, error);
    result = result ? result : decide_for_all(gate, now, &cutover, &draft, error);
    if (result)
        return result;
    verdict_give(verdict, draft.stored.verdict);
    if (*draft.why.text)
        library_log(instance->library, TIDEGATE_LOG_INFO, "gate %s: %s of %s: %s", instance->name,
                    tidegate_ruling_name(verdict->ruling), cutover.id, draft.why.text);
    return TIDEGATE_OK;
}
