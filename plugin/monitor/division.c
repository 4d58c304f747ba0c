/* Max-min fairness: a member that needs little gets what it needs, and the others get even parts of
 * the rest. Whatever nobody needs is spread evenly, so that new work can start at once. */
#include "division.h"

#include <math.h>
#include <sys/param.h>

/* Idle members keep this much of the limit between them. */
static const double idle_part = 0.05;
/* Clients say when they want more, so they need little room to grow in. */
static const double client_room = 1.15;
/* Other work shows it only by growing, and often runs well under the limit that it is given. */
static const double unseen_room = 2;

enum {
    /* With fewer units than members, they take turns of this length. */
    TURN_MS = 10000
};

static int64_t need_of(const struct tidegate_division *division, size_t index)
{
    const struct tidegate_claim *claim = &division->claims[index];
    double limit = (double)division->limit;
    double need = ceil(fmax(client_room * claim->granted, unseen_room * claim->used.value));

    need = fmax(need, fmax(floor(idle_part * limit / (double)division->count), claim->needs_some));
    return claim->is_waiting || !claim->used.known || need >= limit ? division->limit
                                                                    : (int64_t)need;
}

/* What is left if no member gets more than `level`; negative if that is too much. */
static int64_t left_at(const struct tidegate_division *division, const int64_t *needs,
                       int64_t level)
{
    int64_t left = division->limit;

    for (size_t index = 0; index < division->count && left >= 0; index++)
        left -= MIN(needs[index], level);
    return left;
}

static int64_t highest_level(const struct tidegate_division *division, const int64_t *needs)
{
    int64_t low = 0;
    int64_t high = division->limit;

    while (low < high) {
        int64_t middle = high - (high - low) / 2;

        if (left_at(division, needs, middle) >= 0)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

int divide_by_demand(const struct tidegate_division *division, int64_t *shares)
{
    size_t count = division->count;

    if (!count)
        return TIDEGATE_BAD_REQUEST;
    for (size_t index = 0; index < count; index++)
        shares[index] = need_of(division, index);
    int64_t level = highest_level(division, shares);
    int64_t left = left_at(division, shares, level);
    size_t first = level ? 0 : (size_t)(division->now / TURN_MS) * (size_t)left % count;

    for (size_t step = 0; step < count; step++) {
        int64_t *share = &shares[(first + step) % count];

        if (*share <= level)
            continue;
        *share = level + (left > 0);
        left -= left > 0;
    }
    for (size_t index = 0; index < count; index++)
        shares[index] += left / (int64_t)count + ((int64_t)index < left % (int64_t)count);
    return TIDEGATE_OK;
}
