/* The time that hosts measure and schedule by. */
#ifndef LIB_UTIL_MONOTONIC_H
#define LIB_UTIL_MONOTONIC_H

#include <stdint.h>
#include <time.h>

static inline int64_t nanoseconds_on(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static inline int64_t monotonic_us(void)
{
    return nanoseconds_on(CLOCK_MONOTONIC) / 1000;
}

static inline int64_t monotonic_ms(void)
{
    return nanoseconds_on(CLOCK_MONOTONIC) / 1000000;
}

static inline double monotonic_seconds(void)
{
    return (double)nanoseconds_on(CLOCK_MONOTONIC) / 1e9;
}

static inline struct timespec timespec_of_ms(int64_t milliseconds)
{
    return (struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000};
}

/* For the timed calls of pthreads that know only the wall clock. */
static inline struct timespec wall_deadline(int64_t after_ms)
{
    return timespec_of_ms(nanoseconds_on(CLOCK_REALTIME) / 1000000 + after_ms);
}

/* In monotonic seconds. A signal may end it early. */
static inline void monotonic_sleep_until(double when)
{
    time_t whole = (time_t)when;
    const struct timespec until = {whole, (long)((when - (double)whole) * 1e9)};

    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

#endif
