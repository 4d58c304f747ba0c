/* One tick, from a host's readings to the limit that it applies. */
#include "instance.h"
#include "monitor/monitor.h"
#include "retirement.h"

#include <float.h>
#include <sys/param.h>

struct tidegate_monitor *tidegate_monitor_open(struct tidegate *library, const char *name)
{
    return (struct tidegate_monitor *)instance_open(library, SECTION_MONITORS, name);
}

void tidegate_monitor_close(struct tidegate_monitor *monitor)
{
    instance_close((struct instance *)monitor);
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
    };

    return action < ACTION_COUNT ? names[action] : "unknown";
}

static struct tidegate_reading usable(struct tidegate_reading reading)
{
    bool known = reading.known && reading.value >= 0 && reading.value <= DBL_MAX;

    return (struct tidegate_reading){known, known ? reading.value : 0};
}

static double average_with(const struct monitor_rules *rules, const struct monitor_state *state,
                           double signal)
{
    if (!state->smoothed.known || !rules->smoothing)
        return signal;
    double since = (double)(state->clock.elapsed - state->sampled_at);
    double weight = since / ((double)rules->smoothing + since);
    return state->smoothed.value + weight * (signal - state->smoothed.value);
}

static bool is_possible(const struct tidegate_decision *decision, int64_t limit)
{
    return (decision->action == TIDEGATE_HOLD && decision->limit == limit) ||
           (decision->action == TIDEGATE_UP && decision->limit >= limit) ||
           (decision->action == TIDEGATE_DOWN && decision->limit <= limit);
}

static uint32_t ask_policy(const struct binding *binding, const struct tidegate_readings *readings,
                           double smoothed)
{
    const struct tidegate_monitor_calls *calls = binding->hook->calls;
    const struct monitor_rules *rules = binding->rules;
    struct monitor_state *state = monitor_state(binding);
    struct tidegate_decision decision = {.size = sizeof decision, .limit = state->paced};
    const struct tidegate_tick tick = {
        .size = sizeof tick,
        .config = binding->config,
        .bounds = &rules->bounds,
        .readings = readings,
        .smoothed = smoothed,
        .limit = state->paced,
        .elapsed = state->smoothed.known ? state->clock.elapsed - state->heard_at : 0,
        .scratch = binding_scratch(binding),
        .metrics = binding->metrics,
    };

    state->policy_is_failing =
        calls->decide(&tick, &decision) != TIDEGATE_OK || !is_possible(&decision, state->paced);
    if (state->policy_is_failing) {
        state->policy_failures++;
        return TIDEGATE_UNAVAILABLE;
    }
    state->paced = within_bounds(&rules->bounds, decision.limit);
    state->policy_reason = decision.reason;
    return decision.action;
}

/* Moves `paced`, and returns the rule that did. The rules are in order of rank. */
static uint32_t decide(const struct binding *binding, const struct tidegate_readings *readings,
                       double smoothed)
{
    const struct monitor_rules *rules = binding->rules;
    struct monitor_state *state = monitor_state(binding);

    if (monitor_manual(state))
        return TIDEGATE_MANUAL;
    if (!rules->enabled)
        return TIDEGATE_OFF;
    if (rules->force_min_at.known && readings->override.known &&
        readings->override.value >= rules->force_min_at.value) {
        state->paced = rules->bounds.min_limit;
        return TIDEGATE_FORCE_MIN;
    }
    if (readings->signal.known)
        return ask_policy(binding, readings, smoothed);
    if (state->clock.elapsed - state->heard_at >= rules->stale_after)
        state->paced = MIN(state->paced, rules->stale_limit);
    return TIDEGATE_UNAVAILABLE;
}

static void tick(const struct binding *binding, const struct tidegate_readings *readings,
                 struct tidegate_pace *pace)
{
    const struct monitor_rules *rules = binding->rules;
    struct monitor_state *state = monitor_state(binding);
    double smoothed = average_with(rules, state, readings->signal.value);

    if (!state->has_ticked)
        state->heard_at = state->clock.elapsed;
    state->has_ticked = true;
    state->has_answered = true;
    state->moved_by_reload = false;
    state->action = decide(binding, readings, smoothed);
    state->ticks[state->action]++;
    state->answered = monitor_limit(rules, state);
    state->signal = readings->signal;
    if (readings->signal.known)
        state->heard_at = state->clock.elapsed;
    if (readings->signal.known && state->action != TIDEGATE_UNAVAILABLE) {
        state->smoothed = (struct tidegate_reading){true, smoothed};
        state->sampled_at = state->clock.elapsed;
    }

    bool observed = rules->enabled && rules->observe && state->action != TIDEGATE_MANUAL;
    pace->action = observed ? TIDEGATE_OBSERVE : state->action;
    pace->limit = state->answered;
    pace->would = rules->enabled ? state->paced : rules->static_limit;
    pace->smoothed = state->smoothed;
    history_add_tick(&state->history, state->clock.now, readings, pace);
}

int tidegate_monitor_tick(struct tidegate_monitor *monitor, int64_t now,
                          const struct tidegate_readings *given, struct tidegate_pace *pace,
                          struct tidegate_error *error)
{
    struct instance *instance = (struct instance *)monitor;

    if (given->size < sizeof *given)
        return library_refuse_size("tidegate_readings", error);
    if (pace->size < sizeof *pace)
        return library_refuse_size("tidegate_pace", error);
    const struct tidegate_readings readings = {
        .size = sizeof readings,
        .signal = usable(given->signal),
        .override = usable(given->override),
        .used = usable(given->used),
        .demand = usable(given->demand),
    };

    const struct binding *binding = instance_lock(instance);
    if (!binding) {
        *pace = (struct tidegate_pace){.size = pace->size,
                                       .action = TIDEGATE_UNAVAILABLE,
                                       .limit = instance->last_limit,
                                       .would = instance->last_limit};
        instance_unlock(instance);
        return instance_not_found(instance, error);
    }
    struct monitor_state *state = monitor_state(binding);
    bool was_failing = state->policy_is_failing;
    monitor_advance(binding, now);
    tick(binding, &readings, pace);
    instance->last_limit = pace->limit;
    bool began_failing = state->policy_is_failing && !was_failing;
    instance_unlock(instance);

    retired_collect(instance->library);
    if (began_failing)
        library_log(instance->library, TIDEGATE_LOG_ERROR,
                    "monitor %s: its policy failed or gave an impossible answer; the limit holds",
                    instance->name);
    return TIDEGATE_OK;
}
