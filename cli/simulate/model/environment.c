#include "simulate/model/environment.h"

#include <math.h>
#include <stdlib.h>

/* POSIX fixes erand48's sequence. */
static double uniform(struct environment *environment, double least, double most)
{
    return least + (most - least) * erand48(environment->generator);
}

static double normal(struct environment *environment)
{
    double radius = sqrt(-2 * log(1 - uniform(environment, 0, 1)));

    return radius * cos(uniform(environment, 0, 2 * M_PI));
}

struct environment environment_start(const struct scenario *scenario, uint32_t seed)
{
    /* Spread out, or neighbouring seeds would start alike. */
    uint64_t bits = (seed + UINT64_C(1)) * UINT64_C(0x9E3779B97F4A7C15);

    return (struct environment){
        scenario,
        {(unsigned short)(bits >> 16), (unsigned short)(bits >> 32), (unsigned short)(bits >> 48)}};
}

static void change_level(struct environment *environment)
{
    if (environment->scenario->load == LOAD_SHIFTS) {
        environment->level = uniform(environment, 0.15, 0.75);
        environment->next_change += (int64_t)uniform(environment, 120, 480);
    } else if (environment->scenario->load == LOAD_PHASES) {
        bool was_quiet = environment->tick && environment->level < 0.4;

        environment->level =
            was_quiet ? uniform(environment, 0.5, 0.75) : uniform(environment, 0.1, 0.3);
        environment->next_change += environment->scenario->phase;
    } else if (environment->level == 0 && environment->tick) {
        environment->level = uniform(environment, 0.2, 0.45);
        environment->next_change += (int64_t)uniform(environment, 15, 60);
    } else {
        environment->level = 0;
        environment->next_change += (int64_t)uniform(environment, 120, 400);
    }
}

static double shaped_load(struct environment *environment, double progress)
{
    if (environment->tick == environment->next_change)
        change_level(environment);
    switch (environment->scenario->load) {
    case LOAD_STEADY:
        return 0.4;
    case LOAD_SHIFTS:
    case LOAD_PHASES:
        return environment->level;
    case LOAD_BURSTS:
        return 0.3 + environment->level;
    case LOAD_OVERLOAD:
        return progress > 0.3 && progress < 0.55 ? 0.95 : 0.35;
    default:
        return 0.45 - 0.28 * cos(4 * M_PI * progress);
    }
}

/* The shapes are drawn for a knee at 0.85. */
static double foreground_load(struct environment *environment, double progress)
{
    const struct scenario *scenario = environment->scenario;
    double gap =
        shaped_load(environment, progress) * scenario_knee(scenario) / 0.85 - environment->load;
    double ramp = scenario->ramp > 0 && environment->tick ? scenario->ramp : 1;

    environment->load += fmax(-ramp, fmin(ramp, gap));
    environment->jitter = 0.9 * environment->jitter + normal(environment);
    double load =
        environment->load +
        environment->jitter * (scenario->jitter > 0 ? scenario->jitter : 0.01 * environment->load);
    if (scenario->burstiness > 0)
        load *= 1 + scenario->burstiness * normal(environment);
    return scenario->has_nights && progress >= 0.75 ? 0 : fmax(load, 0.01);
}

struct conditions environment_next(struct environment *environment)
{
    const struct scenario *scenario = environment->scenario;
    double progress = (double)(environment->tick % SCENARIO_TICKS) / SCENARIO_TICKS;
    struct conditions now = {
        .load = foreground_load(environment, progress),
        .health = 1 - scenario->drift * sin(M_PI * progress),
        .is_stalled = scenario->stalls && environment->tick % 600 >= 480,
    };

    if (scenario->burstiness > 0)
        now.health *= exp(scenario->burstiness * normal(environment));
    if (scenario->hiccups > 0 && uniform(environment, 0, 1) < scenario->hiccups)
        now.health *= uniform(environment, 0.5, 0.85);
    now.error = exp(scenario->noise * normal(environment));
    now.step_draw = scenario->costly_steps > 0 ? uniform(environment, 0, 1) : 1;
    for (int period = 0; period < scenario->periods; period++)
        now.peak_excess = fmax(now.peak_excess,
                               -1.5 * scenario->burstiness * log(1 - uniform(environment, 0, 1)));
    now.miscount = uniform(environment, 0.94, 1.06);
    if (uniform(environment, 0, 1) < scenario->outliers)
        now.error *= uniform(environment, 5, 50);
    environment->tick++;
    return now;
}
