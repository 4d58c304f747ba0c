#include "monitor/signals.h"

#include <float.h>
#include <string.h>
#include <sys/param.h>

static struct tidegate_reading reading_of(const struct signal_rule *rule,
                                          const struct tidegate_readings *readings)
{
    if (!rule->name)
        return reading_usable(readings->signal);
    for (size_t index = 0; index < readings->signal_count; index++)
        if (!strcmp(readings->signals[index].name, rule->name))
            return reading_usable(readings->signals[index].reading);
    return (struct tidegate_reading){0};
}

static double average_with(int64_t smoothing, const struct signal_state *signal, int64_t elapsed)
{
    if (!signal->smoothed.known || !smoothing)
        return signal->raw.value;
    double since = (double)(elapsed - signal->sampled_at);
    double weight = since / ((double)smoothing + since);
    return signal->smoothed.value + weight * (signal->raw.value - signal->smoothed.value);
}

/* Dividing first keeps a signal that is at its own busy level exactly at the main one's. */
static double in_main_unit(const struct signal_rule *rule, double value)
{
    return rule->name ? MIN(value / rule->busy * rule->main_busy, DBL_MAX) : value;
}

static bool reaches_stop(const struct signal_rule *rule, const struct signal_state *signal)
{
    return rule->stop_at.known && signal->last_known >= rule->stop_at.value;
}

void signals_hear(const struct signal_rules *rules, const struct tidegate_readings *readings,
                  int64_t elapsed, struct signal_states *states, struct signal_summary *summary)
{
    summary->worst = summary->missing = summary->stopped = TIDEGATE_NONE;
    summary->raw = summary->smoothed = 0;
    for (int index = 0; index < (int)rules->count; index++) {
        const struct signal_rule *rule = &rules->members[index];
        struct signal_state *signal = &states->members[index];

        signal->raw = reading_of(rule, readings);
        if (signal->raw.known || !signal->has_ticked)
            signal->heard_at = elapsed;
        signal->has_ticked = true;
        if (signal->raw.known) {
            signal->last_known = signal->raw.value;
            signal->has_stopped = reaches_stop(rule, signal);
        }
        if (signal->has_stopped)
            summary->stopped = index;
        if (!signal->raw.known) {
            if (summary->missing == TIDEGATE_NONE ||
                signal->heard_at < states->members[summary->missing].heard_at)
                summary->missing = index;
            continue;
        }
        summary->averages[index] = average_with(rules->smoothing, signal, elapsed);
        summary->raw = MAX(summary->raw, in_main_unit(rule, signal->raw.value));
        double smoothed = in_main_unit(rule, summary->averages[index]);
        if (summary->worst == TIDEGATE_NONE || smoothed > summary->smoothed) {
            summary->worst = index;
            summary->smoothed = smoothed;
        }
    }
}

void signals_average(const struct signal_rules *rules, const struct signal_summary *summary,
                     int64_t elapsed, struct signal_states *states)
{
    for (size_t index = 0; index < rules->count; index++) {
        struct signal_state *signal = &states->members[index];

        if (!signal->raw.known)
            continue;
        signal->smoothed = (struct tidegate_reading){true, summary->averages[index]};
        signal->sampled_at = elapsed;
    }
}

bool signals_adopt(const struct signal_rules *rules, const struct signal_rules *before,
                   struct signal_states *states)
{
    struct signal_states carried = {0};
    size_t in_place = 0;

    for (size_t index = 0; index < rules->count; index++) {
        const struct signal_rule *rule = &rules->members[index];
        struct signal_state *signal = &carried.members[index];

        for (size_t old = 0; old < before->count; old++) {
            if (strcmp(signal_name(rule), signal_name(&before->members[old])) != 0)
                continue;
            *signal = states->members[old];
            in_place += old == index;
            if (old == states->governing)
                carried.governing = index;
        }
        signal->has_stopped &= reaches_stop(rule, signal);
    }
    for (size_t index = 0; index < rules->count; index++)
        if (carried.members[index].has_stopped)
            carried.governing = index;
    *states = carried;
    return in_place == rules->count && in_place == before->count;
}

bool signals_have_stopped(const struct signal_rules *rules, const struct signal_states *states)
{
    for (size_t index = 0; index < rules->count; index++)
        if (states->members[index].has_stopped)
            return true;
    return false;
}
