/* A monitor's last day, by the minute. It takes 6 KB, and 9 KB for each signal, from the first tick
 * on. A zeroed day is empty.
 *
 * Its time is the monitor's elapsed time plus `phase`, which makes minutes start when the clock's
 * do. So a step of the system's clock changes the times that are shown, and loses nothing. */
#ifndef LIB_MONITOR_DAY_H
#define LIB_MONITOR_DAY_H

#include "core/clock.h"
#include "monitor/minute.h"
#include "monitor/signals.h"

enum {
    DAY_MINUTES = 1440
};

struct signal_day {
    struct open_spread open;
    struct spread minutes[DAY_MINUTES];
};

struct day {
    uint64_t next_sample; /* in elapsed time */
    struct open_minute open;
    uint64_t phase;
    uint64_t open_number;                                 /* minutes are numbered by their time */
    struct minute *minutes;                               /* a ring, by number */
    struct signal_day *signals[TIDEGATE_SIGNALS_MAX + 1]; /* by rule; NULL until it is sampled */
};

uint64_t day_time(const struct day *, const struct instance_clock *);

void day_move_on(struct day *, uint64_t number);

/* When memory runs out, the sample is lost and the next one tries again. */
void day_add_sample(struct day *, const struct instance_clock *, const struct signal_rules *,
                    const struct signal_states *, struct tidegate_reading used, int64_t limit);

static inline bool day_wants_sample(const struct day *day, const struct instance_clock *clock)
{
    return (uint64_t)clock->elapsed >= day->next_sample;
}

/* Carries each signal's minutes over by its name. */
void day_adopt(struct day *, const struct signal_rules *, const struct signal_rules *before);
void day_free(struct day *);

#endif
