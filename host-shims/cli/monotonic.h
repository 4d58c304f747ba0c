#ifndef CLI_MONOTONIC_H
#define CLI_MONOTONIC_H

#include <stdint.h>
#include <time.h>

static inline double monotonic_seconds(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline int64_t monotonic_ms(void)
{
    return (int64_t)(monotonic_seconds() * 1000);
}

#endif
