#include "pacing.h"

/* All that pacing asks of a host: report what it measured, and apply the answer. */
bool pacing_tick(struct pacing *pacing, double now, struct tidegate_error *error)
{
    int64_t work = backfill_work(pacing->backfill);
    const struct tidegate_readings readings = {
        .size = sizeof readings,
        .signal = {true, pacing->worst_latency},
        .used = {true, (double)(work - pacing->work_at_tick) / (now - pacing->ticked_at)},
    };
    struct tidegate_pace pace = {.size = sizeof pace};

    if (tidegate_monitor_tick(pacing->monitor, TIDEGATE_NOW, &readings, &pace, error))
        return false;
    if (!pacing->limit)
        pacing->backfill->last_due = now; /* a pause earns no credit */
    pacing->limit = pace.limit;
    pacing->ticked_at = now;
    pacing->worst_latency = 0;
    pacing->work_at_tick = work;
    return true;
}
