/* How a monitor takes part in a reload. */
#include "monitor/monitor.h"
#include "util/value_tree.h"

#include <string.h>

static bool calls_are_whole(const void *table)
{
    const struct tidegate_monitor_calls *calls = table;

    return sized_is_whole(calls) && calls->decide &&
           (!SIZED_GET(calls, check) || SIZED_GET(calls, client_layout));
}

static void adopt_controller(struct binding *binding, const struct binding *previous)
{
    const struct monitor_rules *rules = binding->rules;
    struct monitor_state *state = monitor_state(binding);
    const struct past_action *manual = monitor_manual(state);

    if (previous && previous->policy != binding->policy)
        state->paced.reason = NULL;
    if (manual || !previous || !state->has_answered) {
        state->paced.limit =
            manual ? within_bounds(&rules->bounds, manual->limit) : rules->start_limit;
        return;
    }
    const struct monitor_rules *before = previous->rules;
    int64_t paced_before = state->paced.limit;
    if ((rules->enabled && !before->enabled) || (before->observe && !rules->observe))
        state->paced.limit = state->answered;
    state->paced.limit = within_bounds(&rules->bounds, state->paced.limit);
    state->moved_by_reload |= state->paced.limit != paced_before;
}

/* Otherwise it starts from pacing's own limit, as it would if it were swapped in. */
static bool shadow_goes_on(const struct binding *binding, const struct binding *previous)
{
    return binding->shadow && previous && previous->shadow &&
           monitor_state(binding)->has_answered &&
           monitor_enforces(binding->rules) == monitor_enforces(previous->rules) &&
           !strcmp(binding->shadow->policy->descriptor->name,
                   previous->shadow->policy->descriptor->name);
}

static bool has_same_rules(const struct binding *binding, const struct binding *previous)
{
    const struct monitor_rules *rules = binding->rules;
    const struct monitor_rules *before = previous->rules;

    /* Writing `busy` at its default changes no value, but makes the main signal count. */
    return binding->policy == previous->policy && rules->signals.count == before->signals.count &&
           rules->signals.members[0].busy == before->signals.members[0].busy &&
           rules->force_min_at.known == before->force_min_at.known &&
           value_trees_are_same(binding->library_keys, previous->library_keys) &&
           value_trees_are_same(binding->policy_keys, previous->policy_keys);
}

static void adopt_stops(const struct monitor_rules *rules, struct monitor_state *state)
{
    bool allowed_no_work = monitor_allows_no_work(state);
    int unread = signals_first_unread(&rules->signals, &state->signals);

    state->is_stopped = signals_have_stopped(&rules->signals, &state->signals) ||
                        monitor_has_members_stop(rules, state);
    state->awaits_reading = unread != TIDEGATE_NONE;
    if (state->awaits_reading && !state->is_stopped)
        state->signals.governing = (size_t)unread;
    state->moved_by_reload |= allowed_no_work && !monitor_allows_no_work(state);
}

static void adopt(struct binding *binding, const struct binding *previous)
{
    const struct monitor_rules *rules = binding->rules;
    struct monitor_state *state = monitor_state(binding);

    adopt_controller(binding, previous);
    if (!shadow_goes_on(binding, previous))
        state->shadow =
            (struct controller){.limit = state->paced.limit, .failures = state->shadow.failures};
    state->shadow.limit = within_bounds(&rules->bounds, state->shadow.limit);
    state->shadow.reason = NULL;
    if (previous) {
        const struct monitor_rules *before = previous->rules;

        if (!signals_adopt(&rules->signals, &before->signals, &state->signals))
            history_forget_signals(&state->history);
        (void)signals_adopt(&rules->signals, &before->signals, &state->member.signals);
        day_adopt(&state->day, &rules->signals, &before->signals);
        state->has_new_rules |= !has_same_rules(binding, previous);
    }
    adopt_stops(rules, state);
    monitor_adopt_clients(binding, previous);
}

static void discard(void *memory)
{
    struct monitor_state *state = memory;

    history_free(&state->history);
    day_free(&state->day);
    clients_forget_all(&state->clients);
}

const struct kind monitor_kind = {
    .section = SECTION_MONITORS,
    .hook_id = TIDEGATE_MONITOR_HOOK,
    .settings = monitor_settings,
    .metrics = monitor_metrics,
    .takes_shadow = true,
    .state_size = sizeof(struct monitor_state),
    .calls_are_whole = calls_are_whole,
    .prepare = monitor_prepare,
    .restore = monitor_restore,
    .adopt = adopt,
    .catch_up = monitor_catch_up,
    .publish = monitor_publish,
    .discard = discard,
};
