/* The cut-over rule: from where the targets stand to a verdict. */
#include "gate/cutover/lag_tracker.h"
#include "hooks.h"

#include <math.h>

_Static_assert(sizeof(struct lag_tracker) <= sizeof(union tidegate_target_memory),
               "a lag tracker must fit");

enum {
    LAG_GATE,
    ALLOWED_LAG,
    MAX_AGE,
    SETTLE,
    TIMEOUT,
    ON_TIMEOUT,
    GIVE_UP_AFTER,
};

enum {
    DEFAULT_ALLOWED_LAG_MS = 60000,
    /* Trends are still reported when the gate never gives up. */
    UNWATCHED_WINDOW_MS = 3600000,
};

static const char *const timeout_choices[] = {"rollback", "commit", NULL};

static const struct tidegate_setting settings[] = {
    [LAG_GATE] = TIDEGATE_SETTING("lag_gate", TIDEGATE_BOOLEAN, .preset = "true",
                                  .help = "False: hydration alone opens the gate."),
    [ALLOWED_LAG] = TIDEGATE_SETTING(
        "allowed_lag", TIDEGATE_INTEGER_OR_DURATION, .at_least = "0",
        .help = "How far a ready target may be behind, and in bytes also ahead; 0 means no lag. "
                "Default: 60000 when the unit is \"ms\". In another it is required, and cannot "
                "be a duration."),
    [MAX_AGE] = TIDEGATE_SETTING("max_age", TIDEGATE_DURATION, .preset = "30s",
                                 .help = "An older reading is unknown."),
    [SETTLE] = TIDEGATE_SETTING("settle", TIDEGATE_DURATION, .preset = "0s",
                                .help = "Readiness must hold on every call for this long."),
    [TIMEOUT] = TIDEGATE_SETTING("timeout", TIDEGATE_DURATION, .preset = "24h",
                                 .help = "The deadline, counted from the start."),
    [ON_TIMEOUT] = TIDEGATE_SETTING(
        "on_timeout", TIDEGATE_CHOICE, .preset = "rollback", .choices = timeout_choices,
        .help = "The verdict at the deadline. A commit there is forced."),
    [GIVE_UP_AFTER] = TIDEGATE_SETTING("give_up_after", TIDEGATE_DURATION, .preset = "1h",
                                       .help = "A target that has lagged this long with no "
                                               "downward trend is hopeless. \"0s\": never."),
    {0},
};

struct cutover_rules {
    struct readiness_rules readiness;
    int64_t settle;
    int64_t timeout;
    bool commits_on_timeout;
    bool gives_up;
    double window;
};

static int check_allowed_lag(struct tidegate_prepare *prepare, uint32_t unit)
{
    const struct tidegate_value *const *keys = prepare->settings->items;
    const struct tidegate_value *allowed = keys[ALLOWED_LAG];

    if (unit == TIDEGATE_MS && allowed->origin == TIDEGATE_UNSET)
        prepare->derive_integer(prepare, allowed, DEFAULT_ALLOWED_LAG_MS);
    if (allowed->origin == TIDEGATE_UNSET)
        return prepare->refuse(prepare, allowed, "is required unless unit is \"ms\"");
    if (unit != TIDEGATE_MS && allowed->type == TIDEGATE_DURATION)
        return prepare->refuse(prepare, allowed,
                               "must be a whole number, not a duration, unless unit is \"ms\"");
    return TIDEGATE_OK;
}

static int prepare_cutover(struct tidegate_prepare *prepare, uint32_t unit)
{
    const struct tidegate_value *const *keys = prepare->settings->items;
    int result = check_allowed_lag(prepare, unit);

    if (result)
        return result;
    struct cutover_rules *rules = prepare->allocate(prepare, sizeof *rules);
    if (!rules)
        return TIDEGATE_NO_MEMORY;
    int64_t give_up_after = keys[GIVE_UP_AFTER]->integer;
    *rules = (struct cutover_rules){
        .readiness = {keys[LAG_GATE]->integer, keys[ALLOWED_LAG]->integer, keys[MAX_AGE]->integer,
                      unit == TIDEGATE_BYTES},
        .settle = keys[SETTLE]->integer,
        .timeout = keys[TIMEOUT]->integer,
        .commits_on_timeout = keys[ON_TIMEOUT]->integer,
        .gives_up = give_up_after && !keys[ON_TIMEOUT]->integer,
        .window = give_up_after ? (double)give_up_after : UNWATCHED_WINDOW_MS,
    };
    prepare->config = rules;
    return TIDEGATE_OK;
}

static struct lag_tracker *tracker_of(const struct tidegate_cutover_call *call, size_t target)
{
    return (struct lag_tracker *)(void *)&call->targets[target];
}

static double excess_lag(const struct cutover_rules *rules, const struct target_reading *target)
{
    return (double)(target->lag - (uint64_t)rules->readiness.allowed_lag);
}

static bool is_hopeless(const struct tidegate_cutover_call *call, const struct lag_tracker *tracker,
                        const struct target_reading *target)
{
    const struct cutover_rules *rules = call->config;
    double goal =
        tracker->is_infinite ? INFINITY : tracker->trend.last_lag - excess_lag(rules, target);

    return rules->gives_up && tracker->is_running &&
           trend_is_hopeless(&tracker->trend, rules->window, goal);
}

/* Forcing accepts a lag, but not another history. */
static int64_t count_forcible(const struct readiness *readiness)
{
    int64_t count = 0;

    for (size_t index = 0; index < readiness->target_count; index++)
        count += !readiness->targets[index].diverged_at;
    return count;
}

static void follow_targets(const struct tidegate_cutover_call *call,
                           const struct readiness *readiness, struct tidegate_verdict *verdict)
{
    const struct cutover_rules *rules = call->config;

    for (size_t index = 0; index < readiness->target_count; index++) {
        const struct target_reading *target = &readiness->targets[index];
        struct lag_tracker *tracker = tracker_of(call, index);

        lag_tracker_update(tracker, target, call->cutover->throttled, (double)call->elapsed,
                           rules->window);
        call->diverged_at[index] = target->diverged_at;
        verdict->ready += target->state == TARGET_READY;
        verdict->lagging += target->state == TARGET_LAGGING;
        verdict->unknown += target->state >= TARGET_UNKNOWN;
        verdict->unhydrated += target->state == TARGET_UNHYDRATED;
        verdict->hopeless += is_hopeless(call, tracker, target);
    }
}

/* Points the verdict at the least lagging target that stands there, and returns its index. */
static size_t cite_nearest(const struct readiness *readiness, enum target_state state,
                           struct tidegate_verdict *verdict)
{
    const struct target_reading *nearest = NULL;

    for (size_t index = 0; index < readiness->target_count; index++) {
        const struct target_reading *target = &readiness->targets[index];
        if (target->state == state && (!nearest || target->lag < nearest->lag))
            nearest = target;
    }
    if (!nearest)
        return 0;
    verdict->replica = nearest->replica;
    verdict->collection = nearest->collection;
    if (state <= TARGET_LAGGING && nearest->lag != LAG_INFINITE)
        verdict->lag = (int64_t)nearest->lag;
    return (size_t)(nearest - readiness->targets);
}

static void forecast(const struct tidegate_cutover_call *call, const struct lag_tracker *tracker,
                     const struct target_reading *target, struct tidegate_verdict *verdict)
{
    const struct cutover_rules *rules = call->config;
    struct slope slope = trend_lately(&tracker->trend);

    if (!slope.known || tracker->is_infinite)
        return;
    verdict->has_trend = true;
    verdict->trend = slope.per_ms * 1000;
    if (slope.per_ms >= -slope.error || !tracker->is_running ||
        verdict->ready + 1 < call->cutover->need)
        return;
    double estimate = ceil(excess_lag(rules, target) / -slope.per_ms);
    if (estimate < 0x1p62)
        verdict->ready_in = (int64_t)estimate;
}

static void explain_hold(const struct tidegate_cutover_call *call,
                         const struct readiness *readiness, struct tidegate_verdict *verdict)
{
    if (readiness->lacks_reference) {
        verdict->replica = readiness->missing_replica;
        verdict->collection = readiness->missing_collection;
    } else if (verdict->lagging) {
        size_t nearest = cite_nearest(readiness, TARGET_LAGGING, verdict);
        verdict->reason = TIDEGATE_CUTOVER_LAGGING;
        forecast(call, tracker_of(call, nearest), &readiness->targets[nearest], verdict);
    } else if (verdict->unknown) {
        cite_nearest(readiness, TARGET_DIVERGED, verdict);
        if (verdict->replica != TIDEGATE_NONE)
            verdict->reason = TIDEGATE_CUTOVER_DIVERGED;
        else
            cite_nearest(readiness, TARGET_UNKNOWN, verdict);
    } else {
        verdict->reason = TIDEGATE_CUTOVER_UNHYDRATED;
        cite_nearest(readiness, TARGET_UNHYDRATED, verdict);
    }
}

static void rule_when_ready(const struct tidegate_cutover_call *call,
                            const struct readiness *readiness, struct tidegate_verdict *verdict)
{
    const struct cutover_rules *rules = call->config;

    cite_nearest(readiness, TARGET_READY, verdict);
    if (!rules->readiness.lag_gate)
        verdict->lag = TIDEGATE_NONE;
    if (call->ready_for < rules->settle) {
        verdict->reason = TIDEGATE_CUTOVER_SETTLING;
        verdict->ready_in = rules->settle - call->ready_for;
    } else if (call->manual && !call->approved) {
        verdict->reason = TIDEGATE_CUTOVER_AWAITING_APPROVAL;
    } else {
        verdict->ruling = TIDEGATE_CUTOVER_COMMIT;
        verdict->reason = TIDEGATE_CUTOVER_READY;
    }
}

static int decide_cutover(const struct tidegate_cutover_call *call,
                          struct tidegate_verdict *verdict)
{
    const struct cutover_rules *rules = call->config;
    int64_t need = call->cutover->need;
    struct readiness readiness;

    readiness_assess(&rules->readiness, call->cutover, call->diverged_at, &readiness);
    follow_targets(call, &readiness, verdict);
    if (verdict->ready >= need) {
        rule_when_ready(call, &readiness, verdict);
        return TIDEGATE_OK;
    }

    int64_t targets = (int64_t)readiness.target_count;
    explain_hold(call, &readiness, verdict);
    if (call->age >= rules->timeout) {
        bool forces =
            rules->commits_on_timeout && !call->manual && count_forcible(&readiness) >= need;
        verdict->ruling = forces ? TIDEGATE_CUTOVER_COMMIT : TIDEGATE_CUTOVER_ROLLBACK;
        verdict->reason = TIDEGATE_CUTOVER_TIMEOUT;
    } else if (verdict->hopeless && targets - verdict->hopeless < need) {
        verdict->ruling = TIDEGATE_CUTOVER_ROLLBACK;
        verdict->reason = TIDEGATE_CUTOVER_NOT_CONVERGING;
    }
    return TIDEGATE_OK;
}

static const struct tidegate_cutover_calls calls = {
    .size = sizeof calls,
    .target_layout = LAG_TRACKER_LAYOUT,
    .prepare = prepare_cutover,
    .decide = decide_cutover,
    .is_due = tidegate_cutover_is_due_on_report,
};

const struct tidegate_hook cutover_hook = {
    .size = sizeof cutover_hook,
    .id = TIDEGATE_CUTOVER_HOOK,
    .calls = &calls,
    .settings = settings,
};
