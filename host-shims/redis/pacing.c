#include "pacing.h"

#include "jobs.h"
#include "shim.h"
#include "turns.h"

#include <sys/param.h>

enum {
    /* With no job, one interval is watched and then this many are not. */
    RESTING_INTERVALS = 9,
    /* Lets the clients that came during a batch have a turn to themselves. */
    YIELD_MICROSECONDS = 20,
    /* A low limit is spread over at least this many batches a second. */
    BATCHES_PER_SECOND = 100,
    RETRY_MICROSECONDS = 100000,
};

static struct {
    struct tidegate_budget budget;
    bool is_watching;
    int64_t tick_at;
    int64_t work_at;
    int64_t counted_at;
    int64_t commands;
} pacing;

/* Clients' commands a second, since the last call. */
static struct tidegate_reading take_demand(struct context *context, int64_t now)
{
    struct server_info *info = redis.GetServerInfo(context, "stats");
    int64_t commands = redis.ServerInfoGetFieldSigned(info, "total_commands_processed", NULL) -
                       jobs_totals().calls;
    /* After CONFIG RESETSTAT this is negative, which counts as missing. */
    double rate =
        (double)(commands - pacing.commands) * 1e6 / (double)MAX(now - pacing.counted_at, 1);

    redis.FreeServerInfo(context, info);
    pacing.commands = commands;
    pacing.counted_at = now;
    return (struct tidegate_reading){true, rate};
}

static void start_watching(struct context *context, int64_t now)
{
    turns_watch();
    (void)take_demand(context, now);
    (void)tidegate_budget_take_used(&pacing.budget, now);
    pacing_follow_limit();
    pacing.is_watching = true;
    pacing.tick_at = now + shim.interval_us;
}

static void tick(struct context *context, int64_t now, bool has_work)
{
    struct turn_readings turns = turns_take();
    const struct tidegate_signal cpu = {"cpu", turns.cpu};
    const struct tidegate_readings readings = {
        .size = sizeof readings,
        .signal = turns.wait,
        .override = turns.cpu,
        .used = tidegate_budget_take_used(&pacing.budget, now),
        .demand = take_demand(context, now),
        .remaining = {has_work, jobs_totals().remaining},
        .signal_count = 1,
        .signals = &cpu,
    };
    struct tidegate_pace pace = {.size = sizeof pace};

    (void)tidegate_monitor_tick(shim.monitor, TIDEGATE_NOW, &readings, &pace, NULL);
    tidegate_budget_set(&pacing.budget, now, pace.limit);
    pacing.is_watching = has_work;
    pacing.tick_at = now + shim.interval_us * (has_work ? 1 : RESTING_INTERVALS);
    if (!has_work)
        turns_ignore();
}

void pacing_follow_limit(void)
{
    struct tidegate_monitor_status status = {.size = sizeof status};

    if (!tidegate_monitor_status(shim.monitor, TIDEGATE_NOW, &status, NULL))
        tidegate_budget_set(&pacing.budget, monotonic_us(), status.limit);
}

static int64_t next_batch_at(int64_t now)
{
    int64_t wait = tidegate_budget_wait(&pacing.budget, now);

    return wait == INT64_MAX ? NEVER : MAX(now + wait, pacing.work_at);
}

static int64_t work(struct context *context, int64_t now)
{
    if (next_batch_at(now) <= now) {
        int64_t keys = MIN(pacing.budget.limit / BATCHES_PER_SECOND + 1, shim.batch);
        int64_t scanned = jobs_advance(context, keys);

        now = monotonic_us();
        tidegate_budget_spend(&pacing.budget, now, (double)scanned);
        pacing.work_at = now + (scanned ? YIELD_MICROSECONDS : RETRY_MICROSECONDS);
    }
    return next_batch_at(now);
}

int64_t pacing_step(struct context *context, int64_t now)
{
    bool has_work = jobs_check(context);

    if (!pacing.is_watching && (has_work || now >= pacing.tick_at))
        start_watching(context, now);
    else if (now >= pacing.tick_at)
        tick(context, now, has_work);
    int64_t work_at = has_work ? work(context, now) : NEVER;
    return MIN(work_at, pacing.tick_at);
}
