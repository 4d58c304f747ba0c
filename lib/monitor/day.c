#include "monitor/day.h"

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

static uint64_t day_time(const struct day *day, const struct instance_clock *clock)
{
    return (uint64_t)clock->elapsed + day->phase;
}

/* Stores the open minute, and then an empty one for each that passed before minute `number`. */
static void move_on(struct day *day, uint64_t number)
{
    for (uint64_t past = day->open_number; past < MIN(number, day->open_number + DAY_MINUTES + 1);
         past++) {
        day->minutes[past % DAY_MINUTES] = minute_close(&day->open);
        for (size_t index = 0; index <= TIDEGATE_SIGNALS_MAX; index++) {
            struct signal_day *signal = day->signals[index];

            if (signal)
                signal->minutes[past % DAY_MINUTES] = spread_close(&signal->open);
        }
    }
    day->open_number = number;
}

static void begin(struct day *day, const struct instance_clock *clock)
{
    *day = (struct day){
        .phase = (uint64_t)(MINUTE_MS + clock->now % MINUTE_MS - clock->elapsed % MINUTE_MS),
        .minutes = calloc(DAY_MINUTES, sizeof *day->minutes),
    };
    day->open_number = day_time(day, clock) / MINUTE_MS;
}

void day_add_sample(struct day *day, const struct instance_clock *clock,
                    const struct signal_rules *rules, const struct signal_states *states,
                    struct tidegate_reading used, int64_t limit)
{
    if (!day->minutes)
        begin(day, clock);
    uint64_t time = day_time(day, clock);

    day->next_sample = minute_next_slot(time) - day->phase;
    if (!day->minutes)
        return;
    move_on(day, time / MINUTE_MS);
    minute_add(&day->open, (double)limit, used);
    for (size_t index = 0; index < rules->count; index++) {
        if (!day->signals[index])
            day->signals[index] = calloc(1, sizeof *day->signals[index]);
        if (day->signals[index])
            spread_add(&day->signals[index]->open, states->members[index].raw);
    }
}

void day_adopt(struct day *day, const struct signal_rules *rules, const struct signal_rules *before)
{
    struct signal_day *carried[TIDEGATE_SIGNALS_MAX + 1] = {0};

    for (size_t old = 0; old < before->count; old++) {
        const char *name = signal_name(&before->members[old]);
        size_t index = 0;

        while (index < rules->count && strcmp(signal_name(&rules->members[index]), name) != 0)
            index++;
        if (index < rules->count)
            carried[index] = day->signals[old];
        else
            free(day->signals[old]);
    }
    memcpy((void *)day->signals, (const void *)carried, sizeof carried);
}

void day_free(struct day *day)
{
    free(day->minutes);
    for (size_t index = 0; index <= TIDEGATE_SIGNALS_MAX; index++)
        free(day->signals[index]);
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

    move_on(&copy->day, current + 1);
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
