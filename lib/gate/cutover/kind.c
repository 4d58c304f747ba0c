/* How a cut-over gate takes part in a reload. */
#include "core/preparation.h"
#include "gate/cutover/cutover.h"
#include "gate/cutover/milestone.h"
#include "util/error.h"

enum {
    KIND,
    UNIT,
    APPROVAL,
};

static const char *const approval_choices[] = {"auto", "manual", NULL};

static const struct tidegate_setting settings[] = {
    [KIND] = GATE_KIND_SETTING,
    [UNIT] =
        TIDEGATE_SETTING("unit", TIDEGATE_CHOICE, .preset = "ms", .choices = cutover_unit_names,
                         .help = "What frontiers and lags are counted in."),
    [APPROVAL] =
        TIDEGATE_SETTING("approval", TIDEGATE_CHOICE, .preset = "auto", .choices = approval_choices,
                         .help = "\"manual\": a ready cut-over waits for an operator, "
                                 "and is never forced."),
    {0},
};

static bool calls_are_whole(const void *table)
{
    const struct tidegate_cutover_calls *calls = table;

    return sized_is_whole(calls) && calls->target_layout && calls->decide;
}

static int prepare_gate(struct preparation *preparation, struct binding *binding)
{
    const struct tidegate_cutover_calls *calls = binding->hook->calls;
    const struct tidegate_value *const *keys = binding->library_keys->items;
    uint32_t hosts_unit = preparation->library->options.frontier_unit;
    struct cutover_rules *rules = arena_allocate(preparation->binder->arena, sizeof *rules);

    if (!rules)
        return error_no_memory(preparation->binder->error);
    rules->unit = TIDEGATE_MS + (uint32_t)keys[UNIT]->integer;
    rules->manual = keys[APPROVAL]->integer;
    rules->is_arbitrated = preparation->is_arbitrated;
    binding->rules = rules;
    if (hosts_unit && rules->unit != hosts_unit)
        return bind_refuse(preparation->binder, keys[UNIT], "must be \"%s\" in this host",
                           tidegate_unit_name(hosts_unit));

    struct tidegate_prepare *prepare = preparation_begin_policy(preparation, binding);
    return preparation_end_policy(
        preparation, binding, calls->prepare ? calls->prepare(prepare, rules->unit) : TIDEGATE_OK);
}

static bool keeps_target_memory(const struct binding *binding, const struct binding *previous)
{
    const struct tidegate_cutover_calls *calls = binding->hook->calls;
    const struct tidegate_cutover_calls *earlier_calls = previous->hook->calls;
    const struct cutover_rules *rules = binding->rules;
    const struct cutover_rules *earlier_rules = previous->rules;

    return !strcmp(calls->target_layout, earlier_calls->target_layout) &&
           rules->unit == earlier_rules->unit;
}

static void adopt(struct binding *binding, const struct binding *previous)
{
    struct cutover_state *state = binding_state(binding);
    struct cutover_record *record = NULL;

    /* A step from before the gate was added has no bearing on the times that it restored. */
    if (!previous)
        (void)clock_correct(&state->clock, binding->instance->library);
    state->news.may_owe = true; /* new rules may name old verdicts */
    EACH_ID (struct milestone, milestone, &state->milestones) {
        if (atomic_load(&milestone->watchers))
            continue;
        id_remove(&state->milestones, milestone);
        free(milestone);
    }
    if (!previous || keeps_target_memory(binding, previous))
        return;
    TAILQ_FOREACH (record, &state->open.records, queued)
        if (record->targets.count)
            memset(record->targets.memory, 0,
                   record->targets.count * sizeof *record->targets.memory);
}

static void start(void *state)
{
    cutover_table_start(state);
}

static void discard(void *state)
{
    cutover_table_free(state);
}

const struct kind cutover_kind = {
    .section = SECTION_GATES,
    .name = "cutover",
    .hook_id = TIDEGATE_CUTOVER_HOOK,
    .settings = settings,
    .metrics = cutover_metrics,
    .state_size = sizeof(struct cutover_state),
    .calls_are_whole = calls_are_whole,
    .start = start,
    .prepare = prepare_gate,
    .restore = cutover_table_restore,
    .adopt = adopt,
    .correct_clock = cutover_correct_clock,
    .catch_up = cutover_catch_up,
    .publish = cutover_publish,
    .discard = discard,
};
