#include "sensor.h"

#include <math.h>
#include <sys/param.h>

enum {
    POLL_PERIOD = 10000,
    /* A sleep may end this late on a machine that is well. */
    USUAL_LATENESS = 3000,
    /* The first request after a silence must not outweigh all that follow it. */
    LONGEST_SHARE = 100000,
    /* The usual period of a CPU quota, so that each tick sees the effect of the last. */
    SHORTEST_TICK = 100000,
};

static const double QUANTILE = 0.99;

/* Waits are weighed by time, since few requests end when a daemon is slow, though as many are due.
 * A short tick must weigh enough for the quantile, or the meter would add earlier ticks' waits. */
static double weight_of(int64_t time)
{
    return (double)time / 100;
}

/* What stops the polling thread stops the daemon's own: a CPU quota, a wait for a core, or the
 * collector. On average it began halfway through the sleep. */
static int64_t stall_within(int64_t gap)
{
    return gap > POLL_PERIOD + USUAL_LATENESS ? gap - POLL_PERIOD / 2 : 0;
}

static void add_stall(struct sensor *sensor, int64_t gap, int64_t stuck)
{
    int64_t longest = MAX(stall_within(gap), stuck);

    tidegate_meter_add_waits(&sensor->stalls, weight_of(gap), longest - gap, longest);
    sensor->busy_stall_time += MIN(MAX(longest - sensor->busy, 0), gap);
}

void sensor_poll(struct sensor *sensor, int64_t now, struct snapshot snapshot)
{
    const struct snapshot *last = sensor->polled_at ? &sensor->last : &snapshot;
    int64_t ended = snapshot.requests - last->requests;

    /* Handlers that spin look busy, but their queue does not move. */
    if (ended > 0 || !snapshot.has_queue || !sensor->last.has_queue)
        sensor->queue_moved_at = now;
    snapshot.stuck = MAX(snapshot.stuck, now - sensor->queue_moved_at);
    if (sensor->polled_at)
        add_stall(sensor, now - sensor->polled_at, snapshot.stuck);
    else
        tidegate_pacer_set_limit(&sensor->pacer, now, INT64_MAX); /* the daemon enforces it */

    if (ended > 0) {
        int64_t mean = (snapshot.waited - last->waited) / ended;
        int64_t stands_for = MIN(now - sensor->ended_at, LONGEST_SHARE);

        tidegate_meter_count(&sensor->requests, (uint64_t)ended);
        tidegate_meter_add_waits(&sensor->requests, weight_of(stands_for), mean, mean);
        if (mean >= sensor->busy)
            sensor->busy_request_time += stands_for;
        sensor->ended_at = now;
    } else {
        /* The totals are not read at one instant, so a wait can show before its request. */
        snapshot.waited = last->waited;
    }
    tidegate_pacer_report(&sensor->pacer, now, (double)(snapshot.work - last->work),
                          (struct tidegate_reading){0});
    sensor->last = snapshot;
    sensor->polled_at = now;
}

static bool is_sure_to_be_busy(const struct sensor *sensor, int64_t interval)
{
    bool has_clients = sensor->had_requests || sensor->ended_at > sensor->ticker.began_at;
    int64_t time = MAX(has_clients ? sensor->busy_stall_time : 0, sensor->busy_request_time);

    return sensor->busy > 0 && (double)time > (1 - QUANTILE) * (double)interval;
}

int64_t sensor_wait(struct sensor *sensor, int64_t now, int64_t interval)
{
    if (interval > SHORTEST_TICK && is_sure_to_be_busy(sensor, interval))
        interval = SHORTEST_TICK;
    int64_t wait = interval ? tidegate_ticker_wait(&sensor->ticker, now, interval) : POLL_PERIOD;

    return MIN(wait, POLL_PERIOD);
}

void sensor_take(struct sensor *sensor, int64_t now, struct tidegate_readings *readings)
{
    struct tidegate_readings stalls = {.size = sizeof stalls};

    tidegate_meter_add_unfinished(&sensor->requests, NULL, now, sensor->last.stuck, false);
    tidegate_meter_take(&sensor->requests, now, QUANTILE, readings);
    tidegate_meter_take(&sensor->stalls, now, QUANTILE, &stalls);
    tidegate_pacer_take(&sensor->pacer, now, readings);
    readings->quota_use = tidegate_quota_meter_take(&sensor->quota, now);

    /* A stall harms nobody if there are no clients. It can hide them for one tick. */
    bool has_requests = readings->demand.value > 0;
    if (has_requests || sensor->had_requests)
        readings->signal.value = fmax(readings->signal.value, stalls.signal.value);
    sensor->had_requests = has_requests;
    sensor->busy_stall_time = sensor->busy_request_time = 0;
}
