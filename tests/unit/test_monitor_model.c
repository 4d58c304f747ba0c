/* Classic against a naive model of the manual, over random settings, readings and reloads. */
#include "support/test.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

enum {
    SEEDS = 60,
    TICKS_PER_SEED = 400,
    TICKS_PER_RELOAD = 25,
    LAG_BUSY = 8,
};

struct settings {
    bool enabled, observe, stale_to_min;
    int64_t limit, min, max, busy, healthy, up, down, smoothing, force_min_at, stale_after;
    int64_t lag_stop_at;
};

struct heard {
    int64_t silence;
    bool has_average;
    double average, last;
};

struct model {
    struct settings set;
    int64_t paced, answered, now;
    bool ticked, has_lag, stopped, had_override, lacks_override;
    struct heard main, lag;
    double counts[TIDEGATE_STOP + 1];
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
    set.lag_stop_at = random_between(LAG_BUSY, 14);
    return set;
}

static void reload_both(struct model *model)
{
    struct settings set = random_settings();
    const char *lag = text("signals = { lag = { busy = %d; stop_at = %" PRId64 "; }; };", LAG_BUSY,
                           set.lag_stop_at);

    reload(text(CLASSIC
                "monitors = { m = { enabled = %s; observe = %s; on_stale = \"%s\"; limit = %" PRId64
                "; min_limit = %" PRId64 "; max_limit = %" PRId64 "; busy = %" PRId64
                "; healthy = %" PRId64 "; ramp_up = %" PRId64 "; ramp_down = %" PRId64
                "; smoothing = \"%" PRId64 "ms\"; force_min_at = %" PRId64
                "; stale_after = \"%" PRId64 "ms\"; %s %s }; };",
                set.enabled ? "true" : "false", set.observe ? "true" : "false",
                set.stale_to_min ? "min" : "limit", set.limit, set.min, set.max, set.busy,
                set.healthy, set.up, set.down, set.smoothing, set.force_min_at, set.stale_after,
                model->has_lag ? lag : "", one_in(2) ? "shadow = \"classic\";" : ""));
    model->stopped &= model->lag.last >= (double)set.lag_stop_at;
    set.max = MAX(set.max, set.min);
    if (!model->ticked)
        model->paced = set.limit;
    else if ((set.enabled && !model->set.enabled) || (model->set.observe && !set.observe))
        model->paced = model->answered;
    model->paced = clamp(&set, model->paced);
    model->set = set;
}

static void take_signal(const struct model *model, struct heard *heard, int64_t step, double signal)
{
    heard->silence += model->ticked ? MAX(step, 0) : 0;
    if (signal < 0)
        return;
    double since = (double)heard->silence;
    if (!heard->has_average || !model->set.smoothing)
        heard->average = signal;
    else
        heard->average +=
            since / ((double)model->set.smoothing + since) * (signal - heard->average);
    heard->has_average = true;
    heard->last = signal;
    heard->silence = 0;
}

static uint32_t apply_steps(struct model *model, double worst, bool is_blind)
{
    const struct settings *set = &model->set;

    if (worst >= (double)set->busy) {
        model->paced = clamp(set, model->paced - set->down);
        return TIDEGATE_DOWN;
    }
    if (is_blind)
        return TIDEGATE_UNAVAILABLE;
    if (worst > (double)set->healthy || model->lacks_override)
        return TIDEGATE_HOLD;
    model->paced = clamp(set, model->paced + set->up);
    return TIDEGATE_UP;
}

static bool awaits_lag(const struct model *model)
{
    return model->has_lag && !model->lag.has_average;
}

static uint32_t apply_rule(struct model *model, double signal, double lag, double override)
{
    const struct settings *set = &model->set;
    bool was_stopped = model->stopped;
    bool lacks_lag = model->has_lag && lag < 0;

    model->lacks_override = model->had_override && override < 0;
    model->had_override |= override >= 0;
    model->stopped = model->lag.last >= (double)set->lag_stop_at;
    if (!set->enabled)
        return TIDEGATE_OFF;
    if (was_stopped || model->stopped || override >= (double)set->force_min_at)
        model->paced = set->min;
    if (model->stopped)
        return TIDEGATE_STOP;
    if (override >= (double)set->force_min_at)
        return awaits_lag(model) ? TIDEGATE_STOP : TIDEGATE_FORCE_MIN;
    double worst = MAX(signal < 0 ? 0 : model->main.average,
                       lag < 0 ? 0 : model->lag.average / LAG_BUSY * (double)set->busy);
    uint32_t action =
        awaits_lag(model) ? TIDEGATE_STOP : apply_steps(model, worst, signal < 0 || lacks_lag);
    if ((signal < 0 && model->main.silence >= set->stale_after) ||
        (lacks_lag && model->lag.silence >= set->stale_after))
        model->paced = MIN(model->paced, set->stale_to_min ? set->min : clamp(set, set->limit));
    return action;
}

static void tick_both(struct model *model, int seed)
{
    int64_t step = random_between(-2, 8);
    double signal = (double)random_between(-6, 18);
    double override = (double)random_between(-5, 19);
    double lag = model->has_lag ? (double)random_between(-2, 11) : NO_SIGNAL;
    const struct tidegate_signal further = {"lag", {true, lag}};
    struct tidegate_readings readings = {.signal = {true, signal},
                                         .override = {true, override},
                                         .signal_count = 1,
                                         .signals = &further};

    model->now += step;
    take_signal(model, &model->main, step, signal);
    take_signal(model, &model->lag, step, lag);
    model->ticked = true;
    uint32_t action = apply_rule(model, signal, lag, override);
    int64_t would = model->stopped || awaits_lag(model) ? 0 : model->paced;
    model->counts[action]++;
    model->answered = model->set.enabled && !model->set.observe ? would : model->set.limit;
    if (model->set.enabled && model->set.observe)
        action = TIDEGATE_OBSERVE;

    struct tidegate_pace pace = tick_with("m", model->now, readings);
    const struct heard *governing =
        monitor_status(model->now).governing ? &model->lag : &model->main;
    if (pace.action != action || pace.limit != model->answered ||
        (model->set.enabled && pace.would != would) ||
        fabs(pace.smoothed.value - governing->average) > 1e-9)
        fail_test("seed %d at %" PRId64 ": %s at %" PRId64 ", but the model has %s at %" PRId64,
                  seed, model->now, tidegate_action_name(pace.action), pace.limit,
                  tidegate_action_name(action), model->answered);
}

TEST(classic_answers_and_counts_as_the_model_does)
{
    for (int seed = 1; seed <= SEEDS; seed++) {
        struct model model = {.now = 1000000, .has_lag = seed % 2};

        random_seed((uint64_t)seed);
        start(CLASSIC_MONITOR(""));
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
    const struct CMUnitTest tests[] = {
        RUN_TEST(classic_answers_and_counts_as_the_model_does),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
