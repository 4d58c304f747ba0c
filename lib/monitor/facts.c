/* How a monitor stands between ticks, for the rules, clients and gates that depend on it. */
#include "monitor/monitor.h"

#include <string.h>

uint32_t monitor_standing_action(const struct monitor_rules *rules,
                                 const struct monitor_state *state)
{
    if (!monitor_enforces(rules))
        return rules->enabled ? TIDEGATE_OBSERVE : TIDEGATE_OFF;
    if (monitor_allows_no_work(state))
        return TIDEGATE_STOP;
    uint32_t action = state->paced.action;
    bool is_a_move = action == TIDEGATE_UP || action == TIDEGATE_DOWN;
    bool has_lapsed = !state->has_ticked || action == TIDEGATE_MANUAL || action == TIDEGATE_OFF ||
                      action == TIDEGATE_STOP || (is_a_move && state->moved_by_reload);
    if (!has_lapsed)
        return action;
    return monitor_governing(state)->raw.known ? TIDEGATE_HOLD : TIDEGATE_UNAVAILABLE;
}

void monitor_read_facts(const struct binding *binding, int64_t elapsed,
                        struct tidegate_monitor_facts *facts)
{
    const struct monitor_rules *rules = binding->rules;
    const struct monitor_state *state = monitor_state(binding);
    bool is_manual = monitor_manual(state) && !monitor_manual_has_run_out(state, elapsed);

    *facts = (struct tidegate_monitor_facts){
        .size = sizeof *facts,
        .action = is_manual ? TIDEGATE_MANUAL : monitor_standing_action(rules, state),
        .limit = is_manual ? monitor_manual(state)->limit : monitor_own_limit(rules, state),
        .min_limit = rules->bounds.min_limit,
        .max_limit = rules->bounds.max_limit,
        .stale_after = rules->signals.stale_after,
        .force_min_at = rules->force_min_at,
        .override = state->override,
        .override_age = elapsed - state->override_at,
        .signal_count = rules->signals.count,
        .governing = state->signals.governing,
    };
    for (size_t index = 0; index < rules->signals.count; index++) {
        const struct signal_rule *rule = &rules->signals.members[index];
        const struct signal_state *signal = &state->signals.members[index];
        struct tidegate_signal_facts *each = &facts->signals[index];

        memcpy(each->name, signal_name(rule), strnlen(signal_name(rule), TIDEGATE_NAME_MAX));
        each->busy = rule->busy;
        each->stop_at = rule->stop_at;
        each->raw = signal->raw;
        each->smoothed = signal->smoothed;
        each->age = elapsed - signal->measured_at;
    }
}

static struct monitor_view view_of(const struct binding *binding,
                                   const struct instance_clock *asker)
{
    const struct monitor_state *state = monitor_state(binding);
    struct instance_clock clock = clock_peek(state->clock, binding->instance->library,
                                             asker->host_keeps_time ? asker->now : TIDEGATE_NOW);
    struct monitor_view view = {.enforces = monitor_enforces(binding->rules)};

    monitor_read_facts(binding, clock.elapsed, &view.facts);
    if (view.facts.action == TIDEGATE_MANUAL && !view.facts.limit)
        view.hold = "is paused";
    else if (view.enforces && state->is_stopped)
        view.hold = "sees overload";
    else if (view.enforces && (state->awaits_reading || (state->member.lacks_first_reading &&
                                                         membership_reads(&state->member))))
        view.hold = "has not yet read a signal that has a stop_at";
    else if (monitor_is_member(binding) && !state->member.has_had_share)
        view.hold = "has not yet heard from its fleet";
    return view;
}

struct monitor_view monitor_view(struct instance *instance, const struct instance_clock *asker)
{
    const struct binding *binding = instance_lock(instance);
    struct monitor_view view = binding ? view_of(binding, asker) : (struct monitor_view){0};

    instance_unlock(instance);
    return view;
}

bool monitor_has_signal(const struct monitor_rules *rules, const struct monitor_state *state)
{
    return monitor_governing(state)->raw.known && !monitor_is_stale(rules, state);
}

/* A signal that lowers the limit governs even while another is missing. */
static bool has_every_signal(const struct monitor_rules *rules, const struct monitor_state *state)
{
    for (size_t index = 0; index < rules->signals.count; index++)
        if (!state->signals.members[index].raw.known)
            return false;
    return !monitor_is_stale(rules, state);
}

static uint32_t hold_on_clients(const struct monitor_rules *rules,
                                const struct monitor_state *state)
{
    if (monitor_manual(state))
        return monitor_manual(state)->limit ? TIDEGATE_MAY_WORK : TIDEGATE_HELD_BY_PAUSE;
    if (!monitor_enforces(rules))
        return TIDEGATE_MAY_WORK;
    if (monitor_allows_no_work(state) &&
        (monitor_has_signal(rules, state) || monitor_governing(state)->smoothed.known ||
         state->member.heard.is_stopped))
        return TIDEGATE_HELD_BY_STOP;
    return has_every_signal(rules, state) ? TIDEGATE_MAY_WORK : TIDEGATE_HELD_WITHOUT_SIGNAL;
}

/* A member's clients wait for its own signals, whatever the others can read. */
static bool member_lacks_signal(const struct monitor_rules *rules,
                                const struct monitor_state *state)
{
    const struct membership *member = &state->member;

    return monitor_enforces(rules) && !monitor_manual(state) && membership_reads(member) &&
           (member->lacks_signal ||
            state->clock.elapsed - member->read_at > rules->signals.stale_after);
}

uint32_t monitor_hold_on_clients(const struct binding *binding)
{
    const struct monitor_state *state = monitor_state(binding);
    uint32_t hold = hold_on_clients(binding->rules, state);

    if (hold != TIDEGATE_MAY_WORK || !monitor_is_member(binding))
        return hold;
    if (!state->member.has_had_share || member_lacks_signal(binding->rules, state))
        return TIDEGATE_HELD_WITHOUT_SIGNAL;
    return monitor_share(binding) ? TIDEGATE_MAY_WORK : TIDEGATE_SHARE_USED;
}

void monitor_limit_clients(const struct binding *binding)
{
    struct monitor_state *state = monitor_state(binding);
    bool is_held = monitor_hold_on_clients(binding) != TIDEGATE_MAY_WORK;

    shared_budget_set_limit(&state->clients.budget, is_held ? 0 : monitor_share(binding));
}
