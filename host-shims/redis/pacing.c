#include "pacing.h"

#include "shim.h"
#include "turns.h"

#include <sys/param.h>

enum {
    /* With no job, one interval is watched and then this many are not. */
    RESTING_INTERVALS = 9,
    /* Lets the clients that came during a batch have a turn to themselves. */
    YIELD_MICROSECONDS = 20,
    RETRY_MICROSECONDS = 100000,
};

static const double QUANTILE = 0.99;

static struct {
    const struct paced_work *work;
    struct tidegate_meter meter;
    struct tidegate_quota_meter quota;
    struct tidegate_ticker ticker;
    struct tidegate_pacer pacer;
    bool is_watching;
    int64_t watch_at;
    int64_t work_at;
    int64_t commands;
} pacing;

static struct tidegate_readings take_foreground(struct context *context, int64_t now)
{
    struct tidegate_readings readings = {.size = sizeof readings};
    struct server_info *info = redis.GetServerInfo(context, "stats");
    int64_t commands = redis.ServerInfoGetFieldSigned(info, "total_commands_processed", NULL) -
                       pacing.work->commands_run();

    redis.FreeServerInfo(context, info);
    tidegate_meter_count(&pacing.meter, (uint64_t)MAX(commands - pacing.commands, 0));
    tidegate_meter_take(&pacing.meter, now, QUANTILE, &readings);
    readings.quota_use = tidegate_quota_meter_take(&pacing.quota, now);
    /* CONFIG RESETSTAT loses the count. */
    readings.demand.known &= commands >= pacing.commands;
    pacing.commands = commands;
    return readings;
}

static void start_watching(struct context *context, int64_t now)
{
    struct tidegate_readings unwatched = take_foreground(context, now);

    tidegate_pacer_take(&pacing.pacer, now, &unwatched);
    turns_watch(&pacing.meter);
    pacing_follow_limit();
    pacing.ticker = (struct tidegate_ticker){0};
    pacing.is_watching = true;
}

static void tick(struct context *context, int64_t now, bool has_work)
{
    static const struct tidegate_hint hints[] = {{"signal", .is_timed = true},
                                                 {"cpu", .is_timed = true}};
    const struct tidegate_signal cpu = {"cpu", turns_take_cpu()};
    struct tidegate_readings readings = take_foreground(context, now);
    struct tidegate_pace pace = {.size = sizeof pace};

    readings.override = cpu.reading;
    readings.remaining = (struct tidegate_reading){has_work, pacing.work->remaining()};
    readings.signal_count = 1;
    readings.signals = &cpu;
    readings.hint_count = sizeof hints / sizeof *hints;
    readings.hints = hints;
    (void)tidegate_pacer_tick(&pacing.pacer, shim.monitor, now, &readings, &pace, NULL);
    if (has_work)
        return;
    turns_ignore();
    pacing.is_watching = false;
    pacing.watch_at = now + shim.interval_us * RESTING_INTERVALS;
}

/* Ticks the monitor once an interval while there is work. Measuring costs system calls in every
 * turn of the loop, so an idle server is measured for one interval and then left alone for
 * RESTING_INTERVALS. Returns when to call again. */
static int64_t watch(struct context *context, int64_t now, bool has_work)
{
    if (!pacing.is_watching && (has_work || now >= pacing.watch_at))
        start_watching(context, now);
    while (pacing.is_watching) {
        int64_t wait = tidegate_ticker_wait(&pacing.ticker, now, shim.interval_us);

        if (wait)
            return now + wait;
        tick(context, now, has_work);
    }
    return pacing.watch_at;
}

void pacing_follow_limit(void)
{
    int64_t limit = 0;

    if (!tidegate_monitor_limit(shim.monitor, TIDEGATE_NOW, &limit, NULL))
        tidegate_pacer_set_limit(&pacing.pacer, monotonic_us(), limit);
}

/* Returns when to call again. */
static int64_t work(struct context *context, int64_t now)
{
    pacing.pacer.max_batch = shim.batch;
    struct tidegate_turn turn = tidegate_pacer_ask(&pacing.pacer, now);

    if (turn.batch && pacing.work_at <= now) {
        int64_t scanned = pacing.work->advance(context, turn.batch);

        now = monotonic_us();
        tidegate_pacer_report(&pacing.pacer, now, (double)scanned, (struct tidegate_reading){0});
        pacing.work_at = now + (scanned ? YIELD_MICROSECONDS : RETRY_MICROSECONDS);
        turn = tidegate_pacer_ask(&pacing.pacer, now);
    }
    return turn.wait == INT64_MAX ? NEVER : MAX(now + turn.wait, pacing.work_at);
}

int64_t pacing_step(struct context *context, int64_t now, const struct job_kind *kind)
{
    pacing.work = kind->paced_work;
    bool has_work = kind->is_open();
    int64_t watch_at = watch(context, now, has_work);
    int64_t work_at = has_work ? work(context, now) : NEVER;

    return MIN(work_at, watch_at);
}
