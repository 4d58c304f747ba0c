/* Making readings, and keeping to a limit. Neither needs a library to be open. Both start as
 * zeros and hold no pointer, so they may live in memory that processes share. */
#ifndef TIDEGATE_HOST_METERS_H
#define TIDEGATE_HOST_METERS_H

#include <tidegate/monitor.h>

/* Latencies, to within about 6%. Any number of threads may add while one takes. */
struct tidegate_latencies {
    uint32_t counts[256];
};

/* [thread-safe] */
TIDEGATE_API void tidegate_latencies_add(struct tidegate_latencies *latencies,
                                         int64_t microseconds);

/* Gives a quantile, such as 0.99, in milliseconds, and empties the histogram. It is missing if
 * nothing was added: only the host can tell idle from stuck. `count` may be NULL. [one-thread] */
TIDEGATE_API struct tidegate_reading tidegate_latencies_take(struct tidegate_latencies *latencies,
                                                             double quantile, uint64_t *count);

/* A limit in units a second, shared by any number of workers under a lock of the host's. Work is
 * spent and then waited for. Times are microseconds on a monotonic clock. It starts paused. */
struct tidegate_budget {
    int64_t limit;
    int64_t settled_at;
    double balance;
    double spent;
    int64_t counted_from;
};

/* [one-thread] */
TIDEGATE_API void tidegate_budget_set(struct tidegate_budget *budget, int64_t now, int64_t limit);
/* [one-thread] */
TIDEGATE_API void tidegate_budget_spend(struct tidegate_budget *budget, int64_t now, double units);

/* How long until more may be spent: 0 for now, and INT64_MAX while the limit is 0. The limit may
 * change meanwhile, so sleep in short steps and ask again. [one-thread] */
TIDEGATE_API int64_t tidegate_budget_wait(struct tidegate_budget *budget, int64_t now);

/* Units a second since the last take, for a tick's `used`. [one-thread] */
TIDEGATE_API struct tidegate_reading tidegate_budget_take_used(struct tidegate_budget *budget,
                                                               int64_t now);

#endif
