/* When to tick, and how much a job may do now. */
#include <math.h>
#include <sys/param.h>
#include <tidegate/host/pacer.h>

/* Times are in microseconds. */
enum {
    /* A tick that is this late was probably stalled with its host. The requests that were stalled
     * too get a moment to end, or some readings would have two stalls and others none. */
    STALLED_LATENESS = 3000,
    STALL_SETTLING = 5000,
    DEFAULT_BATCH_TIME = 10000,
    /* Smaller batches would be mostly overhead. */
    SMALL_BATCH = 10,
    BATCHES_OWED_MAX = 4,
    WORK_MEMORY = 2000000,
};

int64_t tidegate_ticker_wait(struct tidegate_ticker *ticker, int64_t now, int64_t interval)
{
    if (!ticker->began_at || now < ticker->began_at)
        *ticker = (struct tidegate_ticker){.began_at = now};
    interval = MAX(interval, 1);
    int64_t lateness = now - ticker->began_at - interval;

    if (lateness < 0)
        return -lateness;
    if (lateness >= STALLED_LATENESS && !ticker->postponed_to)
        ticker->postponed_to = now + MIN(STALL_SETTLING, interval / 10);
    if (now < ticker->postponed_to)
        return ticker->postponed_to - now;
    bool keeps_phase = !ticker->postponed_to && lateness < interval;
    *ticker = (struct tidegate_ticker){.began_at = keeps_phase ? now - lateness : now};
    return 0;
}

/* A batch that follows the limit is short when the server is busy. */
static int64_t batch_size(const struct tidegate_pacer *pacer)
{
    double limit = (double)pacer->budget.limit;
    double seconds = (double)(pacer->batch_time > 0 ? pacer->batch_time : DEFAULT_BATCH_TIME) / 1e6;
    int64_t batch = (int64_t)fmin(fmax(limit * seconds, fmin(limit, SMALL_BATCH)), 0x1p62);

    return pacer->max_batch > 0 ? MIN(batch, pacer->max_batch) : batch;
}

/* Paying off a large batch at a limit that has since collapsed would stop the job for minutes,
 * while `used` said that it ran. Work beyond what was granted is still owed in full. */
static void forgive_old_batch(struct tidegate_pacer *pacer)
{
    struct tidegate_budget *budget = &pacer->budget;
    double excess =
        fmin(pacer->granted, -budget->balance) - BATCHES_OWED_MAX * (double)batch_size(pacer);

    if (!budget->limit || excess <= 0)
        return;
    pacer->granted -= excess;
    budget->balance += excess;
    budget->spent = fmax(budget->spent - excess, 0);
}

struct tidegate_turn tidegate_pacer_ask(struct tidegate_pacer *pacer, int64_t now)
{
    forgive_old_batch(pacer);
    struct tidegate_turn turn = {.wait = tidegate_budget_wait(&pacer->budget, now)};

    pacer->asked_at = now;
    if (!turn.wait) {
        turn.batch = batch_size(pacer);
        pacer->granted = (double)turn.batch;
    }
    return turn;
}

void tidegate_pacer_report(struct tidegate_pacer *pacer, int64_t now, double done,
                           struct tidegate_reading remaining)
{
    tidegate_budget_spend(&pacer->budget, now, done);
    if (remaining.known)
        pacer->remaining = remaining;
}

bool tidegate_pacer_has_work(const struct tidegate_pacer *pacer, int64_t now)
{
    return pacer->asked_at && now - pacer->asked_at < WORK_MEMORY;
}

void tidegate_pacer_take(struct tidegate_pacer *pacer, int64_t now,
                         struct tidegate_readings *readings)
{
    readings->used = tidegate_budget_take_used(&pacer->budget, now);
    if (pacer->remaining.known)
        readings->remaining = pacer->remaining;
}

void tidegate_pacer_set_limit(struct tidegate_pacer *pacer, int64_t now, int64_t limit)
{
    tidegate_budget_set(&pacer->budget, now, limit);
}

int tidegate_pacer_tick(struct tidegate_pacer *pacer, struct tidegate_monitor *monitor, int64_t now,
                        struct tidegate_readings *readings, struct tidegate_pace *pace,
                        struct tidegate_error *error)
{
    tidegate_pacer_take(pacer, now, readings);
    int result = tidegate_monitor_tick(monitor, TIDEGATE_NOW, readings, pace, error);

    if (result == TIDEGATE_OK || result == TIDEGATE_NOT_FOUND)
        tidegate_pacer_set_limit(pacer, now, pace->limit);
    return result;
}
