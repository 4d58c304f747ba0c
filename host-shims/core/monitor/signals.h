/* A monitor's signals: their averages, which is worst, and whether one has stopped the work. */
#ifndef CORE_MONITOR_SIGNALS_H
#define CORE_MONITOR_SIGNALS_H

#include <float.h>
#include <tidegate/monitor.h>

#define MAIN_SIGNAL "signal"

struct signal_rule {
    const char *name; /* NULL for the main signal */
    double busy;
    double main_busy;
    struct tidegate_reading stop_at;
};

struct signal_rules {
    size_t count; /* at least 1 */
    int64_t smoothing;
    struct signal_rule members[TIDEGATE_SIGNALS_MAX + 1];
};

/* Times are the monitor's elapsed time. */
struct signal_state {
    struct tidegate_reading raw; /* the last tick's */
    struct tidegate_reading smoothed;
    int64_t sampled_at; /* when the average last moved */
    int64_t heard_at;   /* when it last came, or its first tick */
    double last_known;
    bool has_ticked;
    bool has_stopped; /* its last known reading reached `stop_at` */
};

struct signal_states {
    size_t governing;
    struct signal_state members[TIDEGATE_SIGNALS_MAX + 1];
};

/* One tick's signals, taken together. An index is TIDEGATE_NONE if there is no such signal. */
struct signal_summary {
    int worst;   /* by its average, among those that came */
    int missing; /* the longest silent */
    int stopped;
    /* The highest of each, in the main signal's unit. */
    double raw;
    double smoothed;
    double averages[TIDEGATE_SIGNALS_MAX + 1];
};

/* The library takes a negative or non-finite value as missing. */
static inline struct tidegate_reading reading_usable(struct tidegate_reading reading)
{
    bool known = reading.known && reading.value >= 0 && reading.value <= DBL_MAX;

    return (struct tidegate_reading){known, known ? reading.value : 0};
}

/* Records the readings, but leaves the averages until the policy is known not to have failed. */
void signals_hear(const struct signal_rules *, const struct tidegate_readings *, int64_t elapsed,
                  struct signal_states *, struct signal_summary *);
void signals_average(const struct signal_rules *, const struct signal_summary *, int64_t elapsed,
                     struct signal_states *);

/* Carries each signal's state over by its name. Returns whether the names stayed as they were. */
bool signals_adopt(const struct signal_rules *, const struct signal_rules *before,
                   struct signal_states *);

bool signals_have_stopped(const struct signal_rules *, const struct signal_states *);

static inline const char *signal_name(const struct signal_rule *rule)
{
    return rule->name ? rule->name : MAIN_SIGNAL;
}

#endif
