/* A monitor's keys that the library acts on, and the defaults that depend on each other. */
#include "core/instance.h"
#include "core/preparation.h"
#include "monitor/monitor.h"
#include "util/error.h"
#include "util/moment.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum {
    SHADOW,
    ENABLED,
    OBSERVE,
    LIMIT,
    MIN_LIMIT,
    MAX_LIMIT,
    BUSY,
    SMOOTHING,
    FORCE_MIN_AT,
    STALE_AFTER,
    ON_STALE,
    STOP_AT,
    BACKLOG,
    SIGNALS,
    DEADLINE,
};

enum {
    SIGNAL_BUSY,
    SIGNAL_STOP_AT,
    SIGNAL_BACKLOG,
};

enum {
    DEFAULT_LIMIT = 10000,
    DEFAULT_MIN_LIMIT = 100,
};

enum {
    STALE_TO_LIMIT,
    STALE_TO_MIN,
};

static const char *const stale_choices[] = {"limit", "min", NULL};

#define STOP_AT_SETTING                                                                            \
    TIDEGATE_SETTING("stop_at", TIDEGATE_NUMBER, .above = "0",                                     \
                     .help = "A reading at or above it stops the work. At least `busy`.")

#define BACKLOG_SETTING                                                                            \
    TIDEGATE_SETTING("backlog", TIDEGATE_BOOLEAN,                                                  \
                     .help = "True says that the signal accumulates, as a replica's lag does.")

static const struct tidegate_setting signal_settings[] = {
    [SIGNAL_BUSY] =
        TIDEGATE_SETTING("busy", TIDEGATE_NUMBER, .above = "0",
                         .help = "The level that this signal should stay under. Without it the "
                                 "signal is a guard, which only stops the work."),
    [SIGNAL_STOP_AT] = STOP_AT_SETTING,
    [SIGNAL_BACKLOG] = BACKLOG_SETTING,
    {0},
};

static const struct tidegate_setting signal_row[] = {
    TIDEGATE_SETTING(NULL, TIDEGATE_GROUP, .members = signal_settings)};

const struct tidegate_setting monitor_settings[] = {
    [SHADOW] = TIDEGATE_SETTING("shadow", TIDEGATE_TEXT,
                                .help = "A second policy, named as `plugin` is. It gets the same "
                                        "readings, and publishes what it would have done."),
    [ENABLED] = TIDEGATE_SETTING("enabled", TIDEGATE_BOOLEAN, .preset = "false",
                                 .help = "While false, every tick answers `limit`."),
    [OBSERVE] = TIDEGATE_SETTING(
        "observe", TIDEGATE_BOOLEAN, .preset = "false",
        .help = "Decide and publish, but answer `limit`, with the decision in `would`."),
    [LIMIT] =
        TIDEGATE_SETTING("limit", TIDEGATE_INTEGER, .at_least = "1",
                         .help = "The static limit, and where pacing starts. Default: the host's "
                                 "own or 10000, within a set `min_limit` and `max_limit`."),
    [MIN_LIMIT] = TIDEGATE_SETTING("min_limit", TIDEGATE_INTEGER, .at_least = "1",
                                   .help = "The floor. Default: the lesser of 100 and `limit`."),
    [MAX_LIMIT] = TIDEGATE_SETTING(
        "max_limit", TIDEGATE_INTEGER, .at_least = "1",
        .help =
            "The ceiling. If below `min_limit`, it is lifted with a warning. Default: `limit`."),
    [BUSY] = TIDEGATE_SETTING("busy", TIDEGATE_NUMBER, .preset = "50", .above = "0",
                              .help = "The level that the signal should stay under."),
    [SMOOTHING] = TIDEGATE_SETTING("smoothing", TIDEGATE_DURATION, .preset = "0s",
                                   .help = "The window of the signal's moving average."),
    [FORCE_MIN_AT] =
        TIDEGATE_SETTING("force_min_at", TIDEGATE_NUMBER, .at_least = "0",
                         .help = "An `override` at or above it gives the floor at once."),
    [STALE_AFTER] = TIDEGATE_SETTING("stale_after", TIDEGATE_DURATION, .preset = "5m",
                                     .help = "How long a missing signal holds the limit."),
    [ON_STALE] = TIDEGATE_SETTING(
        "on_stale", TIDEGATE_CHOICE, .preset = "limit", .choices = stale_choices,
        .help = "What a higher limit then falls to: the starting limit, or the floor."),
    [STOP_AT] = STOP_AT_SETTING,
    [BACKLOG] = BACKLOG_SETTING,
    [SIGNALS] =
        TIDEGATE_SETTING("signals", TIDEGATE_MAP, .members = signal_row,
                         .help = "Further signals; the worst governs. Unless all are guards, the "
                                 "main one then sets the pace only if `busy` is set."),
    [DEADLINE] =
        TIDEGATE_SETTING("deadline", TIDEGATE_TEXT,
                         .help = "When the work should be done, such as \"2027-03-01 06:00 UTC\". "
                                 "It never changes the limit."),
    {0},
};

static void derive_limits(struct tidegate_prepare *prepare, int64_t hosts_default)
{
    const struct tidegate_value *const *keys = prepare->settings->items;

    if (!tidegate_is_written(keys[LIMIT])) {
        int64_t limit = hosts_default ? hosts_default : DEFAULT_LIMIT;
        if (tidegate_is_written(keys[MAX_LIMIT]))
            limit = MIN(limit, keys[MAX_LIMIT]->integer);
        prepare->derive_integer(prepare, keys[LIMIT], MAX(limit, keys[MIN_LIMIT]->integer));
    }
    if (!tidegate_is_written(keys[MIN_LIMIT]))
        prepare->derive_integer(prepare, keys[MIN_LIMIT],
                                MIN(DEFAULT_MIN_LIMIT, keys[LIMIT]->integer));
    if (!tidegate_is_written(keys[MAX_LIMIT]))
        prepare->derive_integer(prepare, keys[MAX_LIMIT], keys[LIMIT]->integer);
    if (keys[MAX_LIMIT]->integer < keys[MIN_LIMIT]->integer) {
        prepare->warn(prepare, keys[MAX_LIMIT],
                      "%" PRId64 " is below min_limit, so it is lifted to %" PRId64,
                      keys[MAX_LIMIT]->integer, keys[MIN_LIMIT]->integer);
        prepare->derive_integer(prepare, keys[MAX_LIMIT], keys[MIN_LIMIT]->integer);
    }
}

static struct monitor_rules read_rules(const struct tidegate_value *const *keys,
                                       const struct tidegate_monitor_calls *calls)
{
    struct monitor_rules rules = {
        .bounds = {sizeof rules.bounds, keys[MIN_LIMIT]->integer, keys[MAX_LIMIT]->integer,
                   keys[BUSY]->number},
        .enabled = keys[ENABLED]->integer,
        .observe = keys[OBSERVE]->integer,
        .static_limit = keys[LIMIT]->integer,
        .deadline = TIDEGATE_NONE,
        .signals.smoothing = keys[SMOOTHING]->integer,
        .signals.worst_is_raw = SIZED_GET(calls, reads_raw),
        .signals.stale_after = keys[STALE_AFTER]->integer,
        .force_min_at = {tidegate_is_written(keys[FORCE_MIN_AT]), keys[FORCE_MIN_AT]->number},
    };

    rules.start_limit = within_bounds(
        &rules.bounds,
        calls->starts_at_floor && !tidegate_is_written(keys[LIMIT]) ? 0 : rules.static_limit);
    rules.stale_limit =
        keys[ON_STALE]->integer == STALE_TO_MIN ? rules.bounds.min_limit : rules.start_limit;
    return rules;
}

/* What `check` prints must load to the same settings, and writing this key would change them. */
static void hide_default(const struct tidegate_value *key)
{
    ((struct tidegate_value *)key)->origin = TIDEGATE_UNSET;
}

struct signal_keys {
    const struct tidegate_value *busy;
    const struct tidegate_value *stop_at;
    const struct tidegate_value *backlog;
};

/* Leaves out a signal that has neither level. */
static int add_signal(struct tidegate_prepare *prepare, const char *name, struct signal_keys keys,
                      struct monitor_rules *rules)
{
    const struct signal_rule rule = {
        .name = name,
        .busy = keys.busy->origin == TIDEGATE_UNSET ? 0 : keys.busy->number,
        .main_busy = rules->bounds.busy,
        .stop_at = {tidegate_is_written(keys.stop_at), keys.stop_at->number},
        .is_backlog = keys.backlog->integer,
    };

    if (rule.stop_at.known && rule.stop_at.value < rule.busy)
        return prepare->refuse(prepare, keys.stop_at, "must be at least busy (%g), not %g",
                               rule.busy, rule.stop_at.value);
    if (rule.is_backlog && signal_is_guard(&rule))
        return prepare->refuse(prepare, keys.backlog,
                               "needs busy, without which this signal does not set the pace");
    if (!signal_is_guard(&rule) || rule.stop_at.known)
        rules->signals.members[rules->signals.count++] = rule;
    return TIDEGATE_OK;
}

static bool any_sets_the_pace(const struct tidegate_value *signals)
{
    for (size_t index = 0; index < signals->count; index++)
        if (tidegate_is_written(signals->items[index]->items[SIGNAL_BUSY]))
            return true;
    return false;
}

static int read_signals(struct tidegate_prepare *prepare, struct monitor_rules *rules)
{
    const struct tidegate_value *const *keys = prepare->settings->items;

    if (keys[SIGNALS]->count > TIDEGATE_SIGNALS_MAX)
        return prepare->refuse(prepare, keys[SIGNALS], "a monitor has at most %d",
                               TIDEGATE_SIGNALS_MAX);
    if (!tidegate_is_written(keys[BUSY]) && any_sets_the_pace(keys[SIGNALS]))
        hide_default(keys[BUSY]);
    int result = add_signal(prepare, NULL,
                            (struct signal_keys){keys[BUSY], keys[STOP_AT], keys[BACKLOG]}, rules);

    for (size_t index = 0; !result && index < keys[SIGNALS]->count; index++) {
        const struct tidegate_value *signal = keys[SIGNALS]->items[index];
        const struct signal_keys own = {signal->items[SIGNAL_BUSY], signal->items[SIGNAL_STOP_AT],
                                        signal->items[SIGNAL_BACKLOG]};

        if (!strcmp(signal->name, MAIN_SIGNAL))
            return prepare->refuse(prepare, signal, "is the main signal's name; choose another");
        if (!tidegate_is_written(own.busy) && !tidegate_is_written(own.stop_at))
            return prepare->refuse(prepare, signal, "needs busy, stop_at or both");
        result = add_signal(prepare, signal->name, own, rules);
    }
    return result;
}

static int read_deadline(struct tidegate_prepare *prepare, struct monitor_rules *rules)
{
    const struct tidegate_value *key = prepare->settings->items[DEADLINE];
    enum moment_fault fault = key->text ? moment_parse(key->text, &rules->deadline) : MOMENT_OK;

    if (!fault)
        return TIDEGATE_OK;
    return prepare->refuse(
        prepare, key, "%s, as in \"2027-03-01 06:00 UTC\" or \"2027-03-01T06:00+01:00\"",
        fault == MOMENT_LACKS_ZONE ? "needs a time zone"
                                   : "must be a date, year first, then UTC or an offset");
}

/* `classic` was once the default, and `adaptive` accepts its keys without using them. */
static void warn_if_written_for_classic(struct preparation *preparation,
                                        const struct binding *binding)
{
    static const char *const classics_keys[] = {"healthy", "ramp_up", "ramp_down"};
    static const char warning[] = "the default policy is now adaptive";
    const struct tidegate_value *keys = binding->policy_keys;

    if (binding->plugin_keys->items[KEY_PLUGIN]->text ||
        preparation->generation->plugin_keys->items[KEY_PLUGIN]->text)
        return;
    if (binding->shadow) {
        if (binding->shadow->policy == binding->policy)
            bind_remark(preparation->binder, REMARK_WARNING, binding->library_keys->items[SHADOW],
                        "%s, so it shadows itself; add plugin = \"classic\"; or drop this key",
                        warning);
        return;
    }
    for (size_t index = 0; index < keys->count; index++) {
        for (size_t name = 0; name < sizeof classics_keys / sizeof *classics_keys; name++) {
            if (!tidegate_is_written(keys->items[index]) ||
                strcmp(keys->items[index]->name, classics_keys[name]) != 0)
                continue;
            bind_remark(preparation->binder, REMARK_WARNING, keys->items[index],
                        "%s, which ignores healthy, ramp_up and ramp_down; add plugin = "
                        "\"classic\"; to keep these steps, or drop them",
                        warning);
            return;
        }
    }
}

static int prepare_policy(struct preparation *preparation, struct binding *binding,
                          const struct monitor_rules *rules)
{
    const struct tidegate_monitor_calls *calls = binding->hook->calls;
    struct tidegate_prepare *prepare = preparation_begin_policy(preparation, binding);

    return preparation_end_policy(preparation, binding,
                                  calls->prepare ? calls->prepare(prepare, &rules->bounds)
                                                 : TIDEGATE_OK);
}

int monitor_prepare(struct preparation *preparation, struct binding *binding)
{
    const struct tidegate_monitor_calls *calls = binding->hook->calls;
    const char *name = binding->instance->name;
    struct tidegate_prepare *prepare = preparation_begin(preparation, name, binding->library_keys);
    struct monitor_rules *rules = prepare->allocate(prepare, sizeof *rules);

    if (!rules)
        return error_no_memory(preparation->binder->error);
    derive_limits(prepare, preparation->library->options.default_limit);
    *rules = read_rules(binding->library_keys->items, calls);
    binding->rules = rules;
    if (!monitor_enforces(rules))
        bind_remark(preparation->binder, REMARK_NOTE, binding->library_keys,
                    "this monitor %s, so it always answers %" PRId64,
                    rules->enabled ? "only observes" : "is off (enabled = false)",
                    rules->static_limit);
    if (rules->start_limit != within_bounds(&rules->bounds, rules->static_limit))
        hide_default(prepare->settings->items[LIMIT]);
    warn_if_written_for_classic(preparation, binding);
    int result = read_signals(prepare, rules);
    result = result ? result : read_deadline(prepare, rules);
    result = result ? result : prepare_policy(preparation, binding, rules);
    return result || !binding->shadow ? result
                                      : prepare_policy(preparation, binding->shadow, rules);
}
