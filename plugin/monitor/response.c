#include "monitor/response.h"

#include "monitor/tuning.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* After `delay` ticks, work closes `pace` of its gap to the limit in each. */
static const struct {
    int delay;
    double pace;
} guesses[GUESSES] = {{0, 1},    {0, 0.8}, {1, 0.6},  {3, 0.5},
                      {3, 0.12}, {8, 0.5}, {8, 0.12}, {14, 0.3}};

enum {
    MIDDLE_GUESS = 2,
    FIRST_SLOW_GUESS = 4,
};

void response_start(struct response *response, double slack, double applied, double elasticity)
{
    *response = (struct response){.best = MIDDLE_GUESS, .use_ratio = 1};
    for (int age = 0; age < LIMITS_KEPT; age++)
        response->limits[age] = applied;
    for (int guess = 0; guess < GUESSES; guess++)
        model_start(&response->models[guess], slack, applied, elasticity);
}

/* A running median, so that the lag of a moving limit does not bias it. */
static void learn_use_ratio(struct response *response, double used)
{
    int side = used > response->use_ratio * response->models[MIDDLE_GUESS].work ? 1 : -1;

    response->use_streak = side * response->use_streak > 0 ? response->use_streak : 0;
    response->use_streak += abs(response->use_streak) < 60 ? side : 0;
    double patience = abs(response->use_streak) / 15.0;
    response->use_ratio *= 1 + side * USE_RATIO_RATE * (1 + patience * patience * patience);
    response->use_ratio = clamp(response->use_ratio, 0.5, MOST_USE_RATIO);
}

static void learn_by_use(struct response *response, const struct observation *seen,
                         struct tidegate_reading used)
{
    if (used.known && !response->knows_use) {
        response->models[BY_USE] = *response_model(response);
        response->best = BY_USE;
        response->knows_use = true;
    }
    if (response->knows_use)
        model_learn(&response->models[BY_USE], seen,
                    used.known ? used.value
                               : response->use_ratio * response->models[MIDDLE_GUESS].work);
}

/* A slow response is rare, and a drifting load can pass for one. */
static double merit(const struct response *response, int guess)
{
    return response->models[guess].fit - (guess >= FIRST_SLOW_GUESS ? SLOW_HANDICAP : 0);
}

void response_learn(struct response *response, struct observation seen,
                    const struct tidegate_readings *readings, double applied)
{
    struct tidegate_reading used = readings->used;
    double *limits = response->limits;
    double highest = applied;

    memmove(limits + 1, limits, (LIMITS_KEPT - 1) * sizeof *limits);
    limits[0] = applied;
    for (int age = 1; age < LIMITS_KEPT; age++)
        highest = larger(highest, limits[age]);
    used.value = smaller(used.value, MOST_USE_RATIO * highest);
    bool is_short = used.known && used.value < applied / 2;

    if (used.known && !is_short)
        learn_use_ratio(response, used.value);

    if (readings->demand.known) {
        seen.demand = clamp(readings->demand.value, 1e-9, 1e18);
        seen.demand_change = response->demand > 0 ? seen.demand - response->demand : 0;
        response->demand = seen.demand;
    }
    learn_by_use(response, &seen, used);
    for (int guess = BY_USE + 1; guess < GUESSES; guess++) {
        struct model *model = &response->models[guess];
        bool is_starved = is_short && used.value < limits[MAX(guesses[guess].delay + 1, 4)] / 2;
        double goal = is_starved ? used.value / response->use_ratio : limits[guesses[guess].delay];

        model_learn(model, &seen, model->work + guesses[guess].pace * (goal - model->work));
    }
    for (int guess = response->knows_use ? BY_USE : BY_USE + 1; guess < GUESSES; guess++)
        if (merit(response, guess) > merit(response, response->best) + BETTER_FIT)
            response->best = guess;
}

double response_delay(const struct response *response)
{
    return guesses[response->best].delay + 1 / guesses[response->best].pace - 1;
}
