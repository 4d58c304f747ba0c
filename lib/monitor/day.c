#include "monitor/day.h"

#include <stdlib.h>
#include <string.h>

uint64_t day_time(const struct day *day, const struct instance_clock *clock)
{
    return (uint64_t)clock->elapsed + day->phase;
}

/* Stores the open minute, and then an empty one for each that passed before minute `number`. */
void day_move_on(struct day *day, uint64_t number)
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
    day_move_on(day, time / MINUTE_MS);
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
