#include "cutover.h"

#include "clock.h"
#include "config.h"
#include "failure.h"

#include <inttypes.h>

static void explain(struct cutover *cutover, const struct tidegate_cutover *question,
                    const struct tidegate_verdict *verdict)
{
    uint32_t reason = 1U << verdict->reason;
    bool is_due_again = verdict->reason == TIDEGATE_CUTOVER_LAGGING &&
                        clock_now() - cutover->explained_at >= cutover->explain_every;
    struct tidegate_explanation why;

    if (cutover->reasons_explained & reason && !is_due_again)
        return;
    cutover->reasons_explained |= reason;
    cutover->explained_at = clock_now();
    tidegate_cutover_explain(question, verdict, &why);
    feed_say(cutover->feed, verdict->ruling == TIDEGATE_CUTOVER_COMMIT ? STYLE_GOOD : STYLE_HOLD,
             "gate: %s, %s: %s", tidegate_ruling_name(verdict->ruling),
             tidegate_cutover_reason_name(verdict->reason), why.text);
}

/* The commit itself has turned the router's `after` rule on. The host switches nothing. */
static bool begin_draining(struct cutover *cutover)
{
    struct tidegate_backend_status statuses[SIDES] = {0};

    if (!routing_status(cutover->routing, statuses))
        return false;
    cutover->phase = PHASE_DRAINING;
    cutover->committed_at = clock_now();
    feed_say(cutover->feed, STYLE_HOLD,
             "router: queueing for new; transactions still pinned to old: %" PRIu64,
             statuses[SIDE_OLD].pins);
    return true;
}

bool cutover_ask_gate(struct cutover *cutover)
{
    static const char *const collections[] = {"orders"};
    struct tidegate_position head = {.mark = TIDEGATE_AT};
    /* The snapshot began at position 0, and the tail passes that only once it is complete. */
    const struct tidegate_position copy = {.mark = TIDEGATE_AT,
                                           .frontier = cutover->backfill->replayed,
                                           .has_as_of = true,
                                           .as_of = 0};
    const struct tidegate_replica replicas[SIDES] = {
        {.id = "old", .role = TIDEGATE_OUTGOING, .positions = &head},
        {.id = "new", .role = TIDEGATE_TARGET, .positions = &copy},
    };
    const struct tidegate_cutover question = {
        .size = sizeof question,
        .id = CUTOVER_ID,
        .replica_count = SIDES,
        .replicas = replicas,
        .collection_count = 1,
        .collection_names = collections,
    };
    struct tidegate_verdict verdict = {.size = sizeof verdict};

    if (cutover->phase != PHASE_COPYING)
        return true;
    if (!backfill_head(cutover->backfill, &head.frontier, cutover->error) ||
        tidegate_cutover_decide(cutover->gate, TIDEGATE_NOW, &question, &verdict, cutover->error))
        return false;
    explain(cutover, &question, &verdict);
    if (verdict.ruling == TIDEGATE_CUTOVER_ROLLBACK)
        return failure(cutover->error, "the gate rolled the migration back");
    return verdict.ruling == TIDEGATE_CUTOVER_HOLD || begin_draining(cutover);
}

/* A commit allows some lag, so the order matters: the old store's last write, then the rest of the
 * tail, and only then the new store's first request. Between requests this thread has no call in
 * flight. A host with several must also wait for theirs. */
bool cutover_try_handover(struct cutover *cutover)
{
    struct tidegate_backend_status statuses[SIDES] = {0};
    int64_t replayed = cutover->backfill->replayed;

    if (cutover->phase != PHASE_DRAINING)
        return true;
    if (!routing_status(cutover->routing, statuses))
        return false;
    if (statuses[SIDE_OLD].pins)
        return true;
    if (!backfill_drain(cutover->backfill, cutover->error))
        return false;
    feed_say(cutover->feed, STYLE_GOOD,
             "daemon: old has no pin or call left; drained the last %" PRId64 " changes",
             cutover->backfill->replayed - replayed);
    feed_say(cutover->feed, STYLE_GOOD,
             "router: new is ready after %.0f ms; releasing %" PRIu64 " queued requests",
             (clock_now() - cutover->committed_at) * 1000, statuses[SIDE_NEW].queue_depth);
    cutover->phase = PHASE_MOVED;
    return routing_open_new_store(cutover->routing);
}
