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
};

static const struct tidegate_metric metrics[] = {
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
                              "Ticks, by the rule that fired."),
    [POLICY_FAILURES] = TIDEGATE_METRIC("tidegate_monitor_policy_failures_total", TIDEGATE_COUNTER,
                                        "Ticks on which the policy failed and the limit held."),
};

static double value_or_nan(struct tidegate_reading reading)
{
    return reading.known ? reading.value : (double)NAN;
}

void monitor_publish(const struct binding *binding, struct sample_writer *writer)
{
    const struct monitor_rules *rules = binding->rules;
    const struct monitor_state *state = monitor_state(binding);

    sample_add(writer, &metrics[ACTIVE], monitor_enforces(rules));
    sample_add(writer, &metrics[MANUAL], monitor_manual(state) != NULL);
    sample_add(writer, &metrics[LIMIT], (double)monitor_limit(rules, state));
    sample_add(writer, &metrics[PACED_LIMIT], (double)state->paced);
    sample_add(writer, &metrics[MIN_LIMIT], (double)rules->bounds.min_limit);
    sample_add(writer, &metrics[MAX_LIMIT], (double)rules->bounds.max_limit);
    sample_add(writer, &metrics[BUSY], rules->bounds.busy);
    sample_add(writer, &metrics[SIGNAL], value_or_nan(state->signal));
    sample_add(writer, &metrics[SMOOTHED_SIGNAL], value_or_nan(state->smoothed));
    for (uint32_t action = 0; action < ACTION_COUNT; action++) {
        struct tidegate_label label = {"action", tidegate_action_name(action)};
        /* An observed tick counts under the rule that it would have applied. */
        if (action != TIDEGATE_OBSERVE)
            sample_add_labelled(writer, &metrics[TICKS], (double)state->ticks[action], &label, 1);
    }
    sample_add(writer, &metrics[POLICY_FAILURES], (double)state->policy_failures);
}
