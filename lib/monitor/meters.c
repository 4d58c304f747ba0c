#include "monitor/buckets.h"

#include <tidegate/host/meters.h>

enum {
    /* What a worker that overslept may make up. More would come as a burst. */
    CREDIT_MICROSECONDS = 20000,
};

void tidegate_latencies_add(struct tidegate_latencies *latencies, int64_t microseconds)
{
    __atomic_fetch_add(&latencies->counts[bucket_of(microseconds)], 1, __ATOMIC_RELAXED);
}

struct tidegate_reading tidegate_latencies_take(struct tidegate_latencies *latencies,
                                                double quantile, uint64_t *count)
{
    uint32_t counts[BUCKETS];
    uint64_t total = 0;

    for (int bucket = 0; bucket < BUCKETS; bucket++)
        total += counts[bucket] =
            __atomic_exchange_n(&latencies->counts[bucket], 0, __ATOMIC_RELAXED);
    if (count)
        *count = total;

    double rank = fmin(fmax(quantile, 0), 1) * (double)total;
    for (int bucket = 0; bucket < BUCKETS; bucket++) {
        if (!counts[bucket] || rank > counts[bucket]) {
            rank -= counts[bucket];
            continue;
        }
        return (struct tidegate_reading){true, bucket_milliseconds(bucket, rank / counts[bucket])};
    }
    return (struct tidegate_reading){0};
}

static void settle(struct tidegate_budget *budget, int64_t now)
{
    double per_microsecond = (double)budget->limit / 1e6;

    if (now <= budget->settled_at)
        return;
    budget->balance = fmin(budget->balance + per_microsecond * (double)(now - budget->settled_at),
                           per_microsecond * CREDIT_MICROSECONDS);
    budget->settled_at = now;
}

void tidegate_budget_set(struct tidegate_budget *budget, int64_t now, int64_t limit)
{
    settle(budget, now);
    budget->limit = MAX(limit, 0);
    budget->balance = fmin(budget->balance, (double)budget->limit / 1e6 * CREDIT_MICROSECONDS);
}

void tidegate_budget_spend(struct tidegate_budget *budget, int64_t now, double units)
{
    if (!(units > 0 && isfinite(units)))
        return;
    settle(budget, now);
    budget->balance -= units;
    budget->spent += units;
}

int64_t tidegate_budget_wait(struct tidegate_budget *budget, int64_t now)
{
    if (!budget->limit)
        return INT64_MAX;
    settle(budget, now);
    return (int64_t)fmin(ceil(fmax(-budget->balance, 0) * 1e6 / (double)budget->limit), 0x1p62);
}

struct tidegate_reading tidegate_budget_take_used(struct tidegate_budget *budget, int64_t now)
{
    struct tidegate_reading used = {0};

    settle(budget, now);
    /* A batch that is still being waited for counts as it is paid off, or large batches would
     * make the rate jump between 0 and several times the limit. */
    double owed = fmin(fmax(-budget->balance, 0), budget->spent);
    if (budget->counted_from && now > budget->counted_from)
        used = (struct tidegate_reading){true, (budget->spent - owed) * 1e6 /
                                                   (double)(now - budget->counted_from)};
    budget->spent = owed;
    budget->counted_from = now;
    return used;
}
