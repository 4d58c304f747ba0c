#include "gate/cutover/agreed.h"

#include "util/caps.h"
#include "util/error.h"
#include "util/given_text.h"

#include <stdio.h>

#define IS_TERMINATED(array) (memchr((array), 0, sizeof(array)) != NULL)

bool agreed_is_readable(const struct tidegate_cutover_record *agreed)
{
    return IS_TERMINATED(agreed->id) && IS_TERMINATED(agreed->why) &&
           IS_TERMINATED(agreed->targets) &&
           (!*agreed->targets || strlen(agreed->targets) == sizeof agreed->targets - 1) &&
           !given_name_check(agreed->id, "the id", TIDEGATE_ID_MAX, NULL) &&
           verdict_is_coherent(agreed->ruling, agreed->reason) && agreed->version > 0 &&
           agreed->started >= 0 && agreed->changed >= TIDEGATE_NONE &&
           agreed->lag >= TIDEGATE_NONE && agreed->settling >= 0 && agreed->settling < INT64_MAX;
}

int agreed_check(const struct cutover_record *record, struct tidegate_error *error)
{
    if (!record || !record->agreed.differs)
        return TIDEGATE_OK;
    const struct tidegate_verdict *own = &record->stored.verdict;
    return error_set(error, TIDEGATE_CONFLICT,
                     "the cut-over \"%s\" has two verdicts: %s (%s) in this host's store, and %s "
                     "(%s)%s on the other hosts; use a new id",
                     id_of(record), tidegate_ruling_name(own->ruling),
                     tidegate_cutover_reason_name(own->reason),
                     tidegate_ruling_name(record->agreed.ruling),
                     tidegate_cutover_reason_name(record->agreed.reason),
                     own->ruling == record->agreed.ruling ? " with other targets" : "");
}

bool agreed_is_in_doubt(const struct cutover_state *state, const struct cutover_record *record)
{
    return record && !is_final(record) && !record->agreed.version && !state->news.is_complete;
}

bool agreed_is_owed(const struct cutover_state *state, const struct cutover_record *record)
{
    const struct agreement *agreed = &record->agreed;

    if (agreed->ruling != TIDEGATE_CUTOVER_HOLD)
        return !agreed->kept && cutover_is_watched(state, id_of(record));
    if (agreed->version)
        return is_final(record) || (record->stored.approved && !agreed->approved);
    /* A full arbiter may have forgotten it on purpose, and would drop a newer one to take it. */
    return state->news.verdict_count < VERDICTS_MAX || cutover_is_watched(state, id_of(record));
}

static void note_discord(struct discord *discord, const struct tidegate_error *fault)
{
    if (!discord->count++)
        discord->first = *fault;
}

void discord_log(const struct instance *gate, const struct discord *discord)
{
    if (discord->count)
        library_log(gate->library, TIDEGATE_LOG_ERROR, "gate %s: %s", gate->name,
                    discord->first.message);
    if (discord->count > 1)
        library_log(gate->library, TIDEGATE_LOG_ERROR,
                    "gate %s: %zu more records are unreadable, or in conflict as its audit shows",
                    gate->name, discord->count - 1);
}

/* The start on this host's clock. A record that the last news lacked was written since then, so an
 * earlier time in it shows a clock that is behind ours, which must not bring a deadline forward. */
static int64_t own_start(const struct cutover_state *state, const struct cutover_record *record,
                         const struct tidegate_cutover_record *agreed)
{
    const struct news_state *news = &state->news;
    bool is_recent = news->is_complete && agreed->version > news->through && agreed->changed >= 0;
    int64_t behind = is_recent ? MAX(news->heard_at - agreed->changed, 0) : 0;
    int64_t started = saturating_add(agreed->started, behind);

    if (!record)
        return started;
    if (!record->agreed.version)
        return MAX(record->stored.started, started);
    return agreed->started == record->agreed.started ? record->stored.started : agreed->started;
}

/* For an id that has no verdict here. NULL means no memory. */
static struct cutover_record *follow(const struct binding *binding, struct cutover_record *record,
                                     const struct tidegate_cutover_record *agreed)
{
    struct stored_cutover stored =
        record ? record->stored : (struct stored_cutover){.verdict = verdict_blank(binding)};
    const char *event = agreed->approved && !stored.approved ? "approve" : NULL;

    stored.started = own_start(binding_state(binding), record, agreed);
    stored.approved |= agreed->approved;
    if (agreed->ruling != TIDEGATE_CUTOVER_HOLD) {
        stored.verdict.ruling = agreed->ruling;
        stored.verdict.reason = agreed->reason;
        stored.verdict.lag = agreed->lag;
        stored.verdict.decided = agreed->changed;
        memcpy(stored.targets.text, agreed->targets, sizeof stored.targets.text);
        event = agreed->reason == TIDEGATE_CUTOVER_ABORTED ? "abort"
                                                           : tidegate_ruling_name(agreed->ruling);
    }
    if (record && !event && stored.started == record->stored.started)
        return record;
    struct audit_entry *entry =
        event ? audit_draft(MAX(agreed->changed, 0), agreed->id, event, agreed->why) : NULL;
    return event && !entry ? NULL : cutover_table_take(binding, agreed->id, stored, entry);
}

static bool verdicts_differ(const struct stored_cutover *own,
                            const struct tidegate_cutover_record *agreed)
{
    if (agreed->ruling != own->verdict.ruling)
        return agreed->ruling != TIDEGATE_CUTOVER_HOLD;
    return agreed->ruling == TIDEGATE_CUTOVER_COMMIT && *agreed->targets && *own->targets.text &&
           strcmp(agreed->targets, own->targets.text) != 0;
}

/* The entry is not stored, since each start finds the conflict again. */
static void report_conflict(struct cutover_state *state, const struct cutover_record *record,
                            struct discord *discord)
{
    struct tidegate_error conflict;

    if (!agreed_check(record, &conflict))
        return;
    note_discord(discord, &conflict);
    struct audit_entry *entry =
        audit_draft(state->clock.now, id_of(record), "conflict", conflict.message);
    if (entry)
        audit_add(&state->audit, entry);
}

static bool take(const struct binding *binding, const struct tidegate_cutover_record *agreed,
                 struct discord *discord)
{
    struct cutover_state *state = binding_state(binding);
    struct cutover_record *record = id_find(&state->records, agreed->id);

    if (record && agreed->version <= record->agreed.version)
        return true;
    if (!is_final(record))
        record = follow(binding, record, agreed);
    if (!record)
        return false;

    bool differed = record->agreed.differs;
    /* Another host may have had a call that was not ready. */
    if (agreed->settling != record->agreed.settling)
        record->ready_since = TIDEGATE_NONE;
    record->agreed = (struct agreement){
        .version = agreed->version,
        .started = agreed->started,
        .settling = agreed->settling,
        .ruling = agreed->ruling,
        .reason = agreed->reason,
        .approved = agreed->approved,
        .kept = agreed->kept,
        .differs = verdicts_differ(&record->stored, agreed),
    };
    memcpy(record->agreed.diverged, agreed->diverged, sizeof agreed->diverged);
    if (!differed)
        report_conflict(state, record, discord);
    state->news.may_owe |= agreed_is_owed(state, record);
    return true;
}

int agreed_take(const struct binding *binding, const struct tidegate_cutover_record *const *records,
                size_t count, struct discord *discord, struct tidegate_error *error)
{
    bool has_memory = true;

    if (!count)
        return TIDEGATE_OK;
    cutover_table_begin(binding);
    for (size_t index = 0; has_memory && index < count; index++) {
        struct tidegate_error fault;

        if (agreed_is_readable(records[index])) {
            has_memory = take(binding, records[index], discord);
            continue;
        }
        error_format(&fault, TIDEGATE_HOST_FAILED, "the shared record of \"%.*s\" is unreadable",
                     TIDEGATE_ID_MAX, records[index]->id);
        note_discord(discord, &fault);
    }
    cutover_table_end(binding);
    return has_memory ? TIDEGATE_OK : error_no_memory(error);
}

void agreed_forget(const struct binding *binding, const char *id, int64_t version)
{
    struct cutover_state *state = binding_state(binding);
    struct cutover_record *record = id_find(&state->records, id);

    if (!record || !version || record->agreed.version != version)
        return;
    record->agreed = (struct agreement){0};
    /* It may have been aborted before it was forgotten. */
    if (!is_final(record))
        cutover_table_drop(binding, record);
}

struct tidegate_cutover_record agreed_draft(const struct cutover_state *state, const char *id,
                                            const struct cutover_record *record,
                                            const struct stored_cutover *stored, const char *why)
{
    const struct agreement agreed = record ? record->agreed : (struct agreement){0};
    struct tidegate_cutover_record draft = {
        .size = sizeof draft,
        .approved = stored->approved,
        .version = agreed.version,
        .started = agreed.version ? agreed.started : stored->started,
        .changed = state->clock.now,
        .lag = TIDEGATE_NONE,
    };

    snprintf(draft.id, sizeof draft.id, "%s", id);
    snprintf(draft.why, sizeof draft.why, "%s", why);
    if (stored->verdict.ruling == TIDEGATE_CUTOVER_HOLD) {
        draft.settling = agreed.settling;
        memcpy(draft.diverged, agreed.diverged, sizeof draft.diverged);
        return draft;
    }
    draft.ruling = stored->verdict.ruling;
    draft.reason = stored->verdict.reason;
    draft.kept = cutover_is_watched(state, id);
    draft.changed = stored->verdict.decided;
    draft.lag = stored->verdict.lag;
    memcpy(draft.targets, stored->targets.text, sizeof draft.targets);
    return draft;
}

static int64_t digest_of(const char *target)
{
    return (int64_t)(target_hash(target) >> 1);
}

/* The target's place among them, or else an unused one, or else TIDEGATE_NONE. */
static int place_of(const struct tidegate_divergence *diverged, int64_t target)
{
    int unused = TIDEGATE_NONE;

    for (int index = TIDEGATE_DIVERGENCES_MAX; index-- > 0;)
        if (!diverged[index].frontier)
            unused = index;
        else if (diverged[index].target == target)
            return index;
    return unused;
}

int64_t agreed_divergence(const struct cutover_record *record, const char *target)
{
    if (!record->agreed.version)
        return 0;
    int place = place_of(record->agreed.diverged, digest_of(target));
    return place == TIDEGATE_NONE ? 0 : record->agreed.diverged[place].frontier;
}

void agreed_note_hold(struct tidegate_cutover_record *draft, const struct tidegate_verdict *verdict,
                      const struct target_set *targets)
{
    bool is_settling = draft->settling % 2;

    if (is_settling ? !verdict_finds_ready(verdict) : verdict->reason == TIDEGATE_CUTOVER_SETTLING)
        draft->settling++;
    for (size_t index = 0; index < targets->count; index++) {
        int64_t target = digest_of(targets->ids[index]);
        int64_t frontier = targets->diverged_at[index];
        int place = place_of(draft->diverged, target);

        if (place != TIDEGATE_NONE)
            draft->diverged[place] = (struct tidegate_divergence){frontier ? target : 0, frontier};
    }
}

bool agreed_would_change(const struct cutover_record *record,
                         const struct tidegate_cutover_record *draft)
{
    return !record || !record->agreed.version || draft->ruling != record->agreed.ruling ||
           draft->approved != record->agreed.approved || draft->started != record->agreed.started ||
           draft->settling != record->agreed.settling ||
           memcmp(draft->diverged, record->agreed.diverged, sizeof draft->diverged) != 0;
}
