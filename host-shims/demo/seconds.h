/* Monotonic time, in seconds. */
#ifndef DEMO_SECONDS_H
#define DEMO_SECONDS_H

#include <time.h>

static inline double seconds_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* A signal may end it early. */
static inline void seconds_sleep_until(double when)
{
    time_t whole = (time_t)when;
    const struct timespec until = {whole, (long)((when - (double)whole) * 1e9)};

    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

#endif
