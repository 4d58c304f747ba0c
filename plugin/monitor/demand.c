#include "monitor/demand.h"

#include "monitor/arithmetic.h"
#include "monitor/tuning.h"

/* The work that one more unit of demand displaces. It stays near 0 until demand has varied. */
static double displacement(const struct demand *demand)
{
    double least_variance = DEMAND_RIDGE * demand->mean_level * demand->mean_level + 1e-18;

    return larger(-demand->covariance, 0) / (demand->variance + least_variance);
}

double demand_follow(struct demand *demand, double reading, bool is_strained)
{
    reading = smaller(reading, 1e18);
    if (!demand->has_come)
        *demand = (struct demand){true, reading, reading, 0.1 * reading};
    blend(&demand->noise,
          smaller(fabs(reading - demand->last), 3 * demand->noise + 0.01 * demand->level), 0.03);
    demand->last = reading;

    /* A jump is followed at once, and what is within the noise slowly. */
    double miss = reading - demand->level;
    double ordinary = clamp(miss, -DEMAND_BAND * demand->noise, DEMAND_BAND * demand->noise);
    double jump = miss - ordinary;
    double change = jump + DEMAND_RATE * ordinary;

    /* A rise that follows a stall is the clients catching up. */
    if (jump > STEEP_RISE * demand->level && !demand->was_strained)
        demand->unsettled_for = UNSETTLED_TICKS;
    else if (demand->unsettled_for)
        demand->unsettled_for--;

    demand->was_strained = is_strained;
    if (is_strained)
        blend(&demand->straining, reading, larger(STRAIN_RATE, 1 / ++demand->strains));

    /* A server under strain finishes fewer requests, though no fewer are wanted. */
    if (change < 0 && is_strained)
        return 0;
    demand->level += change;
    /* After a jump up, the backlog of the tick that has just passed must drain too. */
    return -displacement(demand) * (DEMAND_GAIN * change + DEMAND_JUMP_GAIN * larger(jump, 0));
}

double demand_expect(const struct demand *demand)
{
    return demand->mean_work -
           EXPECTED_SLOPE * displacement(demand) * (demand->level - demand->mean_level);
}

double demand_relief(const struct demand *demand)
{
    return demand->level < demand->straining ? 1 - larger(demand->level, 0) / demand->straining : 0;
}

void demand_learn(struct demand *demand, double work)
{
    double weight = larger(1 / ++demand->lessons, DEMAND_SLOPE_RATE);
    double level_miss = demand->level - demand->mean_level;

    blend(&demand->mean_level, demand->level, larger(weight, DEMAND_MEAN_RATE));
    blend(&demand->mean_work, work, larger(weight, DEMAND_MEAN_RATE));
    blend(&demand->variance, level_miss * (demand->level - demand->mean_level), weight);
    blend(&demand->covariance, level_miss * (work - demand->mean_work), weight);
}
