#include "core/clock.h"

#include "core/library.h"
#include "util/monotonic.h"

static int64_t read_clock(clockid_t clock)
{
    return nanoseconds_on(clock) / 1000000;
}

void clock_start(struct tidegate *library)
{
    library->wall_minus_monotonic = read_clock(CLOCK_REALTIME) - read_clock(CLOCK_MONOTONIC_COARSE);
}

/* The coarse clock is exact to a few milliseconds, and takes a third off a tick. */
int64_t tidegate_now(const struct tidegate *library)
{
    return library->wall_minus_monotonic + read_clock(CLOCK_MONOTONIC_COARSE);
}

int64_t clock_step(const struct tidegate *library, int64_t correction)
{
    enum {
        STEP_MIN_MS = 1000
    };
    /* Read on both sides, so that a thread that was descheduled sees no step. */
    int64_t earliest = tidegate_now(library) + correction;
    int64_t wall = read_clock(CLOCK_REALTIME);
    int64_t latest = tidegate_now(library) + correction;

    return wall < earliest - STEP_MIN_MS || wall > latest + STEP_MIN_MS ? wall - latest : 0;
}
