/* The classic control law: fixed steps up and down, with a dead band between them. */
#include "monitor/step.h"

#include "hooks.h"
#include "monitor/division.h"
#include "monitor/fair_share.h"

enum {
    HEALTHY,
    RAMP_UP,
    RAMP_DOWN,
};

enum {
    BUSY_TO_HEALTHY = 50,
    REPEAT_AGE_MAX_MS = 10000,
};

static const struct tidegate_setting settings[] = {
    [HEALTHY] = TIDEGATE_SETTING(
        "healthy", TIDEGATE_NUMBER, .at_least = "0",
        .help =
            "At or under this level the limit rises. Must be below `busy`. Default: `busy` / 50."),
    [RAMP_UP] = TIDEGATE_SETTING("ramp_up", TIDEGATE_INTEGER, .preset = "500", .above = "0",
                                 .help = "Added to the limit on a healthy tick."),
    [RAMP_DOWN] = TIDEGATE_SETTING("ramp_down", TIDEGATE_INTEGER, .preset = "2000", .above = "0",
                                   .help = "Taken off the limit on a busy tick."),
    {0},
};

const struct tidegate_setting step_unused_settings[] = {
    [HEALTHY] = TIDEGATE_SETTING("healthy", TIDEGATE_NUMBER, .at_least = "0",
                                 .help = "Accepted, but only `classic` uses it."),
    [RAMP_UP] = TIDEGATE_SETTING("ramp_up", TIDEGATE_INTEGER, .above = "0",
                                 .help = "Accepted, but only `classic` uses it."),
    [RAMP_DOWN] = TIDEGATE_SETTING("ramp_down", TIDEGATE_INTEGER, .above = "0",
                                   .help = "Accepted, but only `classic` uses it."),
    {0},
};

int step_check_keys(struct tidegate_prepare *prepare, const struct tidegate_bounds *bounds)
{
    const struct tidegate_value *healthy = prepare->settings->items[HEALTHY];

    if (healthy->number >= bounds->busy)
        return prepare->refuse(prepare, healthy, "must be below busy (%g), not %g", bounds->busy,
                               healthy->number);
    return TIDEGATE_OK;
}

struct steps {
    double healthy;
    int64_t up;
    int64_t down;
};

static int prepare_steps(struct tidegate_prepare *prepare, const struct tidegate_bounds *bounds)
{
    const struct tidegate_value *const *keys = prepare->settings->items;

    if (keys[HEALTHY]->origin == TIDEGATE_UNSET)
        prepare->derive_number(prepare, keys[HEALTHY], bounds->busy / BUSY_TO_HEALTHY);
    if (step_check_keys(prepare, bounds))
        return TIDEGATE_BAD_CONFIG;

    struct steps *steps = prepare->allocate(prepare, sizeof *steps);
    if (!steps)
        return TIDEGATE_NO_MEMORY;
    steps->healthy = keys[HEALTHY]->number;
    steps->up = keys[RAMP_UP]->integer;
    steps->down = keys[RAMP_DOWN]->integer;
    prepare->config = steps;
    return TIDEGATE_OK;
}

/* Steps are taken by the tick, so a sample whose source has died would go on taking them. */
static bool repeats_old_sample(const struct tidegate_tick *tick)
{
    for (size_t index = 0; index < tick->sample_count; index++) {
        const struct tidegate_signal_sample *sample = tick->samples[index];

        if (sample->is_timed && !sample->is_new && sample->age >= REPEAT_AGE_MAX_MS)
            return true;
    }
    return false;
}

static int decide_step(const struct tidegate_tick *tick, struct tidegate_decision *decision)
{
    const struct steps *steps = tick->config;

    if (tick->smoothed <= steps->healthy && repeats_old_sample(tick)) {
        decision->reason = "waiting for a new sample";
    } else if (tick->smoothed <= steps->healthy) {
        decision->action = TIDEGATE_UP;
        decision->reason = "the signal is at or under healthy";
        if (__builtin_add_overflow(tick->limit, steps->up, &decision->limit))
            decision->limit = INT64_MAX;
    } else if (tick->smoothed >= tick->bounds->busy) {
        decision->action = TIDEGATE_DOWN;
        decision->reason = "the signal is at or above busy";
        decision->limit = tick->limit - steps->down;
    } else {
        decision->reason = "the signal is between healthy and busy";
    }
    return TIDEGATE_OK;
}

static const struct tidegate_monitor_calls calls = {
    .size = sizeof calls,
    .prepare = prepare_steps,
    .decide = decide_step,
    .check = fair_share_check,
    .client_layout = FAIR_SHARE_LAYOUT,
    .divide = divide_by_demand,
};

const struct tidegate_hook step_monitor_hook = {
    .size = sizeof step_monitor_hook,
    .id = TIDEGATE_MONITOR_HOOK,
    .calls = &calls,
    .settings = settings,
};
