#include "metrics/snapshot.h"
#include "monitor/monitor.h"

#include <math.h>

enum {
    ACTIVE,
    MANUAL,
    LIMIT,
    PACED_LIMIT,
    MIN_LIMIT,
    MAX_LIMIT,
    BUSY,
    SIGNAL,
    SMOOTHED_SIGNAL,
    TICKS,
    POLICY_FAILURES,
    PRESSURE,
    GOVERNING,
    REMAINING,
    FINISH,
    DEADLINE,
    AT_RISK,
    SHADOW_LIMIT,
    SHADOW_FAILURES,
    CLIENTS,
    CLIENT_HELD,
    CLIENT_HELD_TIME,
    CLIENT_WORK,
};

const struct tidegate_metric monitor_metrics[] = {
    [ACTIVE] = TIDEGATE_METRIC("tidegate_monitor_active", TIDEGATE_GAUGE,
                               "1 while the monitor is enabled and not just observing."),
    [MANUAL] = TIDEGATE_METRIC("tidegate_monitor_manual", TIDEGATE_GAUGE,
                               "1 while an operator's limit or pause is in force."),
    [LIMIT] = TIDEGATE_METRIC("tidegate_monitor_limit", TIDEGATE_GAUGE, "The limit in force."),
    [PACED_LIMIT] = TIDEGATE_METRIC("tidegate_monitor_paced_limit", TIDEGATE_GAUGE,
                                    "Pacing's own limit, in force or not."),
    [MIN_LIMIT] = TIDEGATE_METRIC("tidegate_monitor_min_limit", TIDEGATE_GAUGE, "The floor."),
    [MAX_LIMIT] = TIDEGATE_METRIC("tidegate_monitor_max_limit", TIDEGATE_GAUGE, "The ceiling."),
    [BUSY] = TIDEGATE_METRIC("tidegate_monitor_busy_level", TIDEGATE_GAUGE,
                             "The level that the signal should stay under."),
    [SIGNAL] = TIDEGATE_METRIC("tidegate_monitor_signal", TIDEGATE_GAUGE,
                               "The last tick's raw signal; NaN if it was missing."),
    [SMOOTHED_SIGNAL] = TIDEGATE_METRIC("tidegate_monitor_smoothed_signal", TIDEGATE_GAUGE,
                                        "The signal's moving average; NaN before any signal."),
    [TICKS] = TIDEGATE_METRIC("tidegate_monitor_ticks_total", TIDEGATE_COUNTER,
                              "Ticks, by `action`: the rule that fired."),
    [POLICY_FAILURES] = TIDEGATE_METRIC("tidegate_monitor_policy_failures_total", TIDEGATE_COUNTER,
                                        "Ticks on which the policy failed and the limit held."),
    [PRESSURE] = TIDEGATE_METRIC("tidegate_monitor_signal_ratio", TIDEGATE_GAUGE,
                                 "With several signals, the last reading over its busy level or a "
                                 "guard's `stop_at`, by `signal`."),
    [GOVERNING] = TIDEGATE_METRIC(
        "tidegate_monitor_signal_governs", TIDEGATE_GAUGE,
        "With several signals, 1 for the one that the other gauges show, by `signal`."),
    [REMAINING] = TIDEGATE_METRIC("tidegate_monitor_work_remaining", TIDEGATE_GAUGE,
                                  "The work that is left, once a tick has said."),
    [FINISH] = TIDEGATE_METRIC("tidegate_monitor_finish_timestamp_seconds", TIDEGATE_GAUGE,
                               "When it is forecast to be done; NaN with no progress."),
    [DEADLINE] = TIDEGATE_METRIC("tidegate_monitor_deadline_timestamp_seconds", TIDEGATE_GAUGE,
                                 "When it should be done, if that is set."),
    [AT_RISK] = TIDEGATE_METRIC("tidegate_monitor_deadline_at_risk", TIDEGATE_GAUGE,
                                "1 while the forecast misses the deadline."),
    [SHADOW_LIMIT] = TIDEGATE_METRIC("tidegate_monitor_shadow_limit", TIDEGATE_GAUGE,
                                     "What the shadow would answer, by `policy`."),
    [SHADOW_FAILURES] = TIDEGATE_METRIC("tidegate_monitor_shadow_failures_total", TIDEGATE_COUNTER,
                                        "Ticks on which the shadow policy failed."),
    [CLIENTS] = TIDEGATE_METRIC("tidegate_monitor_clients", TIDEGATE_GAUGE,
                                "Clients that share the limit, once any has asked, by `state`: "
                                "working, held or silent."),
    [CLIENT_HELD] = TIDEGATE_METRIC("tidegate_monitor_client_held", TIDEGATE_GAUGE,
                                    "1 while a client is told to wait, for up to 32, by `client`."),
    [CLIENT_HELD_TIME] =
        TIDEGATE_METRIC("tidegate_monitor_client_held_seconds_total", TIDEGATE_COUNTER,
                        "The time that it has waited, by `client`."),
    [CLIENT_WORK] = TIDEGATE_METRIC("tidegate_monitor_client_work_total", TIDEGATE_COUNTER,
                                    "Its units of work, or seconds under /check, by `client`."),
    {0},
};

static double value_or_nan(struct tidegate_reading reading)
{
    return reading.known ? reading.value : (double)NAN;
}

static double level_of(const struct signal_rule *rule)
{
    return signal_is_guard(rule) ? rule->stop_at.value : rule->busy;
}

static void publish_signals(const struct signal_rules *rules, const struct signal_states *states,
                            struct sample_writer *writer)
{
    for (size_t index = 0; rules->members[rules->count - 1].name && index < rules->count; index++) {
        const struct signal_rule *rule = &rules->members[index];
        const struct tidegate_label label = {"signal", signal_name(rule)};

        sample_add_labelled(writer, &monitor_metrics[PRESSURE],
                            value_or_nan(states->members[index].raw) / level_of(rule), &label, 1);
        sample_add_labelled(writer, &monitor_metrics[GOVERNING], index == states->governing, &label,
                            1);
    }
}

static void publish_forecast(int64_t deadline, const struct monitor_state *state,
                             struct sample_writer *writer)
{
    int64_t finish = forecast_finish(&state->forecast, &state->clock);

    if (state->forecast.remaining.known) {
        sample_add(writer, &monitor_metrics[REMAINING], state->forecast.remaining.value);
        sample_add(writer, &monitor_metrics[FINISH],
                   finish == TIDEGATE_NONE ? (double)NAN : (double)finish / 1000);
    }
    if (deadline != TIDEGATE_NONE) {
        sample_add(writer, &monitor_metrics[DEADLINE], (double)deadline / 1000);
        sample_add(writer, &monitor_metrics[AT_RISK],
                   forecast_misses(&state->forecast, &state->clock, deadline));
    }
}

static void publish_clients(const struct monitor_state *state, struct sample_writer *writer)
{
    const struct tidegate_client_counts counts = monitor_count_clients(state);
    const struct tidegate_label states[] = {
        {"state", "working"}, {"state", "held"}, {"state", "silent"}};

    sample_add_labelled(writer, &monitor_metrics[CLIENTS], (double)counts.working, &states[0], 1);
    sample_add_labelled(writer, &monitor_metrics[CLIENTS], (double)counts.held, &states[1], 1);
    sample_add_labelled(writer, &monitor_metrics[CLIENTS], (double)counts.silent, &states[2], 1);
    EACH_ID (const struct client, client, &state->clients.by_name) {
        const struct tidegate_label label = {"client", id_of(client)};
        bool is_held = client_is_active(client, state->clock.elapsed) && !client_is_working(client);

        if (!client->has_label)
            continue;
        sample_add_labelled(writer, &monitor_metrics[CLIENT_HELD], is_held, &label, 1);
        sample_add_labelled(writer, &monitor_metrics[CLIENT_HELD_TIME],
                            (double)client->held_in_all / 1000, &label, 1);
        sample_add_labelled(writer, &monitor_metrics[CLIENT_WORK], client->work, &label, 1);
    }
}

void monitor_publish(const struct binding *binding, struct sample_writer *writer)
{
    const struct monitor_rules *rules = binding->rules;
    const struct monitor_state *state = monitor_state(binding);

    sample_add(writer, &monitor_metrics[ACTIVE], monitor_enforces(rules));
    sample_add(writer, &monitor_metrics[MANUAL], monitor_manual(state) != NULL);
    sample_add(writer, &monitor_metrics[LIMIT], (double)monitor_limit(rules, state));
    sample_add(writer, &monitor_metrics[PACED_LIMIT],
               monitor_allows_no_work(state) ? 0 : (double)state->paced.limit);
    sample_add(writer, &monitor_metrics[MIN_LIMIT], (double)rules->bounds.min_limit);
    sample_add(writer, &monitor_metrics[MAX_LIMIT], (double)rules->bounds.max_limit);
    sample_add(writer, &monitor_metrics[BUSY],
               level_of(&rules->signals.members[state->signals.governing]));
    sample_add(writer, &monitor_metrics[SIGNAL], value_or_nan(monitor_governing(state)->raw));
    sample_add(writer, &monitor_metrics[SMOOTHED_SIGNAL],
               value_or_nan(monitor_governing(state)->smoothed));
    for (uint32_t action = 0; action < ACTION_COUNT; action++) {
        struct tidegate_label label = {"action", tidegate_action_name(action)};
        /* An observed tick counts under the rule that it would have applied. */
        if (action != TIDEGATE_OBSERVE)
            sample_add_labelled(writer, &monitor_metrics[TICKS], (double)state->ticks[action],
                                &label, 1);
    }
    sample_add(writer, &monitor_metrics[POLICY_FAILURES], (double)state->paced.failures);
    publish_signals(&rules->signals, &state->signals, writer);
    publish_forecast(rules->deadline, state, writer);
    if (shared_budget_has_started(&state->clients.budget))
        publish_clients(state, writer);
    if (!binding->shadow)
        return;
    const struct tidegate_label policy = {"policy", binding->shadow->policy->descriptor->name};
    sample_add_labelled(writer, &monitor_metrics[SHADOW_LIMIT],
                        (double)monitor_would(rules, state, &state->shadow), &policy, 1);
    sample_add(writer, &monitor_metrics[SHADOW_FAILURES], (double)state->shadow.failures);
}
