#include "monitor/forecast.h"

#include <math.h>

static const double shortest_memory_ms = 10e3;
static const double longest_memory_ms = 24 * 3600e3;

static double time_left(const struct forecast *forecast)
{
    if (forecast->remaining.value == 0)
        return 0;
    return forecast->done > 0 ? forecast->remaining.value / forecast->done * forecast->milliseconds
                              : (double)INFINITY;
}

void forecast_add(struct forecast *forecast, double remaining, int64_t elapsed)
{
    double since = (double)(elapsed - forecast->read_at);

    /* Work that has more than doubled is a new job. */
    if (!forecast->remaining.known || remaining / 2 > forecast->remaining.value) {
        *forecast = (struct forecast){{true, remaining}, elapsed};
        return;
    }
    /* It looks about as far back as ahead, so a long job averages over the foreground's day. */
    double memory = fmin(fmax(time_left(forecast), shortest_memory_ms), longest_memory_ms);
    double kept = memory / (memory + since);

    forecast->done = forecast->done * kept + (forecast->remaining.value - remaining);
    forecast->milliseconds = forecast->milliseconds * kept + since;
    forecast->remaining.value = remaining;
    forecast->read_at = elapsed;
}

int64_t forecast_finish(const struct forecast *forecast, const struct instance_clock *clock)
{
    double left = time_left(forecast);

    if (!forecast->remaining.known || !(left < 0x1p60) ||
        (forecast->remaining.value > 0 && forecast->milliseconds == 0))
        return TIDEGATE_NONE;
    /* Time with no reading is taken as time with no progress. */
    return saturating_add(clock->now, (int64_t)ceil(left));
}

bool forecast_misses(const struct forecast *forecast, const struct instance_clock *clock,
                     int64_t deadline)
{
    int64_t finish = forecast_finish(forecast, clock);

    if (deadline == TIDEGATE_NONE || !forecast->remaining.known || forecast->remaining.value == 0)
        return false;
    if (finish == TIDEGATE_NONE)
        return forecast->milliseconds > 0 || clock->now >= deadline;
    return finish > deadline;
}
