/* An instance's own time, which never runs backwards whatever its callers say.
 *
 * Unless the host gives the time, timers follow the monotonic clock and `now` follows the system's.
 * A step of the system's clock reaches `now` only through clock_correct, so that whoever holds
 * times from before the step can move them with it. */
#ifndef LIB_CORE_CLOCK_H
#define LIB_CORE_CLOCK_H

#include <sys/param.h>
#include <tidegate/host/library.h>

struct instance_clock {
    int64_t now;        /* Unix milliseconds at the last call */
    int64_t elapsed;    /* every timer is a difference of these */
    int64_t correction; /* the steps so far: what `now` adds to tidegate_now */
    bool started;
    bool host_keeps_time;
};

/* About 8,900 years. One absurd `now` would otherwise use up `elapsed`, and stop every timer. */
#define CLOCK_STEP_MAX (INT64_C(1) << 48)

static inline int64_t saturating_add(int64_t first, int64_t second)
{
    int64_t sum = 0;
    return __builtin_add_overflow(first, second, &sum) ? INT64_MAX : sum;
}

static inline void clock_advance(struct instance_clock *clock, const struct tidegate *library,
                                 int64_t now)
{
    if (now >= 0)
        clock->host_keeps_time = true;
    else
        now = clock->host_keeps_time ? clock->now : tidegate_now(library) + clock->correction;
    if (clock->started && now > clock->now)
        clock->elapsed = saturating_add(clock->elapsed, MIN(now - clock->now, CLOCK_STEP_MAX));
    clock->now = now;
    clock->started = true;
}

/* Sets tidegate_now to the system's time. Once, at open. */
void clock_start(struct tidegate *);

/* How far the system's clock is from tidegate_now plus `correction`; 0 if within a second. */
int64_t clock_step(const struct tidegate *, int64_t correction);

/* Takes up a step of the system's clock, and returns it. No timer moves. */
static inline int64_t clock_correct(struct instance_clock *clock, const struct tidegate *library)
{
    int64_t step = clock->host_keeps_time ? 0 : clock_step(library, clock->correction);

    clock->correction += step;
    clock->now = saturating_add(clock->now, step);
    return step;
}

/* Where the clock would be at `now`. Looking changes no timer. */
static inline struct instance_clock clock_peek(struct instance_clock clock,
                                               const struct tidegate *library, int64_t now)
{
    clock_advance(&clock, library, now);
    return clock;
}

#endif
