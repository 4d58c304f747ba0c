#include "monitor/rounding.h"

#include "monitor/arithmetic.h"

enum {
    /* Under this limit, one unit can be the difference between room and overload. */
    COARSE_LIMIT = 24,
    TRIAL_TICKS = 5,
    DEBT_UNITS = 6,
};

int64_t rounding_step(struct rounding *rounding, int64_t limit, double wanted, double worst)
{
    double change = wanted - (double)limit;

    /* With no pause it would try the unit again at once, and do harm at every other tick. */
    if (worst >= 1 && rounding->trial_ticks)
        *rounding = (struct rounding){.debt = DEBT_UNITS, .usual = 1};
    if (worst >= 2)
        rounding->remainder = 0;
    blend(&rounding->usual, smaller(worst, 2), 0.35);
    if (change > 0 && change < 1) {
        double paid = smaller(change, rounding->debt);

        rounding->debt -= paid;
        change -= paid;
    }
    double step = floor(change + rounding->remainder);

    rounding->remainder = clamp(change + rounding->remainder - step, 0, 0.999);
    rounding->trial_ticks -= rounding->trial_ticks > 0;
    /* Near busy, overload comes and goes whatever this one unit does. */
    if (step == 1 && limit < COARSE_LIMIT && rounding->usual < 0.65)
        rounding->trial_ticks = TRIAL_TICKS;
    if (step <= -(double)limit)
        return 0;
    return step >= (double)(INT64_MAX - limit) ? INT64_MAX : limit + (int64_t)step;
}
