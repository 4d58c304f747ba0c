#include "latencies.h"

#include "array.h"
#include "failure.h"

#include <stdlib.h>

bool latencies_add(struct latencies *latencies, double milliseconds, struct tidegate_error *error)
{
    double *values = array_with_room(latencies->values, latencies->count, sizeof *values);

    if (!values)
        return failure(error, "out of memory");
    latencies->values = values;
    latencies->values[latencies->count++] = milliseconds;
    return true;
}

static int ascending(const void *first, const void *second)
{
    double left = *(const double *)first;
    double right = *(const double *)second;

    return (left > right) - (left < right);
}

double latencies_p99(struct latencies *latencies, size_t first)
{
    size_t count = latencies->count - first;

    if (!count)
        return 0;
    qsort(latencies->values + first, count, sizeof *latencies->values, ascending);
    return latencies->values[latencies->count - 1 - count / 100];
}

double latencies_share_over_bound(const struct latencies *latencies)
{
    size_t over = 0;

    for (size_t i = 0; i < latencies->count; i++)
        over += latencies->values[i] > LATENCY_BOUND_MS;
    return over ? (double)over / (double)latencies->count : 0;
}
