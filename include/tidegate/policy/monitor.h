/* The monitor hook: how fast background work may run.
 *
 * The policy supplies the control law. The library keeps the promises that hold for every
 * policy: bounds, smoothing, missing and stale signals, the override and operators' controls. */
#ifndef TIDEGATE_POLICY_MONITOR_H
#define TIDEGATE_POLICY_MONITOR_H

#include <tidegate/monitor.h>
#include <tidegate/settings.h>

#define TIDEGATE_MONITOR_HOOK "tidegate.monitor/1"

/* The library's own keys, as they are in effect. */
struct tidegate_bounds {
    uint32_t size;
    int64_t min_limit; /* at least 1 */
    int64_t max_limit; /* at least min_limit */
    double busy;       /* above 0 */
};

/* One signal, in its own unit. Since 1.1. */
struct tidegate_signal_sample {
    uint32_t size;
    const char *name;                /* "signal" for the main one */
    double busy;                     /* its own level; above 0 */
    struct tidegate_reading reading; /* this tick's; may be missing */
    double smoothed;                 /* its moving average; 0 until it has come */
    /* Milliseconds since the value was measured. Unless `is_timed`, since it last changed. */
    int64_t age;
    /* It was measured later than the last known value, or is the first. Unless `is_timed`, it
     * differs from that value. */
    bool is_new;
    bool is_timed;   /* the host gave its age, so `age` and `is_new` are facts and not guesses */
    bool is_backlog; /* the file or the host says that it accumulates; false may mean unknown */
    char padding[5];
};

/* Owned by the library. It and all that it points to are valid only during the call. */
struct tidegate_tick {
    uint32_t size;
    const void *config; /* from `prepare` */
    const struct tidegate_bounds *bounds;
    /* `signal` is always known. With several it is the worst, scaled so that its own busy level
     * is `busy`, and `signals` and `hints` are empty. */
    const struct tidegate_readings *readings;
    double smoothed; /* the moving average, this signal included */
    int64_t limit;   /* within bounds; not the last decision if another rule has moved it */
    int64_t elapsed; /* milliseconds since the previous signal; 0 for the first */
    void *scratch;   /* writable; NULL when none is declared */
    double *metrics; /* writable; in the order declared */
    /* The limit that these readings were taken under. It differs from `limit` while the policy
     * only observes or shadows another. */
    int64_t applied;
    /* Since 1.1. Every signal that sets the pace, which a guard does not: the main one if it does,
     * then the others in the file's order. Missing ones are included, and at least one is known. */
    size_t sample_count;
    const struct tidegate_signal_sample *const *samples;
    /* Since 1.1. The rule that last decided. After TIDEGATE_MANUAL, TIDEGATE_FORCE_MIN,
     * TIDEGATE_STOP or TIDEGATE_OFF the limit is not the policy's own, even if it is equal. */
    uint32_t last_action;
    char padding[4];
};

/* Arrives as a hold at the present limit. */
struct tidegate_decision {
    uint32_t size;
    uint32_t action; /* TIDEGATE_HOLD, TIDEGATE_UP or TIDEGATE_DOWN */
    /* The library brings it within bounds. A move against `action` counts as a failure. */
    int64_t limit;
    /* Optional words for `status`, in constant storage. */
    const char *reason;
};

struct tidegate_monitor_calls {
    uint32_t size;
    /* Optional. Checks keys against each other and builds `config`. Its reload may still be
     * refused. Any result but TIDEGATE_OK refuses the file. `bounds` lives as long as `config`.
     * [reload-thread] */
    int (*prepare)(struct tidegate_prepare *prepare, const struct tidegate_bounds *bounds);
    /* Any result but TIDEGATE_OK holds the limit; what was written to `scratch` and `metrics`
     * stays. [instance-lock] */
    int (*decide)(const struct tidegate_tick *tick, struct tidegate_decision *decision);
    /* With `limit` unset, pacing starts at `min_limit`, not at the default limit. */
    bool starts_at_floor;
    char padding[7];
    /* Since 1.1. `decide` goes by the readings and not by their averages. So the signal that
     * governs is the one whose reading is worst, and `status` puts that beside the reason. */
    bool reads_raw;
    char padding_1_1[7];
};

#endif
