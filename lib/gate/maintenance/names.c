/* The names of states and outcomes, and the line that explains a run. */
#include "util/names.h"
#include "gate/maintenance/record.h"
#include "util/error.h"
#include "util/number.h"
#include "util/text.h"

#include <string.h>

const char *tidegate_run_state_name(uint32_t state)
{
    static const char *const names[RUN_STATE_COUNT] = {
        "accepted", "running",   "publishing",  "succeeded",
        "failed",   "cancelled", "interrupted", "unsettled",
    };

    return NAME_IN(names, state);
}

const char *tidegate_outcome_name(uint32_t outcome)
{
    static const char *const names[OUTCOME_COUNT] = {
        "pending", "optimized", "unchanged",  "failed",
        "hold",    "run_bytes", "unit_bytes", "conflict",
    };

    return NAME_IN(names, outcome);
}

const char *tidegate_publication_name(uint32_t publication)
{
    static const char *const names[] = {"unknown", "committed", "not_committed"};

    return NAME_IN(names, publication);
}

const char *tidegate_run_op_name(uint32_t op)
{
    static const char *const names[] = {"next", "publish", "finish", "cancel", "resolve", "retry"};

    return NAME_IN(names, op);
}

static const char *describe_failure(const struct tidegate_run *run)
{
    size_t count = run->submission->unit_count;

    if (*run->nonce)
        return "its commit was not made";
    return memchr(run->outcomes, TIDEGATE_UNIT_OPTIMIZED, count) ||
                   memchr(run->outcomes, TIDEGATE_DEFERRED_CONFLICT, count)
               ? "writers came first, and it published nothing"
               : "a unit failed, and none was optimized";
}

static const char *describe_state(const struct tidegate_run *run)
{
    switch (run->progress->state) {
    case TIDEGATE_RUN_ACCEPTED:
        return "it has not started";
    case TIDEGATE_RUN_RUNNING:
        return run->progress->exhausted ? "it is about to publish" : "it is holding writers";
    case TIDEGATE_RUN_PUBLISHING:
        return "its host is making the commit";
    case TIDEGATE_RUN_SUCCEEDED:
        return *run->nonce ? "its commit was made" : "it had nothing to publish";
    case TIDEGATE_RUN_FAILED:
        return describe_failure(run);
    case TIDEGATE_RUN_CANCELLED:
        return "it was cancelled, and published nothing";
    case TIDEGATE_RUN_INTERRUPTED:
        return "its host stopped or went silent, and it published nothing";
    default:
        return "its resource's history was deleted before its commit could be confirmed";
    }
}

void tidegate_run_explain(const struct tidegate_run *run, struct tidegate_explanation *out)
{
    size_t counts[OUTCOME_COUNT] = {0};
    struct tidegate_error line;

    for (size_t unit = 0; run->submission && unit < run->submission->unit_count; unit++)
        counts[run->outcomes[unit] < TIDEGATE_DEFERRED_HOLD ? run->outcomes[unit]
                                                            : TIDEGATE_DEFERRED_HOLD]++;
    if (!run->submission)
        error_format(&line, TIDEGATE_OK, "only its id and state are still kept");
    else if (run->progress->unresolved)
        error_format(
            &line, TIDEGATE_OK,
            "nobody knows whether its commit was made. Only the history of %.200s can say: "
            "the commit after %.100s settles it, so if there is none yet, any write to that "
            "resource will do; its host must then resolve it",
            run->submission->resource, run->head);
    else
        error_format(
            &line, TIDEGATE_OK,
            "%s (%zu optimized, %zu unchanged, %zu failed and %zu deferred of %zu; held for %s)",
            describe_state(run), counts[TIDEGATE_UNIT_OPTIMIZED], counts[TIDEGATE_UNIT_UNCHANGED],
            counts[TIDEGATE_UNIT_FAILED], counts[TIDEGATE_DEFERRED_HOLD],
            run->submission->unit_count, duration_round(run->progress->held).text);
    text_printable(out->text, sizeof out->text, line.message);
}
