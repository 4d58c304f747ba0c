#include "cases.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static unsigned short generator[3];

static double between(double least, double most)
{
    return least + (most - least) * erand48(generator);
}

static double log_between(double least, double most)
{
    return exp(between(log(least), log(most)));
}

static bool chance(double share)
{
    return erand48(generator) < share;
}

static void draw_prompt(struct fit_case *drawn)
{
    static const enum load_shape shapes[] = {LOAD_DAILY, LOAD_DAILY, LOAD_SHIFTS, LOAD_BURSTS,
                                             LOAD_PHASES};
    struct scenario *scenario = &drawn->scenario;

    scenario->load = shapes[(int)between(0, 5)];
    scenario->knee = between(0.86, 0.92);
    scenario->phase = (int)between(350, 600);
    scenario->ramp = log_between(0.04, 0.15);
    scenario->jitter = between(0.003, 0.006);
    scenario->noise = between(0.1, 0.32);
    scenario->base = chance(0.2) ? between(0, 0.3) : 0;
    scenario->inertia = between(1, 2);
    scenario->delay = (int)between(0, scenario->load == LOAD_DAILY ? 3 : 2);
    scenario->drift = chance(0.15) ? 0.15 : 0;
    scenario->stalls = !scenario->is_terse && chance(0.15);
    scenario->max_share = chance(0.1) ? between(0.4, 1) : 0;
    drawn->ticks = chance(0.15) ? CASE_TICKS_MAX : SCENARIO_TICKS;
    if (chance(0.05)) {
        drawn->scale.capacity = (double)drawn->scale.min_limit * log_between(1e6, 1e15);
        drawn->scale.max_limit = INT64_MAX / CASE_JOBS_MAX;
    }
}

/* A load that is seldom still. */
static void draw_restless(struct fit_case *drawn)
{
    draw_prompt(drawn);
    drawn->scenario.load = LOAD_PHASES;
    drawn->scenario.phase = (int)log_between(70, 250);
    drawn->scenario.ramp = log_between(0.015, 0.09);
    drawn->scenario.delay = chance(0.3);
}

/* One hard thing at a time, on a gentle load. */
static void draw_awkward(struct fit_case *drawn)
{
    struct scenario *scenario = &drawn->scenario;

    scenario->noise = between(0.05, 0.2);
    scenario->load = chance(0.7) ? LOAD_DAILY : LOAD_OVERLOAD;
    switch ((int)between(0, 7)) {
    case 0:
        scenario->response = RESPONSE_LINEAR;
        scenario->noise /= 2;
        break;
    case 1:
        scenario->response = RESPONSE_CLIFF;
        scenario->base = between(0, 0.4);
        break;
    case 2:
        scenario->noise = between(0.3, 0.6);
        break;
    case 3:
        drawn->scale.min_limit = 1;
        drawn->scale.capacity = log_between(8, 60);
        drawn->scale.max_limit = 100;
        break;
    case 4:
        scenario->base = between(0.4, 0.65);
        break;
    case 5:
        scenario->inertia = between(3, 12);
        break;
    default:
        scenario->noise = between(0, 0.03);
    }
}

static void draw_late(struct fit_case *drawn)
{
    drawn->scenario.noise = between(0.08, 0.2);
    drawn->scenario.knee = between(0.85, 0.92);
    drawn->scenario.load = chance(0.5) ? LOAD_DAILY : LOAD_STEADY;
    drawn->scenario.delay = (int)between(3, 12);
}

/* Spikes that the work does not cause. */
static void draw_spiky(struct fit_case *drawn)
{
    struct scenario *scenario = &drawn->scenario;

    scenario->outliers = between(0.005, 0.05);
    scenario->noise = between(0.1, 0.3);
    scenario->window = chance(0.3) ? 2 : 0;
    scenario->response = chance(0.5) ? RESPONSE_LINEAR : RESPONSE_QUEUE;
    scenario->load = scenario->response == RESPONSE_LINEAR ? LOAD_STEADY : LOAD_DAILY;
}

/* As a day looks at a tick a second. */
static void draw_long_phases(struct fit_case *drawn)
{
    drawn->ticks = CASE_TICKS_MAX;
    drawn->scenario.load = LOAD_PHASES;
    drawn->scenario.phase = (int)between(900, 2000);
    drawn->scenario.ramp = log_between(0.001, 0.003);
    drawn->scenario.jitter = between(0.003, 0.005);
    drawn->scenario.knee = between(0.87, 0.92);
    drawn->scenario.max_share = chance(drawn->scenario.is_terse ? 0.3 : 0.1) ? between(0.4, 1) : 0;
    drawn->has_demand = false;
}

static void draw_slow(struct fit_case *drawn)
{
    draw_long_phases(drawn);
    drawn->scenario.noise = between(0.1, 0.35);
    drawn->scenario.resolution = chance(0.3) ? log_between(0.02, 0.1) : 0;
    drawn->scenario.has_nights = chance(0.3);
    drawn->scenario.scrape = chance(0.25) ? (int)log_between(2, 20) : 1;
}

static void draw_lag(struct fit_case *drawn)
{
    struct scenario *scenario = &drawn->scenario;

    draw_long_phases(drawn);
    scenario->response = chance(0.75) ? RESPONSE_LAG : RESPONSE_BACKLOG;
    scenario->knee = 0.95;
    scenario->scrape = chance(0.3) ? 1 : (int)(chance(0.7) ? log_between(2, 40) : between(40, 65));
    scenario->buffer = scenario->scrape * log_between(0.45, 2);
    if (scenario->buffer < 4 || chance(0.2))
        scenario->buffer = fmax(scenario->buffer, round(log_between(4, 40)));
    scenario->resolution = chance(0.4) ? 1 / scenario->buffer : 0;
    scenario->noise = chance(0.3) ? between(0, 0.15) : 0;
    scenario->base = chance(0.15) ? between(0, 0.1) : 0;
    drawn->has_hints = chance(0.3);
}

static void draw_window(struct fit_case *drawn)
{
    struct scenario *scenario = &drawn->scenario;

    draw_long_phases(drawn);
    scenario->noise = between(0.1, 0.35);
    scenario->scrape = chance(0.25) ? 1 : (int)log_between(5, 35);
    scenario->window =
        (int)(scenario->scrape > 1 ? scenario->scrape * log_between(2, 10.5) : log_between(5, 60));
    if (scenario->window > 120)
        scenario->phase += 1000;
    drawn->has_hints = chance(0.15);
}

/* As a database looks from inside, at ten ticks a second. */
static void draw_embedded(struct fit_case *drawn)
{
    struct scenario *scenario = &drawn->scenario;

    scenario->load = LOAD_PHASES;
    scenario->phase = (int)between(80, 250);
    scenario->burstiness = between(0.04, 0.12);
    scenario->jitter = between(0.002, 0.008);
    scenario->is_terse = false;
    scenario->knee = 0.95;
    scenario->base = between(0.01, 0.1);
    scenario->noise = between(0.05, 0.25);
    drawn->has_hints = drawn->has_demand = true;
    drawn->settling = 2 * scenario->phase;
    drawn->ticks = 12 * scenario->phase;
}

static void draw_quota(struct fit_case *drawn)
{
    draw_embedded(drawn);
    drawn->scenario.response = RESPONSE_QUOTA;
    drawn->scenario.buffer = between(0.12, 0.25);
    drawn->scenario.hiccups = between(0, 0.04);
    drawn->scenario.costly_steps = chance(0.6) ? between(0.03, 0.2) : 0;
    drawn->scenario.burstiness *= 0.7;
    drawn->scenario.base = log_between(0.01, 0.1);
    drawn->scenario.window = chance(0.25) ? 2 : 0;
    drawn->has_demand = chance(0.85);
}

/* A host that ticks seldom, so that a change of load takes a tick and lasts for few. */
static void draw_brief(struct fit_case *drawn)
{
    struct scenario *scenario = &drawn->scenario;

    draw_quota(drawn);
    scenario->phase = (int)log_between(30, 100);
    scenario->costly_steps /= 4;
    scenario->periods = (int)between(1, 11);
    scenario->noise = between(0.1, 0.4);
    scenario->inertia = between(1, 1.5);
    drawn->has_demand = true;
    drawn->settling = 2 * scenario->phase;
    drawn->ticks = (int)between(4, 16) * scenario->phase;
}

static void draw_standby(struct fit_case *drawn)
{
    draw_embedded(drawn);
    drawn->scenario.response = RESPONSE_BACKLOG;
    drawn->scenario.buffer = log_between(5, 30);
    drawn->scenario.reports = (int)fmin(between(0, 12), drawn->scenario.buffer * 0.7);
    drawn->scenario.hiccups = between(0, 0.1);
    drawn->scenario.jitter *= 2;
    drawn->scenario.noise /= 4;
    drawn->scenario.delay = (int)between(0, 3);
}

static void draw_shared(struct fit_case *drawn)
{
    if (chance(0.5)) {
        draw_lag(drawn);
    } else {
        draw_long_phases(drawn);
        drawn->scenario.noise = between(0.1, 0.25);
    }
    drawn->jobs = (int)between(2, CASE_JOBS_MAX + 1);
}

/* The weights on work are larger where little is left to win, and the tolerances on harm are
 * under the budget of 3% so that an unlucky run keeps it too. */
const struct family families[FAMILY_COUNT] = {
    {"prompt", draw_prompt, 5, 2, 0.016},   {"restless", draw_restless, 3, 1, 0.012},
    {"awkward", draw_awkward, 2, 1, 0.015}, {"late", draw_late, 1, 1, 0.015},
    {"spiky", draw_spiky, 1, 0.7, 0.015},   {"slow", draw_slow, 1, 1, 0.015},
    {"lag", draw_lag, 3, 1, 0.011},         {"window", draw_window, 2, 1, 0.015},
    {"quota", draw_quota, 2, 1.3, 0.02},    {"standby", draw_standby, 1, 2, 0.015},
    {"shared", draw_shared, 2, 1, 0.015},   {"brief", draw_brief, 6, 0.6, 0.025},
};

void case_draw(struct fit_case *drawn, const struct family *family, uint32_t number)
{
    struct environment environment = environment_start(&drawn->scenario, ~number);

    memcpy(generator, environment.generator, sizeof generator);
    drawn->scenario = (struct scenario){family->name, .is_terse = chance(0.45)};
    drawn->scale.min_limit = (int64_t)log_between(1, 1000);
    drawn->scale.capacity = (double)drawn->scale.min_limit *
                            (chance(0.9) ? log_between(60, 1000) : log_between(1000, 1e5));
    drawn->scale.max_limit =
        (int64_t)(drawn->scale.capacity * log_between(1, chance(0.8) ? 100 : 1e6));
    drawn->ticks = SCENARIO_TICKS;
    drawn->jobs = 1;
    drawn->settling = 0;
    drawn->efficiency = chance(0.2) ? between(0.7, 1) : 1;
    drawn->has_demand = !drawn->scenario.is_terse && chance(0.4);
    drawn->has_hints = false;
    family->draw(drawn);

    environment = environment_start(&drawn->scenario, number);
    for (int tick = 0; tick < drawn->ticks; tick++)
        drawn->conditions[tick] = environment_next(&environment);
}
