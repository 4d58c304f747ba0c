/* Classic against a naive model of the manual, over random settings, readings and reloads. */
#include "support/story.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

enum {
    SEEDS = 60,
    TICKS_PER_SEED = 400,
    TICKS_PER_RELOAD = 25,
};

struct settings {
    bool enabled, observe, stale_to_min;
    int64_t limit, min, max, busy, healthy, up, down, smoothing, force_min_at, stale_after;
};

struct model {
    struct settings set;
    int64_t paced, answered, now, since_signal;
    bool ticked, has_average;
    double average;
    double counts[TIDEGATE_MANUAL];
};

static int64_t clamp(const struct settings *set, int64_t limit)
{
    return MAX(set->min, MIN(limit, set->max));
}

static struct settings random_settings(void)
{
    struct settings set = {0};

    set.enabled = !one_in(6);
    set.observe = one_in(5);
    set.stale_to_min = one_in(2);
    set.limit = random_between(1, 1200);
    set.min = random_between(1, 300);
    set.max = random_between(200, 1000);
    set.busy = random_between(5, 15);
    set.healthy = random_between(0, set.busy - 1);
    set.up = random_between(1, 200);
    set.down = random_between(1, 200);
    set.smoothing = one_in(2) ? 0 : random_between(1, 20);
    set.force_min_at = random_between(15, 25);
    set.stale_after = random_between(0, 15);
    return set;
}

static void reload_both(struct model *model)
{
    struct settings set = random_settings();

    reload(text("monitors = { m = { enabled = %s; observe = %s; on_stale = \"%s\"; limit = %" PRId64
                "; min_limit = %" PRId64 "; max_limit = %" PRId64 "; busy = %" PRId64
                "; healthy = %" PRId64 "; ramp_up = %" PRId64 "; ramp_down = %" PRId64
                "; smoothing = \"%" PRId64 "ms\"; force_min_at = %" PRId64
                "; stale_after = \"%" PRId64 "ms\"; }; };",
                set.enabled ? "true" : "false", set.observe ? "true" : "false",
                set.stale_to_min ? "min" : "limit", set.limit, set.min, set.max, set.busy,
                set.healthy, set.up, set.down, set.smoothing, set.force_min_at, set.stale_after));
    set.max = MAX(set.max, set.min);
    if (!model->ticked)
        model->paced = set.limit;
    else if ((set.enabled && !model->set.enabled) || (model->set.observe && !set.observe))
        model->paced = model->answered;
    model->paced = clamp(&set, model->paced);
    model->set = set;
}

static void take_signal(struct model *model, double signal)
{
    double since = (double)model->since_signal;

    if (!model->has_average || !model->set.smoothing)
        model->average = signal;
    else
        model->average +=
            since / ((double)model->set.smoothing + since) * (signal - model->average);
    model->has_average = true;
    model->since_signal = 0;
}

static uint32_t apply_rule(struct model *model, double signal, double override)
{
    const struct settings *set = &model->set;

    if (!set->enabled)
        return TIDEGATE_OFF;
    if (override >= (double)set->force_min_at) {
        model->paced = set->min;
        return TIDEGATE_FORCE_MIN;
    }
    if (signal < 0) {
        if (model->since_signal >= set->stale_after)
            model->paced = MIN(model->paced, set->stale_to_min ? set->min : clamp(set, set->limit));
        return TIDEGATE_UNAVAILABLE;
    }
    if (model->average <= (double)set->healthy) {
        model->paced = clamp(set, model->paced + set->up);
        return TIDEGATE_UP;
    }
    if (model->average >= (double)set->busy) {
        model->paced = clamp(set, model->paced - set->down);
        return TIDEGATE_DOWN;
    }
    return TIDEGATE_HOLD;
}

static void tick_both(struct model *model, int seed)
{
    int64_t step = random_between(-2, 8);
    double signal = (double)random_between(-6, 18);
    double override = (double)random_between(-5, 19);
    struct tidegate_readings readings = {.signal = {true, signal}, .override = {true, override}};

    model->now += step;
    model->since_signal += model->ticked ? MAX(step, 0) : 0;
    model->ticked = true;
    if (signal >= 0)
        take_signal(model, signal);
    uint32_t action = apply_rule(model, signal, override);
    model->counts[action]++;
    model->answered = model->set.enabled && !model->set.observe ? model->paced : model->set.limit;
    if (model->set.enabled && model->set.observe)
        action = TIDEGATE_OBSERVE;

    struct tidegate_pace pace = tick_with("m", model->now, readings);
    if (pace.action != action || pace.limit != model->answered ||
        (model->set.enabled && pace.would != model->paced) ||
        fabs(pace.smoothed.value - model->average) > 1e-9)
        story_fail("seed %d at %" PRId64 ": %s at %" PRId64 ", but the model has %s at %" PRId64,
                   seed, model->now, tidegate_action_name(pace.action), pace.limit,
                   tidegate_action_name(action), model->answered);
}

STORY(classic_answers_and_counts_as_the_model_does)
{
    for (int seed = 1; seed <= SEEDS; seed++) {
        struct model model = {.now = 1000000};

        random_seed((uint64_t)seed);
        start(MONITOR(""));
        reload_both(&model);
        for (int count = 0; count < TICKS_PER_SEED; count++) {
            while (one_in(TICKS_PER_RELOAD))
                reload_both(&model);
            tick_both(&model, seed);
        }
        expect_metric("monitor_limit{monitor='m'}", (double)model.answered);
        for (uint32_t action = 0; action <= TIDEGATE_OFF; action++)
            expect_metric(
                text("monitor_ticks_total{monitor='m',action='%s'}", tidegate_action_name(action)),
                model.counts[action]);
    }
}

int main(void)
{
    const struct CMUnitTest stories[] = {
        TELL(classic_answers_and_counts_as_the_model_does),
    };

    return cmocka_run_group_tests(stories, NULL, NULL);
}
