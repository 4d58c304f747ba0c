/* One tick, from a host's readings to the limit that it applies. */
#include "core/instance.h"
#include "core/retirement.h"
#include "monitor/monitor.h"

struct tidegate_monitor *tidegate_monitor_open(struct tidegate *library, const char *name)
{
    return (struct tidegate_monitor *)instance_open(library, SECTION_MONITORS, name);
}

void tidegate_monitor_close(struct tidegate_monitor *monitor)
{
    instance_close(instance_of(monitor));
}

const char *tidegate_action_name(uint32_t action)
{
    static const char *const names[ACTION_COUNT] = {
        [TIDEGATE_HOLD] = "hold",
        [TIDEGATE_UP] = "up",
        [TIDEGATE_DOWN] = "down",
        [TIDEGATE_FORCE_MIN] = "force_min",
        [TIDEGATE_UNAVAILABLE] = "unavailable",
        [TIDEGATE_OFF] = "off",
        [TIDEGATE_OBSERVE] = "observe",
        [TIDEGATE_MANUAL] = "manual",
        [TIDEGATE_STOP] = "stop",
    };

    return action < ACTION_COUNT ? names[action] : "unknown";
}

/* What the policy in force and its shadow are both told. */
struct facts {
    const struct monitor_rules *rules;
    const struct monitor_state *state;
    struct tidegate_readings readings; /* usable ones, with the worst signal as the main one */
    struct signal_summary signals;
    int64_t applied;
    bool is_stopped;
    bool follows; /* it is a member of a fleet, and not the leader */
};

static bool is_possible(const struct tidegate_decision *decision, int64_t limit)
{
    return (decision->action == TIDEGATE_HOLD && decision->limit == limit) ||
           (decision->action == TIDEGATE_UP && decision->limit >= limit) ||
           (decision->action == TIDEGATE_DOWN && decision->limit <= limit);
}

/* NULL if there is none. An override is optional, so only a host that has given one can lose it. */
static const char *reason_not_to_rise(const struct facts *facts)
{
    if (facts->state->override.known && !facts->readings.override.known)
        return "the override is missing";
    if (facts->state->member.is_partial)
        return "a member of the fleet lacks a reading";
    return facts->signals.is_overdue ? "waiting for a new sample" : NULL;
}

static uint32_t ask_policy(const struct binding *binding, const struct facts *facts,
                           struct controller *controller)
{
    const struct tidegate_monitor_calls *calls = binding->hook->calls;
    int64_t elapsed = facts->state->clock.elapsed;
    struct tidegate_decision decision = {.size = sizeof decision, .limit = controller->limit};
    const struct tidegate_tick tick = {
        .size = sizeof tick,
        .config = binding->config,
        .bounds = &facts->rules->bounds,
        .readings = &facts->readings,
        .smoothed = facts->signals.smoothed,
        .limit = controller->limit,
        .elapsed = facts->state->has_had_signal ? elapsed - facts->state->signal_at : 0,
        .scratch = binding_scratch(binding),
        .metrics = binding->metrics,
        .applied = facts->applied,
        .sample_count = facts->signals.pacing_count,
        .samples = facts->signals.pacing,
        .last_action = controller->action,
    };

    controller->is_failing = calls->decide(&tick, &decision) != TIDEGATE_OK ||
                             !is_possible(&decision, controller->limit);
    controller->failures += controller->is_failing;
    /* With a signal missing, the others can show overload, but not that there is room. */
    if (controller->is_failing ||
        (facts->signals.missing != TIDEGATE_NONE && decision.action != TIDEGATE_DOWN))
        return TIDEGATE_UNAVAILABLE;
    if (decision.action == TIDEGATE_UP && reason_not_to_rise(facts)) {
        controller->reason = reason_not_to_rise(facts);
        return TIDEGATE_HOLD;
    }
    controller->limit = within_bounds(&facts->rules->bounds, decision.limit);
    controller->reason = decision.reason;
    return decision.action;
}

static uint32_t follow_leader(const struct facts *facts, struct controller *controller)
{
    controller->reason = "following the fleet's leader";
    return facts->signals.missing == TIDEGATE_NONE ? TIDEGATE_HOLD : TIDEGATE_UNAVAILABLE;
}

static bool is_stale(const struct facts *facts)
{
    const struct monitor_state *state = facts->state;
    int missing = facts->signals.missing;

    return state->member.is_stale ||
           (missing != TIDEGATE_NONE &&
            state->clock.elapsed - state->signals.members[missing].measured_at >=
                facts->rules->signals.stale_after);
}

static bool forces_min(const struct monitor_rules *rules, struct tidegate_reading override)
{
    return rules->force_min_at.known && override.known &&
           override.value >= rules->force_min_at.value;
}

/* Moves the controller's limit, and returns the rule that did. The first that applies decides: an
 * operator's limit, `enabled = false`, a stop, the override, and last the policy. After the
 * policy, a signal that has been missing for `stale_after` caps the limit as `on_stale` says. */
static uint32_t decide(const struct binding *binding, const struct facts *facts,
                       struct controller *controller)
{
    const struct monitor_rules *rules = facts->rules;
    const struct monitor_state *state = facts->state;
    const struct signal_summary *signals = &facts->signals;

    controller->before = monitor_allows_no_work(state) ? 0 : controller->limit;
    controller->is_capped = false;
    if (monitor_manual(state))
        return TIDEGATE_MANUAL;
    if (!rules->enabled)
        return TIDEGATE_OFF;
    /* Work restarts from the floor, even if a resume or a reload has moved the limit since. */
    if (state->is_stopped)
        controller->limit = rules->bounds.min_limit;
    if (facts->is_stopped || forces_min(rules, facts->readings.override)) {
        controller->limit = rules->bounds.min_limit;
        return !facts->is_stopped && signals->unread == TIDEGATE_NONE ? TIDEGATE_FORCE_MIN
                                                                      : TIDEGATE_STOP;
    }
    uint32_t action = TIDEGATE_STOP;
    if (signals->unread == TIDEGATE_NONE && facts->follows)
        action = follow_leader(facts, controller);
    else if (signals->unread == TIDEGATE_NONE)
        action = signals->worst == TIDEGATE_NONE ? TIDEGATE_UNAVAILABLE
                                                 : ask_policy(binding, facts, controller);
    controller->is_capped = controller->limit > rules->stale_limit && is_stale(facts);
    if (controller->is_capped)
        controller->limit = rules->stale_limit;
    return action;
}

static size_t governing_signal(const struct signal_summary *signals,
                               const struct controller *controller)
{
    if (signals->stopped != TIDEGATE_NONE)
        return (size_t)signals->stopped;
    if (signals->unread != TIDEGATE_NONE)
        return (size_t)signals->unread;
    bool is_blind = signals->worst == TIDEGATE_NONE ||
                    (signals->missing != TIDEGATE_NONE &&
                     (controller->is_capped || controller->action != TIDEGATE_DOWN));
    return (size_t)(is_blind ? signals->missing : signals->worst);
}

/* What a policy is told was in force. The 0 before a first reading is hidden from it, so that it
 * starts from `limit`. */
static int64_t applied_limit(const struct monitor_rules *rules, const struct monitor_state *state)
{
    bool only_awaits = state->awaits_reading && !state->is_stopped && monitor_enforces(rules) &&
                       !monitor_manual(state);

    return only_awaits ? state->paced.limit : monitor_limit(rules, state);
}

static void add_to_day(const struct monitor_rules *rules, struct monitor_state *state,
                       struct tidegate_reading used)
{
    if (day_wants_sample(&state->day, &state->clock)) {
        day_add_sample(&state->day, &state->clock, &rules->signals, &state->signals, used,
                       state->answered);
        state->day.open.was_stopped |= state->is_stopped && !state->answered;
    }
    if (used.value > 0)
        state->day.open.has_worked = true;
}

static void tick(const struct binding *binding, const struct tidegate_readings *given,
                 bool is_member, struct tidegate_pace *pace)
{
    const struct monitor_rules *rules = binding->rules;
    struct monitor_state *state = monitor_state(binding);
    struct facts facts;

    facts.rules = rules;
    facts.state = state;
    facts.applied = applied_limit(rules, state);
    signals_record(&rules->signals, given, state->clock.elapsed, &state->signals, &facts.signals);
    facts.is_stopped = facts.signals.stopped != TIDEGATE_NONE ||
                       (is_member && monitor_has_members_stop(rules, state));
    facts.follows = is_member && !membership_leads(&state->member, state->clock.elapsed);
    facts.readings = (struct tidegate_readings){
        .size = sizeof facts.readings,
        .signal = {true, facts.signals.raw},
        .override = reading_usable(given->override),
        .used = reading_usable(given->used),
        .demand = reading_usable(given->demand),
        .remaining = reading_usable(given->remaining),
        .quota_use = reading_usable(SIZED_GET(given, quota_use)),
    };

    if (!is_member && shared_budget_has_started(&state->clients.budget))
        monitor_add_client_readings(&state->clients, &state->forecast, &facts.readings);
    if (facts.readings.override.known) {
        state->override = facts.readings.override;
        state->override_at = state->clock.elapsed;
    }
    state->override.known &= rules->force_min_at.known;

    uint64_t failures = state->paced.failures;
    state->paced.action = decide(binding, &facts, &state->paced);
    if (binding->shadow)
        state->shadow.action = decide(binding->shadow, &facts, &state->shadow);
    if (failures == state->paced.failures)
        signals_average(&rules->signals, &facts.signals, state->clock.elapsed, &state->signals);
    if (facts.signals.worst != TIDEGATE_NONE) {
        state->has_had_signal = true;
        state->signal_at = state->clock.elapsed;
    }
    if (facts.readings.remaining.known)
        forecast_add(&state->forecast, facts.readings.remaining.value, state->clock.elapsed);
    state->signals.governing = governing_signal(&facts.signals, &state->paced);
    state->is_stopped = facts.is_stopped;
    state->awaits_reading = facts.signals.unread != TIDEGATE_NONE;
    state->has_ticked = state->has_answered = true;
    state->moved_by_reload = state->has_new_rules = false;
    state->ticks[state->paced.action]++;
    state->answered = monitor_limit(rules, state);

    bool observed = rules->enabled && rules->observe && state->paced.action != TIDEGATE_MANUAL;
    pace->action = observed ? TIDEGATE_OBSERVE : state->paced.action;
    pace->limit = state->answered;
    pace->would = monitor_would(rules, state, &state->paced);
    pace->smoothed = monitor_governing(state)->smoothed;
    pace->shadow = binding->shadow ? monitor_would(rules, state, &state->shadow) : TIDEGATE_NONE;
    /* One that was too old is recorded as missing, or a replay would act on it. */
    facts.readings.signal = rules->signals.members[0].name ? reading_usable(given->signal)
                                                           : state->signals.members[0].raw;
    history_add_tick(&state->history, state->clock.now, &facts.readings, pace);
    if (rules->signals.members[rules->signals.count - 1].name)
        history_add_signals(&state->history, &rules->signals, &state->signals);
    add_to_day(rules, state, facts.readings.used);
}

void monitor_tick(const struct binding *binding, const struct tidegate_readings *given,
                  struct tidegate_pace *pace)
{
    struct fleet_readings room;
    bool is_member = monitor_is_member(binding);

    tick(binding, is_member ? monitor_fleet_readings(binding, given, &room) : given, is_member,
         pace);
    if (is_member)
        pace->limit = monitor_share(binding);
}

int tidegate_monitor_tick(struct tidegate_monitor *monitor, int64_t now,
                          const struct tidegate_readings *readings, struct tidegate_pace *pace,
                          struct tidegate_error *error)
{
    struct instance *instance = instance_of(monitor);

    if (!sized_is_understood(readings))
        return library_refuse_size("tidegate_readings", error);
    if (!sized_is_whole(pace))
        return library_refuse_size("tidegate_pace", error);

    const struct binding *binding = instance_lock(instance);
    if (!binding) {
        const struct tidegate_pace last = {.action = TIDEGATE_UNAVAILABLE,
                                           .limit = instance->last_limit,
                                           .would = instance->last_limit,
                                           .shadow = TIDEGATE_NONE};
        sized_give(pace, &last);
        instance_unlock(instance);
        return instance_not_found(instance, error);
    }
    struct monitor_state *state = monitor_state(binding);
    bool was_failing = state->paced.is_failing;
    monitor_advance(binding, now);
    struct tidegate_pace answer = {.size = sizeof answer};
    monitor_tick(binding, readings, &answer);
    sized_give(pace, &answer);
    instance->last_limit = pace->limit;
    bool began_failing = state->paced.is_failing && !was_failing;
    monitor_unlock(instance);

    retired_collect(instance->library);
    if (began_failing)
        library_log(instance->library, TIDEGATE_LOG_ERROR,
                    "monitor %s: its policy failed or gave an impossible answer; the limit holds",
                    instance->name);
    return TIDEGATE_OK;
}

int tidegate_monitor_limit(struct tidegate_monitor *monitor, int64_t now, int64_t *limit,
                           struct tidegate_error *error)
{
    struct instance *instance = instance_of(monitor);
    const struct binding *binding = monitor_lock_to_read(instance, now);

    if (binding)
        instance->last_limit = monitor_share(binding);
    *limit = instance->last_limit;
    monitor_unlock(instance);
    return binding ? TIDEGATE_OK : instance_not_found(instance, error);
}
