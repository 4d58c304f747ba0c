/* All that pacing asks of a host: report its waits and its work, tick, and ask before a batch. */
#include "pacing.h"

#include <math.h>

enum {
    TICK_MICROSECONDS = 25000
};

static int64_t library_time(double seconds)
{
    return 1 + llround(seconds * 1e6);
}

bool pacing_start(struct pacing *pacing, struct tidegate_error *error)
{
    if (tidegate_monitor_limit(pacing->monitor, TIDEGATE_NOW, &pacing->limit, error))
        return false;
    pacing->pacer.max_batch = pacing->backfill->batch;
    tidegate_pacer_set_limit(&pacing->pacer, library_time(0), pacing->limit);
    return true;
}

/* The latency counts from the request's arrival, so there is no omission to correct. */
void pacing_note_answer(struct pacing *pacing, double latency)
{
    int64_t waited = llround(latency * 1e6);

    tidegate_meter_count(&pacing->meter, 1);
    tidegate_meter_add_waits(&pacing->meter, 1, waited, waited);
}

double pacing_tick_due(struct pacing *pacing, double now)
{
    int64_t wait = tidegate_ticker_wait(&pacing->ticker, library_time(now), TICK_MICROSECONDS);

    return now + (double)wait / 1e6;
}

bool pacing_tick(struct pacing *pacing, double now, double served_to, struct tidegate_error *error)
{
    struct tidegate_readings readings = {.size = sizeof readings};
    struct tidegate_pace pace = {.size = sizeof pace};

    tidegate_meter_take(&pacing->meter, library_time(now), 1, &readings);
    pacing->served_to = fmax(pacing->served_to, served_to);
    if (tidegate_pacer_tick(&pacing->pacer, pacing->monitor, library_time(pacing->served_to),
                            &readings, &pace, error))
        return false;
    pacing->limit = pace.limit;
    return true;
}

double pacing_batch_due(struct pacing *pacing)
{
    int64_t wait = tidegate_pacer_ask(&pacing->pacer, library_time(pacing->served_to)).wait;

    return wait == INT64_MAX ? INFINITY
                             : fmax(pacing->served_to + (double)wait / 1e6, pacing->rests_until);
}

bool pacing_copy_batch(struct pacing *pacing, double due, struct tidegate_error *error)
{
    int64_t rows = tidegate_pacer_ask(&pacing->pacer, library_time(due)).batch;
    int64_t before = backfill_work(pacing->backfill);

    if (!backfill_step(pacing->backfill, rows, error))
        return false;
    int64_t done = backfill_work(pacing->backfill) - before;

    tidegate_pacer_report(&pacing->pacer, library_time(due), (double)done,
                          (struct tidegate_reading){0});
    pacing->served_to = due;
    /* It has caught up, and would otherwise be due again at once. */
    if (done < rows)
        pacing->rests_until = due + (double)rows / (double)pacing->limit;
    return true;
}
