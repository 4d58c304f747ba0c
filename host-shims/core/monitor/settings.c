/* A monitor's keys that the library acts on, and the defaults that depend on each other. */
#include "error.h"
#include "instance.h"
#include "monitor/monitor.h"
#include "preparation.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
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

const struct tidegate_setting monitor_settings[] = {
    [ENABLED] = TIDEGATE_SETTING("enabled", TIDEGATE_BOOLEAN, .preset = "false",
                                 .help = "Off, every tick answers limit."),
    [OBSERVE] = TIDEGATE_SETTING("observe", TIDEGATE_BOOLEAN, .preset = "false",
                                 .help = "Decide and publish, but answer limit."),
    [LIMIT] = TIDEGATE_SETTING("limit", TIDEGATE_INTEGER, .at_least = "1",
                               .help = "The static limit, and where pacing starts. Default: the "
                                       "host's own or 10000, within a set min and max."),
    [MIN_LIMIT] = TIDEGATE_SETTING("min_limit", TIDEGATE_INTEGER, .at_least = "1",
                                   .help = "The floor. Default: the lesser of 100 and limit."),
    [MAX_LIMIT] = TIDEGATE_SETTING("max_limit", TIDEGATE_INTEGER, .at_least = "1",
                                   .help = "The ceiling. Default: limit."),
    [BUSY] = TIDEGATE_SETTING("busy", TIDEGATE_NUMBER, .preset = "50", .above = "0",
                              .help = "The level that the signal should stay under."),
    [SMOOTHING] = TIDEGATE_SETTING("smoothing", TIDEGATE_DURATION, .preset = "0s",
                                   .help = "The window of the signal's moving average."),
    [FORCE_MIN_AT] = TIDEGATE_SETTING("force_min_at", TIDEGATE_NUMBER, .at_least = "0",
                                      .help = "An override at or above it gives the floor."),
    [STALE_AFTER] = TIDEGATE_SETTING("stale_after", TIDEGATE_DURATION, .preset = "5m",
                                     .help = "How long a missing signal holds the limit."),
    [ON_STALE] =
        TIDEGATE_SETTING("on_stale", TIDEGATE_CHOICE, .preset = "limit", .choices = stale_choices,
                         .help = "What a higher limit then falls back to."),
    {0},
};

static bool is_written(const struct tidegate_value *key)
{
    return key->origin == TIDEGATE_WRITTEN;
}

static void derive_limits(struct tidegate_prepare *prepare, int64_t hosts_default)
{
    const struct tidegate_value *const *keys = prepare->settings->items;

    if (!is_written(keys[LIMIT])) {
        int64_t limit = hosts_default ? hosts_default : DEFAULT_LIMIT;
        if (is_written(keys[MAX_LIMIT]))
            limit = MIN(limit, keys[MAX_LIMIT]->integer);
        prepare->derive_integer(prepare, keys[LIMIT], MAX(limit, keys[MIN_LIMIT]->integer));
    }
    if (!is_written(keys[MIN_LIMIT]))
        prepare->derive_integer(prepare, keys[MIN_LIMIT],
                                MIN(DEFAULT_MIN_LIMIT, keys[LIMIT]->integer));
    if (!is_written(keys[MAX_LIMIT]))
        prepare->derive_integer(prepare, keys[MAX_LIMIT], keys[LIMIT]->integer);
    if (keys[MAX_LIMIT]->integer < keys[MIN_LIMIT]->integer) {
        prepare->warn(prepare, keys[MAX_LIMIT],
                      "%" PRId64 " is below min_limit, so it is lifted to %" PRId64,
                      keys[MAX_LIMIT]->integer, keys[MIN_LIMIT]->integer);
        prepare->derive_integer(prepare, keys[MAX_LIMIT], keys[MIN_LIMIT]->integer);
    }
}

static struct monitor_rules read_rules(const struct tidegate_value *const *keys)
{
    struct monitor_rules rules = {
        .bounds = {sizeof rules.bounds, keys[MIN_LIMIT]->integer, keys[MAX_LIMIT]->integer,
                   keys[BUSY]->number},
        .enabled = keys[ENABLED]->integer,
        .observe = keys[OBSERVE]->integer,
        .static_limit = keys[LIMIT]->integer,
        .smoothing = keys[SMOOTHING]->integer,
        .stale_after = keys[STALE_AFTER]->integer,
        .force_min_at = {is_written(keys[FORCE_MIN_AT]), keys[FORCE_MIN_AT]->number},
    };

    rules.start_limit = within_bounds(&rules.bounds, rules.static_limit);
    rules.stale_limit =
        keys[ON_STALE]->integer == STALE_TO_MIN ? rules.bounds.min_limit : rules.start_limit;
    return rules;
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
    *rules = read_rules(binding->library_keys->items);
    binding->rules = rules;
    if (!monitor_enforces(rules))
        bind_remark(preparation->binder, REMARK_NOTE, binding->library_keys,
                    "this monitor %s, so it always answers %" PRId64,
                    rules->enabled ? "only observes" : "is off (enabled = false)",
                    rules->static_limit);
    if (!calls->prepare)
        return TIDEGATE_OK;

    prepare = preparation_begin_policy(preparation, binding);
    return preparation_end_policy(preparation, binding, calls->prepare(prepare, &rules->bounds));
}
