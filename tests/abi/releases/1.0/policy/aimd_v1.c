/* Additive increase, multiplicative decrease: climb by a step, and cut by a factor when busy. */
#include <tidegate/policy.h>

enum {
    INCREASE,
    DECREASE,
    COOLDOWN,
};

static const struct tidegate_setting own_keys[] = {
    [INCREASE] = TIDEGATE_SETTING("increase", TIDEGATE_INTEGER, .preset = "100", .above = "0",
                                  .help = "Added to the limit on a tick under busy."),
    [DECREASE] = TIDEGATE_SETTING("decrease", TIDEGATE_NUMBER, .preset = "0.5", .above = "0",
                                  .at_most = "0.95", .help = "The share that a cut leaves."),
    [COOLDOWN] = TIDEGATE_SETTING("cooldown", TIDEGATE_DURATION, .preset = "2s",
                                  .help = "How long a cut gets to work before the next one."),
    {0},
};

/* Other policies skip a subgroup with this policy's name, so one file serves them all. */
static const struct tidegate_setting settings[] = {
    TIDEGATE_SETTING("aimd", TIDEGATE_GROUP, .members = own_keys,
                     .help = "The aimd policy's keys."),
    {0},
};

enum {
    CUTS
};

static const struct tidegate_metric metrics[] = {
    [CUTS] = TIDEGATE_METRIC("cuts_total", TIDEGATE_COUNTER, "Times that the limit was cut."),
    {0},
};

/* All zeros must be a good start: a swap may reset it at any tick. */
struct scratch {
    int64_t cooldown_left;
};

static int prepare_keys(struct tidegate_prepare *prepare, const struct tidegate_bounds *bounds)
{
    const struct tidegate_value *group = prepare->settings->items[0];

    if (group->items[INCREASE]->integer > bounds->max_limit)
        prepare->warn(prepare, group->items[INCREASE], "undoes any cut in one tick");
    prepare->config = group;
    return TIDEGATE_OK;
}

static int decide(const struct tidegate_tick *tick, struct tidegate_decision *decision)
{
    const struct tidegate_value *group = tick->config;
    struct scratch *scratch = tick->scratch;

    scratch->cooldown_left -=
        tick->elapsed < scratch->cooldown_left ? tick->elapsed : scratch->cooldown_left;
    if (tick->smoothed < tick->bounds->busy) {
        int64_t step = group->items[INCREASE]->integer;
        /* The library applies the bounds, but a limit may be as large as INT64_MAX. */
        decision->limit = step > INT64_MAX - tick->limit ? INT64_MAX : tick->limit + step;
        decision->action = TIDEGATE_UP;
    } else if (scratch->cooldown_left) {
        decision->reason = "the last cut is still taking effect";
    } else {
        decision->limit = (int64_t)((double)tick->limit * group->items[DECREASE]->number);
        decision->action = TIDEGATE_DOWN;
        scratch->cooldown_left = group->items[COOLDOWN]->integer;
        tick->metrics[CUTS]++;
    }
    return TIDEGATE_OK;
}

static const struct tidegate_monitor_calls calls = {
    .size = sizeof calls,
    .prepare = prepare_keys,
    .decide = decide,
};

static const struct tidegate_hook monitor_hook = {
    .size = sizeof monitor_hook,
    .id = TIDEGATE_MONITOR_HOOK,
    .calls = &calls,
    .settings = settings,
    .metrics = metrics,
    .scratch_layout = "cooldown",
    .scratch_size = sizeof(struct scratch),
};

static const struct tidegate_hook *const hooks[] = {&monitor_hook, NULL};

const struct tidegate_policy tidegate_policy = {
    TIDEGATE_POLICY_ABI,
    .name = "aimd",
    .version = "1",
    .hooks = hooks,
};
