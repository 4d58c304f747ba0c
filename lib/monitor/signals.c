#include "monitor/signals.h"

#include "core/clock.h"
#include "util/sized.h"

#include <float.h>
#include <string.h>
#include <sys/param.h>

enum {
    /* No younger sample is overdue. */
    RECENT_MS = 10000
};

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

static struct tidegate_hint hint_of(const struct signal_rule *rule,
                                    const struct tidegate_readings *readings)
{
    const struct tidegate_hint *hints = SIZED_GET(readings, hints);

    for (size_t index = 0; hints && index < readings->hint_count; index++)
        if (!strcmp(hints[index].name ? hints[index].name : MAIN_SIGNAL, signal_name(rule)))
            return hints[index];
    return (struct tidegate_hint){0};
}

/* The first reading starts the average. Later ones are weighted by the time since the last. */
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
    return rule->stop_at.known && signal->last.known && signal->last.value >= rule->stop_at.value;
}

/* A sample that is repeated has aged by the time between the two ticks. The host's clock is not
 * read at the same instant as ours, so an unchanged value must fall well short of that. */
static bool is_measured_later(const struct signal_state *signal, int64_t age, int64_t since)
{
    bool has_changed = signal->raw.value != signal->last.value;

    return age - signal->last_age < (has_changed ? since : since - since / 2);
}

static void record_reading(const struct signal_rules *rules, struct tidegate_reading reading,
                           struct tidegate_hint hint, int64_t elapsed, struct signal_state *signal)
{
    int64_t age = hint.is_timed ? hint.age : 0;
    bool is_impossible = age < 0;
    bool is_too_old = age > 0 && age >= rules->stale_after;

    if (!signal->has_ticked)
        signal->measured_at = signal->last_at = elapsed;
    signal->has_ticked = true;
    if (reading.known && !is_impossible)
        signal->measured_at = MAX(signal->measured_at, elapsed - age);
    signal->raw = is_impossible || is_too_old ? (struct tidegate_reading){0} : reading;
}

/* This writes and copies member by member. Copying a struct whose members were just
 * stored stalls the processor, and such copies were half of a tick's cost. */
static void take_sample(const struct signal_rules *rules, const struct signal_rule *rule,
                        const struct tidegate_readings *readings, int64_t elapsed,
                        struct signal_state *signal, struct tidegate_signal_sample *sample)
{
    struct tidegate_hint hint = hint_of(rule, readings);

    record_reading(rules, reading_of(rule, readings), hint, elapsed, signal);
    int64_t since = elapsed - signal->last_at;
    int64_t age = saturating_add(signal->last_age, since);

    /* What was measured before the reading that stopped the work cannot show that it is over. */
    if (signal->has_stopped && hint.is_timed && hint.age > age &&
        signal->raw.value < rule->stop_at.value)
        signal->raw = (struct tidegate_reading){0};
    memset(sample, 0, sizeof *sample);
    sample->size = sizeof *sample;
    sample->name = signal_name(rule);
    sample->busy = rule->busy;
    sample->smoothed = signal->smoothed.value;
    sample->age = age;
    sample->is_backlog = rule->is_backlog || hint.is_backlog;
    if (!signal->raw.known)
        return;
    sample->reading.known = true;
    sample->reading.value = signal->raw.value;
    sample->smoothed = average_with(rules->smoothing, signal, elapsed);
    sample->is_timed = hint.is_timed;
    sample->is_new =
        !signal->last.known || (hint.is_timed ? is_measured_later(signal, hint.age, since)
                                              : signal->raw.value != signal->last.value);
    /* An outage must not pass for the source's period, so the estimate at most triples. */
    if (hint.is_timed && sample->is_new && signal->last.known)
        signal->usual_age = age / 3 > MAX(signal->usual_age, RECENT_MS)
                                ? 3 * MAX(signal->usual_age, RECENT_MS)
                                : age;
    if (hint.is_timed || sample->is_new)
        sample->age = hint.is_timed ? hint.age : 0;
    signal->last.known = true;
    signal->last.value = signal->raw.value;
    signal->last_at = elapsed;
    signal->last_age = sample->age;
}

/* At 1.5 times the usual age. A first sample that is already old counts too, since its source may
 * have died long ago. */
static bool is_overdue(const struct tidegate_signal_sample *sample,
                       const struct signal_state *signal)
{
    if (!sample->is_timed || (sample->is_new && signal->usual_age))
        return false;
    return sample->age >= RECENT_MS && sample->age - signal->usual_age >= signal->usual_age / 2;
}

static void merge_sample(const struct signal_rules *rules, int index,
                         struct signal_summary *summary)
{
    const struct tidegate_signal_sample *sample = &summary->samples[index];
    double raw = in_main_unit(&rules->members[index], sample->reading.value);
    double smoothed = in_main_unit(&rules->members[index], sample->smoothed);

    summary->pacing[summary->pacing_count++] = sample;
    if (!sample->reading.known)
        return;
    if (summary->worst == TIDEGATE_NONE ||
        (rules->worst_is_raw ? raw > summary->raw : smoothed > summary->smoothed))
        summary->worst = index;
    summary->raw = MAX(summary->raw, raw);
    summary->smoothed = MAX(summary->smoothed, smoothed);
}

void signals_record(const struct signal_rules *rules, const struct tidegate_readings *readings,
                    int64_t elapsed, struct signal_states *states, struct signal_summary *summary)
{
    summary->worst = summary->missing = summary->stopped = TIDEGATE_NONE;
    summary->raw = summary->smoothed = 0;
    summary->pacing_count = 0;
    summary->is_overdue = false;
    for (int index = 0; index < (int)rules->count; index++) {
        const struct signal_rule *rule = &rules->members[index];
        struct signal_state *signal = &states->members[index];

        take_sample(rules, rule, readings, elapsed, signal, &summary->samples[index]);
        summary->is_overdue |= is_overdue(&summary->samples[index], signal);
        signal->has_stopped = reaches_stop(rule, signal);
        if (signal->has_stopped)
            summary->stopped = index;
        if (!signal->raw.known &&
            (summary->missing == TIDEGATE_NONE ||
             signal->measured_at < states->members[summary->missing].measured_at))
            summary->missing = index;
        if (!signal_is_guard(rule))
            merge_sample(rules, index, summary);
    }
    summary->unread =
        summary->missing == TIDEGATE_NONE ? TIDEGATE_NONE : signals_first_unread(rules, states);
}

void signals_average(const struct signal_rules *rules, const struct signal_summary *summary,
                     int64_t elapsed, struct signal_states *states)
{
    for (size_t index = 0; index < rules->count; index++) {
        struct signal_state *signal = &states->members[index];

        if (!signal->raw.known)
            continue;
        signal->smoothed = (struct tidegate_reading){true, summary->samples[index].smoothed};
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

int signals_first_unread(const struct signal_rules *rules, const struct signal_states *states)
{
    for (int index = 0; index < (int)rules->count; index++)
        if (rules->members[index].stop_at.known && !states->members[index].last.known)
            return index;
    return TIDEGATE_NONE;
}
