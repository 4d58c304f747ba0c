/* One call about a run that exists, from a host's event to a stored record. */
#include "gate/maintenance/maintenance.h"
#include "monitor/monitor.h"
#include "plugin/gate/maintenance/overload.h"
#include "util/error.h"
#include "util/text.h"

#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#define STATES(first, last) ((2U << TIDEGATE_RUN_##last) - (1U << TIDEGATE_RUN_##first))

/* The states that each call may find a run in, and leave it in. */
static const struct {
    unsigned from;
    unsigned to;
} moves[] = {
    [TIDEGATE_RUN_NEXT] = {STATES(ACCEPTED, RUNNING),
                           STATES(RUNNING, RUNNING) | STATES(SUCCEEDED, FAILED)},
    [TIDEGATE_RUN_PUBLISH] = {STATES(RUNNING, RUNNING), STATES(PUBLISHING, PUBLISHING)},
    [TIDEGATE_RUN_FINISH] = {STATES(PUBLISHING, PUBLISHING), STATES(PUBLISHING, FAILED)},
    [TIDEGATE_RUN_CANCEL] = {STATES(ACCEPTED, RUNNING), STATES(CANCELLED, CANCELLED)},
    [TIDEGATE_RUN_RESOLVE] = {STATES(PUBLISHING, PUBLISHING),
                              STATES(PUBLISHING, FAILED) | STATES(UNSETTLED, UNSETTLED)},
    [TIDEGATE_RUN_RETRY] = {STATES(RUNNING, PUBLISHING),
                            STATES(RUNNING, RUNNING) | STATES(FAILED, FAILED)},
};

/* A run in doubt cannot retry, since its commit may yet land. The units that change are the
 * host's conflicts, and no others. */
static bool is_retry_possible(const struct tidegate_run_event *event, const struct record *before,
                              const struct record *record)
{
    size_t changed = 0;

    EACH_CHANGED_UNIT (unit, record, before)
        changed++;
    for (size_t index = 0; index < event->conflict_count; index++)
        if (record->outcomes[event->conflicts[index]] != TIDEGATE_DEFERRED_CONFLICT)
            return false;
    return changed == event->conflict_count && before->progress.exhausted &&
           record->progress.exhausted && !before->progress.unresolved;
}

static bool are_outcomes_only_added(const struct record *before, const struct record *record)
{
    EACH_CHANGED_UNIT (unit, record, before)
        if (before->outcomes[unit] || record->outcomes[unit] >= OUTCOME_COUNT)
            return false;
    return true;
}

static bool are_units_possible(const struct record *before, const struct record *record)
{
    const struct tidegate_progress *progress = &record->progress;
    int64_t count = (int64_t)record->plan->submission.unit_count;

    if (progress->unit < TIDEGATE_NONE || progress->unit >= count ||
        progress->stopped_at < TIDEGATE_NONE || progress->stopped_at >= count ||
        progress->units_passed < 0 || progress->first_unit != before->progress.first_unit)
        return false;
    if (progress->state != TIDEGATE_RUN_RUNNING)
        return true;
    return progress->unit == TIDEGATE_NONE
               ? progress->exhausted
               : progress->unit != before->progress.unit && !record->outcomes[progress->unit];
}

/* A run succeeds only if the host says that it committed, the history has its nonce, or it had
 * nothing to publish. */
static bool has_grounds_for_success(const struct tidegate_run_event *event,
                                    const struct record *record)
{
    if (event->op == TIDEGATE_RUN_FINISH)
        return event->publication == TIDEGATE_COMMITTED;
    if (event->op == TIDEGATE_RUN_NEXT)
        return !memchr(record->outcomes, TIDEGATE_UNIT_OPTIMIZED,
                       record->plan->submission.unit_count);
    for (size_t index = 0; index < event->commit_count; index++)
        if (event->commits[index].nonce && !strcmp(event->commits[index].nonce, record->nonce))
            return true;
    return false;
}

/* What the host reported is recorded as it was. */
static bool is_true_to(const struct tidegate_run_event *event, const struct record *before,
                       const struct record *record)
{
    uint32_t state = record->progress.state;

    if (state == TIDEGATE_RUN_SUCCEEDED && !has_grounds_for_success(event, record))
        return false;
    if (event->op == TIDEGATE_RUN_NEXT && before->progress.unit != TIDEGATE_NONE)
        return event->outcome && record->outcomes[before->progress.unit] == event->outcome;
    if (event->op == TIDEGATE_RUN_FINISH && state == TIDEGATE_RUN_FAILED)
        return event->publication == TIDEGATE_NOT_COMMITTED;
    if (event->op == TIDEGATE_RUN_RESOLVE && state == TIDEGATE_RUN_FAILED)
        return event->commit_count > 0;
    return state != TIDEGATE_RUN_UNSETTLED || event->gone;
}

/* Whether the policy's change is one that a run can make: an allowed move between states, no
 * outcome rewritten, and nothing that contradicts what the host reported. */
static bool is_possible(const struct tidegate_run_event *event, const struct record *before,
                        const struct record *record)
{
    const struct tidegate_progress *progress = &record->progress;
    size_t cursor_length = strnlen(progress->cursor, sizeof progress->cursor);

    return progress->state < RUN_STATE_COUNT && progress->max_hold >= 0 &&
           moves[event->op].from >> before->progress.state & 1 &&
           moves[event->op].to >> progress->state & 1 &&
           (progress->state == TIDEGATE_RUN_PUBLISHING
                ? progress->unresolved >= before->progress.unresolved
                : !progress->unresolved) &&
           cursor_length < sizeof progress->cursor &&
           text_is_valid(progress->cursor, cursor_length) && are_units_possible(before, record) &&
           (event->op == TIDEGATE_RUN_RETRY ? is_retry_possible(event, before, record)
                                            : are_outcomes_only_added(before, record)) &&
           is_true_to(event, before, record);
}

/* Why the gate's monitor wants no run to start. */
struct pressure {
    bool is_hold;                    /* a pause or a stop, and not the policy's judgement */
    struct tidegate_error objection; /* it has no code if there is none */
};

static struct pressure pressure_on(const struct binding *binding, const struct record *record)
{
    const struct tidegate_maintenance_calls *calls = binding->hook->calls;
    const struct maintenance_rules *rules = binding->rules;
    const struct maintenance_state *state = binding_state(binding);

    if (!rules->monitor || record->progress.state != TIDEGATE_RUN_ACCEPTED)
        return (struct pressure){0};
    const struct monitor_view monitor = monitor_view(rules->monitor, &state->clock);
    const struct tidegate_run_start start = {
        .size = sizeof start,
        .config = binding->config,
        .run = &record->shown,
        .monitor = &monitor.facts,
        .scratch = binding_scratch(binding),
        .metrics = binding->metrics,
    };
    struct pressure pressure = {.is_hold = monitor.hold != NULL};
    const char *words = monitor.hold;

    if (!words && monitor.enforces)
        words = SIZED_GET(calls, judge_load) ? calls->judge_load(&start) : overload_judge(&start);
    if (words)
        error_format(&pressure.objection, TIDEGATE_BUSY, "the monitor %s %.300s",
                     rules->monitor->name, words);
    return pressure;
}

static int ask_policy(const struct binding *binding, const struct tidegate_run_event *event,
                      const struct record *before, struct record *record,
                      struct tidegate_error *error)
{
    const struct tidegate_maintenance_calls *calls = binding->hook->calls;
    const struct maintenance_state *state = binding_state(binding);
    bool is_holding = is_active(before) && before->progress.state != TIDEGATE_RUN_ACCEPTED;
    int64_t held = is_holding ? state->clock.elapsed - state->hold_began : before->progress.held;
    const struct pressure pressure = pressure_on(binding, before);
    struct tidegate_error refusal = {0};
    const struct tidegate_step step = {
        .size = sizeof step,
        .config = binding->config,
        .run = &before->shown,
        .event = event,
        .pressure = pressure.objection.code ? pressure.objection.message : NULL,
        .outcomes = record->outcomes,
        .scratch = binding_scratch(binding),
        .metrics = binding->metrics,
    };

    record->progress.held = held;
    int result = calls->step(&step, &record->progress, &refusal);
    if (result)
        return gate_policy_refused(binding, result, &refusal, error);
    /* ABI 1.0 left it to the policy whether to heed a pause. */
    if (pressure.is_hold && event->op == TIDEGATE_RUN_NEXT &&
        binding->policy->descriptor->abi_minor > 0)
        return error_set(error, TIDEGATE_BUSY, "it cannot start yet: %s", step.pressure);
    record->progress.size = sizeof record->progress;
    record->progress.held = held;
    if (has_ended(record))
        record->progress.unresolved = false;
    return is_possible(event, before, record)
               ? TIDEGATE_OK
               : gate_policy_failed(binding, "took an impossible step", error);
}

static int seal_publication(struct record *record, const char *head, struct tidegate_error *error)
{
    uint8_t bytes[NONCE_BYTES];

    if (getentropy(bytes, sizeof bytes))
        return error_set(error, TIDEGATE_BUSY, "the system gave no randomness for a nonce: %m");
    for (size_t index = 0; index < sizeof bytes; index++)
        snprintf(record->nonce + 2 * index, 3, "%02x", bytes[index]);
    stpcpy(record->head, head);
    return TIDEGATE_OK;
}

static int check_conflicts(const struct tidegate_run_event *event, const struct record *record,
                           struct tidegate_error *error)
{
    for (size_t index = 0; index < event->conflict_count; index++) {
        int64_t unit = event->conflicts[index];

        if ((uint64_t)unit >= record->plan->submission.unit_count ||
            record->outcomes[unit] != TIDEGATE_UNIT_OPTIMIZED ||
            (index && unit <= event->conflicts[index - 1]))
            return error_set(error, TIDEGATE_BAD_REQUEST,
                             "conflicts must be optimized units, in rising order");
    }
    return TIDEGATE_OK;
}

static int advance(const struct binding *binding, const struct tidegate_run_event *event,
                   const struct record *before, struct record *record, struct tidegate_error *error)
{
    struct maintenance_state *state = binding_state(binding);
    bool is_retry = event->op == TIDEGATE_RUN_RETRY;
    int result = is_retry ? check_conflicts(event, before, error) : TIDEGATE_OK;

    result = result ? result : ask_policy(binding, event, before, record, error);
    if (result == TIDEGATE_CONFLICT || result == TIDEGATE_BUSY)
        error_prefix(error, "the run \"%s\" is %s: ", event->id,
                     tidegate_run_state_name(before->progress.state));
    if (!result && event->op == TIDEGATE_RUN_PUBLISH)
        result = seal_publication(record, event->head, error);
    if (is_retry)
        *record->head = *record->nonce = *record->progress.cursor = '\0';
    result = result ? result : run_table_write(binding, before, record, error);
    if (!result && before->progress.state == TIDEGATE_RUN_ACCEPTED)
        state->hold_began = state->clock.elapsed;
    return result;
}

/* Replaces `*record` with the answer. */
static int step(const struct binding *binding, const struct tidegate_run_event *event,
                const struct digest *digest, struct record **record, struct tidegate_error *error)
{
    struct maintenance_state *state = binding_state(binding);
    struct record *before = *record;
    const char *resource = before->plan->submission.resource;

    if (event->op == TIDEGATE_RUN_RESOLVE && resource && strcmp(event->resource, resource) != 0)
        return error_set(error, TIDEGATE_BAD_REQUEST,
                         "only the history of \"%.300s\" can settle the run \"%s\"", resource,
                         event->id);
    /* Anyone may resolve or cancel, so neither shows that the run's host is alive. */
    if (is_active(before) && event->op != TIDEGATE_RUN_RESOLVE && event->op != TIDEGATE_RUN_CANCEL)
        state->called_at = state->clock.elapsed;
    if (!event->is_no_retry && !strcmp(before->last_call.text, digest->text))
        return TIDEGATE_OK;
    if (has_ended(before))
        return error_set(error, TIDEGATE_CONFLICT, "the run \"%s\" has ended: %s", event->id,
                         tidegate_run_state_name(before->progress.state));

    *record = record_copy(before);
    if (*record)
        (*record)->last_call = *digest;
    int result = *record ? advance(binding, event, before, *record, error) : error_no_memory(error);
    record_release(before);
    return result;
}

int tidegate_run_step(struct tidegate_gate *gate, int64_t now,
                      const struct tidegate_run_event *event, const struct tidegate_run **run,
                      struct tidegate_error *error)
{
    struct instance *instance = instance_of(gate);
    const struct binding *binding = NULL;
    struct record *record = NULL;

    *run = NULL;
    int result = run_event_check(event, error);
    if (result)
        return result;
    struct tidegate_run_event room;
    event = sized_widen(event, &room);
    struct digest digest = run_event_digest(event);
    result = gate_lock(gate, GATE_MAINTENANCE, &binding, error);
    if (result)
        return result;

    struct maintenance_state *state = binding_state(binding);
    clock_advance(&state->clock, instance->library, now);
    result = run_table_require(binding, event->id, &record, error);
    bool was_active = record && is_active(record);
    bool had_ended = record && has_ended(record);
    if (record)
        result = step(binding, event, &digest, &record, error);
    instance_unlock(instance);
    if (result || !record) {
        record_release(record);
        return result;
    }
    *run = &record->shown;
    if (was_active != is_active(record) || had_ended != has_ended(record)) {
        struct tidegate_explanation why;
        tidegate_run_explain(*run, &why);
        library_log(instance->library, has_ended(record) ? TIDEGATE_LOG_INFO : TIDEGATE_LOG_WARNING,
                    "gate %s: run %s is %s: %s", instance->name, event->id,
                    tidegate_run_state_name(record->progress.state), why.text);
    }
    return TIDEGATE_OK;
}
