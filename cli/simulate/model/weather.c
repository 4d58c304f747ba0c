#include "simulate/model/weather.h"

#include <math.h>
#include <stdlib.h>

/* POSIX fixes erand48's sequence. */
static double uniform(struct weather *weather, double least, double most)
{
    return least + (most - least) * erand48(weather->generator);
}

static double normal(struct weather *weather)
{
    double radius = sqrt(-2 * log(1 - uniform(weather, 0, 1)));

    return radius * cos(uniform(weather, 0, 2 * M_PI));
}

struct weather weather_start(const struct scenario *scenario, uint32_t seed)
{
    /* Spread out, or neighbouring seeds would start alike. */
    uint64_t bits = (seed + UINT64_C(1)) * UINT64_C(0x9E3779B97F4A7C15);

    return (struct weather){
        scenario,
        {(unsigned short)(bits >> 16), (unsigned short)(bits >> 32), (unsigned short)(bits >> 48)}};
}

static void change_level(struct weather *weather)
{
    if (weather->scenario->load == LOAD_SHIFTS) {
        weather->level = uniform(weather, 0.15, 0.75);
        weather->next_change += (int64_t)uniform(weather, 120, 480);
    } else if (weather->scenario->load == LOAD_PHASES) {
        bool was_quiet = weather->tick && weather->level < 0.4;

        weather->level = was_quiet ? uniform(weather, 0.5, 0.75) : uniform(weather, 0.1, 0.3);
        weather->next_change += weather->scenario->phase;
    } else if (weather->level == 0 && weather->tick) {
        weather->level = uniform(weather, 0.2, 0.45);
        weather->next_change += (int64_t)uniform(weather, 15, 60);
    } else {
        weather->level = 0;
        weather->next_change += (int64_t)uniform(weather, 120, 400);
    }
}

static double shaped_load(struct weather *weather, double progress)
{
    if (weather->tick == weather->next_change)
        change_level(weather);
    switch (weather->scenario->load) {
    case LOAD_STEADY:
        return 0.4;
    case LOAD_SHIFTS:
    case LOAD_PHASES:
        return weather->level;
    case LOAD_BURSTS:
        return 0.3 + weather->level;
    case LOAD_OVERLOAD:
        return progress > 0.3 && progress < 0.55 ? 0.95 : 0.35;
    default:
        return 0.45 - 0.28 * cos(4 * M_PI * progress);
    }
}

/* The shapes are drawn for a knee at 0.85. */
static double foreground_load(struct weather *weather, double progress)
{
    const struct scenario *scenario = weather->scenario;
    double gap = shaped_load(weather, progress) * scenario_knee(scenario) / 0.85 - weather->load;
    double ramp = scenario->ramp > 0 && weather->tick ? scenario->ramp : 1;

    weather->load += fmax(-ramp, fmin(ramp, gap));
    weather->jitter = 0.9 * weather->jitter + normal(weather);
    double load = weather->load + weather->jitter * (scenario->jitter > 0 ? scenario->jitter
                                                                          : 0.01 * weather->load);
    if (scenario->clumping > 0)
        load *= 1 + scenario->clumping * normal(weather);
    return scenario->has_nights && progress >= 0.75 ? 0 : fmax(load, 0.01);
}

struct conditions weather_next(struct weather *weather)
{
    const struct scenario *scenario = weather->scenario;
    double progress = (double)(weather->tick % SCENARIO_TICKS) / SCENARIO_TICKS;
    struct conditions now = {
        .load = foreground_load(weather, progress),
        .health = 1 - scenario->drift * sin(M_PI * progress),
        .is_stalled = scenario->stalls && weather->tick % 600 >= 480,
    };

    if (scenario->clumping > 0)
        now.health *= exp(scenario->clumping * normal(weather));
    if (scenario->hiccups > 0 && uniform(weather, 0, 1) < scenario->hiccups)
        now.health *= uniform(weather, 0.5, 0.85);
    now.error = exp(scenario->noise * normal(weather));
    now.luck = scenario->lumps > 0 ? uniform(weather, 0, 1) : 1;
    for (int period = 0; period < scenario->periods; period++)
        now.crest = fmax(now.crest, -1.5 * scenario->clumping * log(1 - uniform(weather, 0, 1)));
    now.miscount = uniform(weather, 0.94, 1.06);
    if (uniform(weather, 0, 1) < scenario->outliers)
        now.error *= uniform(weather, 5, 50);
    weather->tick++;
    return now;
}
