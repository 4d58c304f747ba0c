/* The monotonic clock, in seconds. */
#ifndef MIGRATION_CLOCK_H
#define MIGRATION_CLOCK_H

#include <time.h>

static inline double clock_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#endif
