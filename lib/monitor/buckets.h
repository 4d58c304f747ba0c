/* The buckets of a histogram of microseconds: eight to each doubling. */
#ifndef LIB_MONITOR_BUCKETS_H
#define LIB_MONITOR_BUCKETS_H

#include <math.h>
#include <stdint.h>
#include <sys/param.h>

enum {
    BUCKETS = 256,
    BUCKETS_PER_DOUBLING = 8,
};

static inline int bucket_of(int64_t microseconds)
{
    uint64_t value = (uint64_t)MAX(microseconds, 0);
    int shift = 60 - __builtin_clzll(value | BUCKETS_PER_DOUBLING);

    return MIN(shift * BUCKETS_PER_DOUBLING + (int)(value >> shift), BUCKETS - 1);
}

static inline double bucket_start(int bucket)
{
    int shift = MAX(bucket / BUCKETS_PER_DOUBLING - 1, 0);

    return ldexp(bucket - shift * BUCKETS_PER_DOUBLING, shift);
}

/* The point that is `share` of the way through a bucket. */
static inline double bucket_milliseconds(int bucket, double share)
{
    double start = bucket_start(bucket);

    return (start + (bucket_start(bucket + 1) - start) * share) / 1000;
}

#endif
