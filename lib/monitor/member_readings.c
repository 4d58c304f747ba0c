/* A member's tick, up to where its readings have become the whole fleet's. */
#include "monitor/monitor.h"

#include <string.h>

static void record_work(const struct binding *binding, const struct tidegate_readings *given)
{
    struct monitor_state *state = monitor_state(binding);
    struct membership *member = &state->member;
    struct tidegate_readings work = {.used = reading_usable(given->used),
                                     .remaining = reading_usable(given->remaining)};

    member->hosts_used = work.used;
    /* With no ticks of its own and no actuators, it has only its clients. */
    if (!work.used.known && !membership_reads(member) && !member->heard.has_actuators)
        work.used = (struct tidegate_reading){true, state->clock.elapsed < member->checking_until
                                                        ? (double)monitor_share(binding)
                                                        : 0};
    if (shared_budget_has_started(&state->clients.budget))
        monitor_add_client_readings(&state->clients, NULL, &work);
    member->own.used = work.used;
    member->own.remaining = work.remaining;
    member->own.demand = reading_usable(given->demand);
    member->own.quota_use = reading_usable(SIZED_GET(given, quota_use));
}

static struct tidegate_member_readings merge(const struct monitor_rules *rules,
                                             const struct monitor_state *state)
{
    const struct membership *member = &state->member;
    struct tidegate_member_readings all =
        membership_readings(member, &rules->signals, state->clock.elapsed);

    if (state->clock.elapsed >= member->heard_until || !member->others.member_count)
        return all;
    tidegate_merge_readings(&all, &member->others);
    /* The leader's sums include this member's. */
    if (!member->heard.leads) {
        all.used = member->others.used;
        all.remaining = member->others.remaining;
    }
    return all;
}

/* Members measure at different times, so the worst reading has no one age. */
static void copy_backlog_hints(const struct tidegate_readings *given, struct fleet_readings *fleet)
{
    const struct tidegate_hint *hints = SIZED_GET(given, hints);
    size_t *count = &fleet->readings.hint_count;

    for (size_t index = 0; hints && index < given->hint_count; index++)
        if (hints[index].is_backlog && *count <= TIDEGATE_SIGNALS_MAX)
            fleet->hints[(*count)++] =
                (struct tidegate_hint){.name = hints[index].name, .is_backlog = true};
}

const struct tidegate_readings *monitor_fleet_readings(const struct binding *binding,
                                                       const struct tidegate_readings *given,
                                                       struct fleet_readings *fleet)
{
    static const struct tidegate_readings none = {.size = sizeof none};
    const struct monitor_rules *rules = binding->rules;
    struct monitor_state *state = monitor_state(binding);
    struct membership *member = &state->member;
    struct tidegate_readings *readings = &fleet->readings;

    if (given)
        membership_record(member, &rules->signals, given, rules->force_min_at.known,
                          state->clock.elapsed);
    record_work(binding, given ? given : &none);
    fleet->all = merge(rules, state);
    member->ticked_at = state->clock.elapsed;
    member->is_partial = fleet->all.is_partial;
    member->is_stale = fleet->all.is_stale;
    *readings = (struct tidegate_readings){
        .size = sizeof *readings,
        .override = fleet->all.override,
        .used = fleet->all.used,
        .demand = fleet->all.demand,
        .remaining = fleet->all.remaining,
        .signals = fleet->signals,
        .hints = fleet->hints,
        .quota_use = fleet->all.quota_use,
    };
    for (size_t index = 0; index < fleet->all.signal_count; index++) {
        const struct tidegate_member_signal *signal = &fleet->all.signals[index];

        if (!strcmp(signal->name, MAIN_SIGNAL))
            readings->signal = signal->reading;
        else
            fleet->signals[readings->signal_count++] =
                (struct tidegate_signal){signal->name, signal->reading};
    }
    copy_backlog_hints(given ? given : &none, fleet);
    return readings;
}
