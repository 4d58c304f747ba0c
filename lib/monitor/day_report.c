/* Gives a host the minutes of a monitor's last day. */
#include "monitor/monitor.h"
#include "util/error.h"
#include "util/names.h"

#include <stdlib.h>
#include <string.h>

const char *tidegate_job_activity_name(uint32_t activity)
{
    static const char *const names[] = {
        [TIDEGATE_JOB_UNKNOWN] = "unknown",
        [TIDEGATE_JOB_IDLE] = "idle",
        [TIDEGATE_JOB_RAN] = "ran",
        [TIDEGATE_JOB_STOPPED] = "stopped",
    };

    return NAME_IN(names, activity) ? names[activity] : "unknown";
}

/* What a visit needs once the lock is released. `day` points into the rest. */
struct day_copy {
    struct day day;
    struct instance_clock clock;
    size_t signal_count;
    char names[TIDEGATE_SIGNALS_MAX + 1][TIDEGATE_NAME_MAX + 1];
    struct minute minutes[DAY_MINUTES];
    struct signal_day signals[];
};

static struct day_copy *copy_day(const struct signal_rules *rules,
                                 const struct monitor_state *state)
{
    struct day_copy *copy = calloc(1, sizeof *copy + rules->count * sizeof *copy->signals);

    if (!copy)
        return NULL;
    copy->day = state->day;
    copy->day.minutes = copy->minutes;
    copy->clock = state->clock;
    copy->signal_count = rules->count;
    if (state->day.minutes)
        memcpy(copy->minutes, state->day.minutes, sizeof copy->minutes);
    for (size_t index = 0; index < rules->count; index++) {
        stpcpy(copy->names[index], signal_name(&rules->members[index]));
        copy->day.signals[index] = &copy->signals[index];
        if (state->day.signals[index])
            copy->signals[index] = *state->day.signals[index];
    }
    return copy;
}

/* When the minute that is `age` before the current one began, to the clock's nearest minute. */
static int64_t start_of(const struct day_copy *copy, uint64_t age)
{
    int64_t began = copy->clock.now - (int64_t)(day_time(&copy->day, &copy->clock) % MINUTE_MS);
    int64_t current = saturating_add(began, MINUTE_MS / 2) / MINUTE_MS;

    return MAX(current - (int64_t)age, 0) * MINUTE_MS;
}

static void visit_minutes(struct day_copy *copy,
                          void (*visit)(void *context, const struct tidegate_minute *),
                          void *context)
{
    uint64_t current = day_time(&copy->day, &copy->clock) / MINUTE_MS;
    struct tidegate_spread signals[TIDEGATE_SIGNALS_MAX + 1];

    day_move_on(&copy->day, current + 1);
    for (uint64_t age = MIN(current + 1, DAY_MINUTES); age--;) {
        size_t place = (current - age) % DAY_MINUTES;
        const struct minute *past = &copy->minutes[place];

        if (!past->samples)
            continue;
        for (size_t index = 0; index < copy->signal_count; index++) {
            const struct spread *spread = &copy->signals[index].minutes[place];

            signals[index] = (struct tidegate_spread){
                copy->names[index], reading_lengthen(spread->median), reading_lengthen(spread->p90),
                reading_lengthen(spread->max)};
        }
        const struct tidegate_minute minute = {
            .size = sizeof minute,
            .job = past->job,
            .at = start_of(copy, age),
            .limit = (int64_t)(reading_lengthen(past->limit).value + 0.5),
            .samples = past->samples,
            .signal_count = copy->signal_count,
            .signals = signals,
        };
        visit(context, &minute);
    }
}

int tidegate_monitor_minutes(struct tidegate_monitor *monitor, int64_t now,
                             void (*visit)(void *context, const struct tidegate_minute *),
                             void *context, struct tidegate_error *error)
{
    struct instance *instance = instance_of(monitor);
    const struct binding *binding = monitor_lock_to_read(instance, now);
    const struct monitor_rules *rules = binding ? binding->rules : NULL;
    struct day_copy *copy = binding ? copy_day(&rules->signals, monitor_state(binding)) : NULL;

    monitor_unlock(instance);
    if (!copy)
        return binding ? error_no_memory(error) : instance_not_found(instance, error);
    visit_minutes(copy, visit, context);
    free(copy);
    return TIDEGATE_OK;
}
