/* A monitor's signals: their averages, which is worst, and whether one has stopped the work. */
#ifndef LIB_MONITOR_SIGNALS_H
#define LIB_MONITOR_SIGNALS_H

#include <float.h>
#include <tidegate/policy/monitor.h>

#define MAIN_SIGNAL "signal"

struct signal_rule {
    const char *name; /* NULL for the main signal */
    double busy;      /* 0 for a guard */
    double main_busy;
    struct tidegate_reading stop_at;
    bool is_backlog;
};

struct signal_rules {
    size_t count; /* at least 1 */
    int64_t smoothing;
    int64_t stale_after;
    bool worst_is_raw; /* the policy in force goes by readings, not by averages */
    struct signal_rule members[TIDEGATE_SIGNALS_MAX + 1];
};

/* Times are the monitor's elapsed time. */
struct signal_state {
    struct tidegate_reading raw; /* the last tick's */
    struct tidegate_reading smoothed;
    int64_t sampled_at;  /* when the average last moved */
    int64_t measured_at; /* when it was last measured, or its first tick */
    /* The last known reading, the tick that brought it, and how old it was then. */
    struct tidegate_reading last;
    int64_t last_at;
    int64_t last_age;
    int64_t usual_age; /* what a sample reaches before the next comes; 0 until two have */
    bool has_ticked;
    bool has_stopped; /* its last known reading reached `stop_at` */
};

struct signal_states {
    size_t governing;
    struct signal_state members[TIDEGATE_SIGNALS_MAX + 1];
};

/* One tick's signals, taken together. An index is TIDEGATE_NONE if there is no such signal. */
struct signal_summary {
    int worst;   /* among those that came and set the pace */
    int missing; /* the longest silent */
    int stopped;
    bool is_overdue; /* a signal's next sample should have come by now */
    int unread;      /* as signals_first_unread */
    /* The highest of each, in the main signal's unit. */
    double raw;
    double smoothed;
    struct tidegate_signal_sample samples[TIDEGATE_SIGNALS_MAX + 1]; /* one for each rule */
    size_t pacing_count;
    const struct tidegate_signal_sample
        *pacing[TIDEGATE_SIGNALS_MAX + 1]; /* those, less the guards */
};

/* The library takes a negative or non-finite value as missing. */
static inline struct tidegate_reading reading_usable(struct tidegate_reading reading)
{
    bool known = reading.known && reading.value >= 0 && reading.value <= DBL_MAX;

    return (struct tidegate_reading){known, known ? reading.value : 0};
}

/* Records the readings, but leaves the averages until the policy is known not to have failed. */
void signals_record(const struct signal_rules *, const struct tidegate_readings *, int64_t elapsed,
                    struct signal_states *, struct signal_summary *);
void signals_average(const struct signal_rules *, const struct signal_summary *, int64_t elapsed,
                     struct signal_states *);

/* Carries each signal's state over by its name. Returns whether the names stayed as they were. */
bool signals_adopt(const struct signal_rules *, const struct signal_rules *before,
                   struct signal_states *);

bool signals_have_stopped(const struct signal_rules *, const struct signal_states *);

/* The first signal that has a `stop_at` and has never been read, or TIDEGATE_NONE. It may have been
 * past that level when the host last ran. */
int signals_first_unread(const struct signal_rules *, const struct signal_states *);

/* A guard stops the work, and never sets its pace. */
static inline bool signal_is_guard(const struct signal_rule *rule)
{
    return rule->busy == 0;
}

static inline const char *signal_name(const struct signal_rule *rule)
{
    return rule->name ? rule->name : MAIN_SIGNAL;
}

#endif
