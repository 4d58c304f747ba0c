/* How a maintenance gate takes part in a reload. */
#include "core/preparation.h"
#include "gate/maintenance/maintenance.h"
#include "util/error.h"

enum {
    KIND,
    MONITOR,
    ABANDON_AFTER,
    KEEP_RECORDS,
};

static const struct tidegate_setting settings[] = {
    [KIND] = GATE_KIND_SETTING,
    [MONITOR] =
        TIDEGATE_SETTING("monitor", TIDEGATE_TEXT,
                         .help = "No run starts while this monitor is paused or sees overload."),
    [ABANDON_AFTER] =
        TIDEGATE_SETTING("abandon_after", TIDEGATE_DURATION, .preset = "15m", .above = "0s",
                         .help = "The next submit treats an active run that has had "
                                 "no call for this long as after a restart."),
    [KEEP_RECORDS] = TIDEGATE_SETTING("keep_records", TIDEGATE_INTEGER, .preset = "32",
                                      .at_least = "1", .at_most = "1024",
                                      .help = "Ended records that are kept whole. Older ones keep "
                                              "their id, state and a digest of the request."),
    {0},
};

static bool calls_are_whole(const void *table)
{
    const struct tidegate_maintenance_calls *calls = table;

    return sized_is_whole(calls) && calls->admit && calls->step;
}

static int prepare_gate(struct preparation *preparation, struct binding *binding)
{
    const struct tidegate_maintenance_calls *calls = binding->hook->calls;
    const struct tidegate_value *const *keys = binding->library_keys->items;
    const char *monitor_name = keys[MONITOR]->text;
    const struct binding *monitor =
        monitor_name ? generation_find(preparation->generation, SECTION_MONITORS, monitor_name)
                     : NULL;
    struct maintenance_rules *rules = arena_allocate(preparation->binder->arena, sizeof *rules);

    if (!rules)
        return error_no_memory(preparation->binder->error);
    if (!preparation->generation->state_dir)
        return bind_refuse(preparation->binder, keys[KIND],
                           "a maintenance gate needs state_dir, where its records are kept");
    if (monitor_name && !monitor)
        return bind_refuse(preparation->binder, keys[MONITOR], "there is no monitor \"%.200s\"",
                           monitor_name);
    *rules = (struct maintenance_rules){keys[ABANDON_AFTER]->integer,
                                        (size_t)keys[KEEP_RECORDS]->integer,
                                        monitor ? monitor->instance : NULL};
    binding->rules = rules;

    struct tidegate_prepare *prepare = preparation_begin_policy(preparation, binding);
    return preparation_end_policy(preparation, binding,
                                  calls->prepare ? calls->prepare(prepare) : TIDEGATE_OK);
}

static int set_leaving(const struct binding *binding, bool is_leaving, struct tidegate_error *error)
{
    struct maintenance_state *state = binding_state(binding);

    for (size_t index = 0; is_leaving && index < state->count; index++) {
        const struct record *record = state->records[index];

        if (!has_ended(record))
            return error_set(
                error, TIDEGATE_BAD_CONFIG,
                "the gate %s cannot be removed or change its kind: its run \"%s\" is %s",
                binding->instance->name, record->shown.id,
                is_active(record) ? tidegate_run_state_name(record->progress.state) : "unresolved");
    }
    state->is_leaving = is_leaving;
    return TIDEGATE_OK;
}

static void correct_clock(const struct binding *binding)
{
    struct maintenance_state *state = binding_state(binding);

    (void)clock_correct(&state->clock, binding->instance->library);
}

const struct kind maintenance_kind = {
    .section = SECTION_GATES,
    .name = "maintenance",
    .hook_id = TIDEGATE_MAINTENANCE_HOOK,
    .settings = settings,
    .metrics = maintenance_metrics,
    .state_size = sizeof(struct maintenance_state),
    .calls_are_whole = calls_are_whole,
    .prepare = prepare_gate,
    .restore = run_table_restore,
    .set_leaving = set_leaving,
    .correct_clock = correct_clock,
    .publish = maintenance_publish,
    .discard = run_table_free,
};
