/* Verdicts as values and as words. */
#include "gate/cutover/cutover.h"
#include "util/names.h"
#include "util/number.h"
#include "util/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

const char *const cutover_unit_names[] = {"ms", "bytes", "offsets", NULL};

const char *tidegate_unit_name(uint32_t unit)
{
    return NAME_IN(cutover_unit_names, unit - TIDEGATE_MS);
}

const char *tidegate_ruling_name(uint32_t ruling)
{
    static const char *const names[RULING_COUNT] = {"hold", "commit", "rollback"};

    return NAME_IN(names, ruling);
}

const char *tidegate_cutover_reason_name(uint32_t reason)
{
    static const char *const names[CUTOVER_REASON_COUNT] = {
        "unknown", "unhydrated", "lagging",        "settling", "awaiting_approval",
        "ready",   "timeout",    "not_converging", "aborted",  "diverged",
    };

    return NAME_IN(names, reason);
}

const char *tidegate_role_name(uint32_t role)
{
    static const char *const names[] = {"other", "outgoing", "target"};

    return NAME_IN(names, role);
}

struct tidegate_verdict verdict_blank(const struct binding *binding)
{
    const struct cutover_rules *rules = binding ? binding->rules : NULL;

    return (struct tidegate_verdict){
        .size = sizeof(struct tidegate_verdict),
        .unit = rules ? rules->unit : 0,
        .lag = TIDEGATE_NONE,
        .replica = TIDEGATE_NONE,
        .collection = TIDEGATE_NONE,
        .ready_in = TIDEGATE_NONE,
        .decided = TIDEGATE_NONE,
    };
}

void verdict_give(struct tidegate_verdict *hosts, struct tidegate_verdict verdict)
{
    sized_give(hosts, &verdict);
}

bool verdict_finds_ready(const struct tidegate_verdict *verdict)
{
    return verdict->reason >= TIDEGATE_CUTOVER_SETTLING &&
           verdict->reason <= TIDEGATE_CUTOVER_READY;
}

bool verdict_is_coherent(uint32_t ruling, uint32_t reason)
{
    if (ruling == TIDEGATE_CUTOVER_HOLD)
        return reason <= TIDEGATE_CUTOVER_AWAITING_APPROVAL || reason == TIDEGATE_CUTOVER_DIVERGED;
    if (ruling == TIDEGATE_CUTOVER_COMMIT)
        return reason == TIDEGATE_CUTOVER_READY || reason == TIDEGATE_CUTOVER_TIMEOUT;
    return ruling == TIDEGATE_CUTOVER_ROLLBACK && reason >= TIDEGATE_CUTOVER_TIMEOUT &&
           reason <= TIDEGATE_CUTOVER_ABORTED;
}

struct tidegate_verdict verdict_recall(const struct binding *binding,
                                       const struct cutover_record *record)
{
    struct tidegate_verdict verdict = verdict_blank(binding);

    verdict.ruling = record->stored.verdict.ruling;
    verdict.reason = record->stored.verdict.reason;
    verdict.lag = record->stored.verdict.lag;
    verdict.decided = record->stored.verdict.decided;
    verdict.forced =
        verdict.ruling == TIDEGATE_CUTOVER_COMMIT && verdict.reason == TIDEGATE_CUTOVER_TIMEOUT;
    verdict.recalled = true;
    return verdict;
}

static bool has_reference(const struct tidegate_cutover *cutover, int64_t collection)
{
    for (size_t index = 0; index < cutover->replica_count; index++)
        if (cutover->replicas[index].role == TIDEGATE_OUTGOING &&
            cutover->replicas[index].positions[collection].mark != TIDEGATE_UNNAMED)
            return true;
    return false;
}

/* Why a target's position on a collection could not be judged, or did not pass. */
static enum flaw flaw_in(const struct tidegate_cutover *cutover,
                         const struct tidegate_verdict *verdict)
{
    const struct tidegate_position *position =
        &cutover->replicas[verdict->replica].positions[verdict->collection];

    if (verdict->reason == TIDEGATE_CUTOVER_DIVERGED)
        return FLAW_DIVERGED;
    if (!verdict->unknown)
        return FLAW_UNHYDRATED;
    if (position->mark == TIDEGATE_UNNAMED ||
        (position->mark == TIDEGATE_AT && position->frontier < 0))
        return FLAW_UNKNOWN;
    if (!has_reference(cutover, verdict->collection))
        return FLAW_NO_REFERENCE;
    /* An ending has taken the place of the hold's reason. */
    return verdict->ruling != TIDEGATE_CUTOVER_HOLD && verdict->unit == TIDEGATE_BYTES
               ? FLAW_DIVERGED
               : FLAW_UNKNOWN;
}

struct citation citation_of(const struct tidegate_cutover *cutover,
                            const struct tidegate_verdict *verdict)
{
    struct citation citation = {0};

    if (!cutover)
        return citation;
    citation.need = cutover->need ? cutover->need : 1;
    citation.is_unread = cutover->unread;
    if ((uint64_t)verdict->replica < cutover->replica_count) {
        citation.role = cutover->replicas[verdict->replica].role;
        text_printable(citation.replica, sizeof citation.replica,
                       cutover->replicas[verdict->replica].id);
    }
    if ((uint64_t)verdict->collection >= cutover->collection_count)
        return citation;
    if (citation.role == TIDEGATE_TARGET && !cutover->unread)
        citation.flaw = flaw_in(cutover, verdict);
    if (cutover->collection_names)
        text_printable(citation.collection, sizeof citation.collection,
                       cutover->collection_names[verdict->collection]);
    else
        snprintf(citation.collection, sizeof citation.collection, "collection %" PRId64,
                 verdict->collection);
    return citation;
}

TIDEGATE_PRINTF(2, 3)
static void say(struct tidegate_explanation *out, const char *format, ...)
{
    size_t length = strlen(out->text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(out->text + length, sizeof out->text - length, format, arguments);
    va_end(arguments);
}

static void say_lag(const struct citation *cited, const struct tidegate_verdict *verdict,
                    struct tidegate_explanation *out)
{
    const char *unit = tidegate_unit_name(verdict->unit);

    if (verdict->lag == TIDEGATE_NONE) {
        say(out, "%s has not finished %s, as an outgoing replica has", cited->replica,
            cited->collection);
        return;
    }
    say(out, "%s is %" PRId64 " %s behind on %s", cited->replica, verdict->lag, unit,
        cited->collection);
    if (verdict->has_trend && verdict->trend == 0)
        say(out, ", and not moving closer");
    else if (verdict->has_trend)
        say(out, ", %s by %s %s a second", verdict->trend < 0 ? "closing" : "slipping",
            real_round(fabs(verdict->trend)).text, unit);
    if (verdict->ready_in != TIDEGATE_NONE && verdict->ruling == TIDEGATE_CUTOVER_HOLD)
        say(out, "; ready in about %s", duration_round(verdict->ready_in).text);
}

static void say_obstacle(const struct citation *cited, const struct tidegate_verdict *verdict,
                         struct tidegate_explanation *out)
{
    if (cited->is_unread)
        say(out, "the replicas could not be read");
    else if (cited->role == TIDEGATE_OUTGOING && !*cited->collection)
        say(out, "the outgoing replica %s reports no position", cited->replica);
    else if (cited->role == TIDEGATE_OUTGOING)
        say(out, "the outgoing replica %s has no known, fresh reading of %s", cited->replica,
            cited->collection);
    else if (!*cited->replica && verdict->reason == TIDEGATE_CUTOVER_UNKNOWN)
        say(out, "no replica names a collection");
    else if (!*cited->replica)
        say(out, "too few targets can be judged");
    else if (verdict->lagging)
        say_lag(cited, verdict, out);
    else if (!*cited->collection)
        say(out, "the reading of %s is too old", cited->replica);
    else if (cited->flaw == FLAW_UNKNOWN)
        say(out, "the frontier of %s on %s is unknown", cited->replica, cited->collection);
    else if (cited->flaw == FLAW_NO_REFERENCE)
        say(out, "no outgoing replica reports %s, and %s has no as_of there", cited->collection,
            cited->replica);
    else if (cited->flaw == FLAW_DIVERGED)
        say(out, "%s has diverged on %s: it was ahead of its source by more than allowed_lag",
            cited->replica, cited->collection);
    else
        say(out, "%s has not hydrated %s", cited->replica, cited->collection);
}

static void say_readiness(const struct citation *cited, const struct tidegate_verdict *verdict,
                          struct tidegate_explanation *out)
{
    say(out, "%s is ready", *cited->replica ? cited->replica : "a target");
    if (verdict->lag > 0)
        say(out, ", %" PRId64 " %s behind", verdict->lag, tidegate_unit_name(verdict->unit));
    if (verdict->reason == TIDEGATE_CUTOVER_SETTLING && verdict->ready_in != TIDEGATE_NONE)
        say(out, ", and must stay so for %s more", duration_round(verdict->ready_in).text);
    if (verdict->reason == TIDEGATE_CUTOVER_AWAITING_APPROVAL)
        say(out, ", and a commit needs an operator's approval");
}

void verdict_explain(const struct citation *cited, const struct tidegate_verdict *verdict,
                     struct tidegate_explanation *out)
{
    static const char *const endings[CUTOVER_REASON_COUNT] = {
        [TIDEGATE_CUTOVER_READY] = "enough targets were ready",
        [TIDEGATE_CUTOVER_TIMEOUT] = "the deadline passed",
        [TIDEGATE_CUTOVER_NOT_CONVERGING] = "the lag showed no downward trend",
        [TIDEGATE_CUTOVER_ABORTED] = "an operator aborted it",
    };
    const char *ending = NAME_IN(endings, verdict->reason);

    *out->text = '\0';
    if (verdict->recalled || !cited->need) {
        say(out, "%s", ending ? ending : "it is waiting for its next readings");
        return;
    }
    if (verdict->ruling != TIDEGATE_CUTOVER_HOLD && !verdict_finds_ready(verdict))
        say(out, "%s: ", ending ? ending : "it ended");
    if (verdict_finds_ready(verdict))
        say_readiness(cited, verdict, out);
    else
        say_obstacle(cited, verdict, out);
    say(out, " (%u ready of %" PRId64 " needed; %u lagging, %u unhydrated, %u unknown)",
        verdict->ready, cited->need, verdict->lagging, verdict->unhydrated, verdict->unknown);
}

void tidegate_cutover_explain(const struct tidegate_cutover *cutover,
                              const struct tidegate_verdict *verdict,
                              struct tidegate_explanation *out)
{
    struct citation cited = citation_of(SIZED_GET(verdict, deferred) ? NULL : cutover, verdict);

    verdict_explain(&cited, verdict, out);
}
