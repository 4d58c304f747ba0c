#include "backfill.h"

#include <math.h>
#include <sys/param.h>

double backfill_due(const struct backfill *backfill, int64_t limit)
{
    if (!limit || backfill->copied == backfill->total)
        return INFINITY;
    return backfill->last_due + (double)backfill->batch / (double)limit;
}

bool backfill_step(struct backfill *backfill, double due, struct tidegate_error *error)
{
    int64_t last = MIN(backfill->copied + backfill->batch, backfill->total);

    backfill->last_due = due;
    for (; backfill->copied < last; backfill->copied++)
        if (!store_copy(backfill->from, backfill->to, backfill->copied + 1, error))
            return false;
    return true;
}
