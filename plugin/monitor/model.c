#include "monitor/model.h"

#include "monitor/tuning.h"

static void set_prior(struct model *model, double slack, double cost)
{
    for (int row = 0; row < UNKNOWNS; row++)
        for (int column = 0; column < UNKNOWNS; column++)
            model->covariance[row][column] = 0;
    model->estimate[SLACK] = slack;
    model->estimate[COST] = cost;
    model->estimate[DEMAND_COST] = 0;
    model->covariance[SLACK][SLACK] = FIRST_NOISE;
    model->covariance[COST][COST] = cost * cost;
}

void model_start(struct model *model, double slack, double work, double elasticity)
{
    *model =
        (struct model){.work = work, .noise = FIRST_NOISE, .wander = FIRST_WANDER, .misfit = 1};
    set_prior(model, slack, elasticity / larger(work, 1));
}

static void forecast(struct model *model, const struct observation *seen, double work)
{
    double *estimate = model->estimate;
    double(*covariance)[UNKNOWNS] = model->covariance;
    double step = work - model->work;
    double shift = -estimate[COST] * step;

    if (covariance[DEMAND_COST][DEMAND_COST] == 0 && seen->demand > 0)
        covariance[DEMAND_COST][DEMAND_COST] = 1 / (seen->demand * seen->demand);
    model->work = work;
    double push = estimate[DEMAND_COST] * seen->demand_change;
    model->jitter += (smaller(push * push, 4 * model->jitter + LEAST_NOISE) - model->jitter) * 0.05;
    estimate[SLACK] += shift - push;
    estimate[SLACK] = clamp(estimate[SLACK], LEAST_SLACK, MOST_SLACK);
    for (int other = 0; other < UNKNOWNS; other++)
        covariance[SLACK][other] -=
            step * covariance[COST][other] + seen->demand_change * covariance[DEMAND_COST][other];
    for (int other = 0; other < UNKNOWNS; other++)
        covariance[other][SLACK] -=
            step * covariance[other][COST] + seen->demand_change * covariance[other][DEMAND_COST];

    /* The true response is a curve, so a long step casts doubt on both the slack and the cost. */
    covariance[SLACK][SLACK] += model->wander + SLACK_DOUBT * shift * shift;
    covariance[COST][COST] +=
        estimate[COST] * estimate[COST] * (COST_DRIFT + COST_DOUBT * shift * shift);
    covariance[DEMAND_COST][DEMAND_COST] +=
        estimate[DEMAND_COST] * estimate[DEMAND_COST] * COST_DRIFT;
}

/* Misses that are too large mean more noise, and misses that repeat their sign mean more wander. */
static void adapt(struct model *model, double miss)
{
    double eagerness = model->age > 1000 ? 1 : 1 + 30.0 / (double)(model->age + 3);
    bool is_calm = model->unrest < CALM;

    /* A miss that changes sign is no shift in load, so noise is learned through any unrest. */
    if (is_calm || miss * model->last_miss < -ORDINARY_MISS)
        model->noise *= 1 + smaller(NOISE_RATE * eagerness, 0.5) * (miss * miss - 1);
    if (is_calm)
        model->wander *= 1 + larger(WANDER_RATE * eagerness * miss * model->last_miss, -0.5);
    model->noise = clamp(model->noise, LEAST_NOISE, 4);
    model->wander = clamp(model->wander, LEAST_WANDER * model->noise, 1);
}

static void correct(struct model *model, double error, double noise)
{
    double(*covariance)[UNKNOWNS] = model->covariance;
    const double with_slack[UNKNOWNS] = {covariance[SLACK][0], covariance[SLACK][1],
                                         covariance[SLACK][2]};
    double weight = 1 / (covariance[SLACK][SLACK] + noise);
    double cost = model->estimate[COST];

    for (int row = 0; row < UNKNOWNS; row++) {
        model->estimate[row] += with_slack[row] * weight * error;
        for (int column = 0; column < UNKNOWNS; column++)
            covariance[row][column] -= with_slack[row] * with_slack[column] * weight;
    }
    /* Work never helps the foreground, and no estimate of its cost may freeze the limit. */
    model->estimate[COST] = clamp(model->estimate[COST], larger(cost / 2, 0x1p-80),
                                  MOST_ELASTICITY / larger(model->work, 1));
    model->estimate[DEMAND_COST] = larger(model->estimate[DEMAND_COST], 0);
}

/* Rounding can break the covariance when the work spans many orders of magnitude. */
static bool is_sound(const struct model *model)
{
    return model->covariance[SLACK][SLACK] > 0 && model->covariance[COST][COST] > 0 &&
           model->covariance[DEMAND_COST][DEMAND_COST] >= 0 &&
           isfinite(model->estimate[SLACK] + model->estimate[DEMAND_COST] +
                    model->covariance[SLACK][SLACK]);
}

void model_learn(struct model *model, const struct observation *seen, double work)
{
    double cost = model->estimate[COST];

    double undisturbed =
        clamp(model->estimate[SLACK] - cost * (work - model->work), LEAST_SLACK, MOST_SLACK);

    forecast(model, seen, work);
    if (!is_sound(model))
        set_prior(model, seen->slack, cost);
    double noise = model->noise;
    double variance = model->covariance[SLACK][SLACK] + noise;
    double deviation = sqrt(variance);
    double miss = (seen->slack - model->estimate[SLACK]) / deviation;

    /* Student's t with five degrees of freedom, so that an outlier condemns no model. */
    double surprise = 1 + smaller(miss * miss, 1e6) * 0.2;
    model->misfit *= deviation * surprise * surprise * surprise;
    if (++model->age % FIT_BATCH == 0) {
        model->fit = model->fit * FIT_KEPT - log(model->misfit);
        model->misfit = 1;
    }
    /* One wild reading counts for little. A second on the same side is believed. */
    if (model->last_miss * miss <= 0 || fabs(model->last_miss) < ORDINARY_MISS)
        miss = clamp(miss, -LONE_MISS, LONE_MISS);
    model->recent_miss += MISS_RATE * (clamp(miss, -6, 6) - model->recent_miss);

    /* A run of misses is a shift in load. It moves the slack at once, and spares the rest. */
    double shift = larger(model_surge(model), model->recent_miss - EBB_LEVEL);
    model->unrest = shift > 0 ? 1 : model->unrest * UNREST_KEPT;
    if (shift > 0)
        model->covariance[SLACK][SLACK] += SHIFT_DOUBT * variance * shift * (1 + shift);
    double ordinary = clamp(miss, -ORDINARY_MISS, ORDINARY_MISS);

    if (!seen->is_clipped)
        adapt(model, ordinary);
    model->last_miss = ordinary;
    correct(model, miss * deviation, noise);
    if (!is_sound(model))
        set_prior(model, seen->slack, cost);
    if (model->unrest < CALM)
        model->trend += TREND_RATE * (model->estimate[SLACK] - undisturbed - model->trend);
}

double model_surge(const struct model *model)
{
    return -model->recent_miss - SURGE_LEVEL;
}

double model_doubt(const struct model *model)
{
    return model->covariance[SLACK][SLACK] + JITTER_DOUBT * model->jitter;
}

double model_headroom(const struct model *model)
{
    return larger(model->estimate[SLACK] + model->estimate[COST] * model->work, 0);
}
