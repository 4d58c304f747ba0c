/* The monitor hook: how fast background work may run, and when each of its clients may work.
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

/* It comes in arrays, so it never grows. Since 1.1. */
struct tidegate_signal_facts {
    char name[TIDEGATE_NAME_MAX + 1]; /* "signal" for the main one */
    double busy;                      /* 0 for a guard, which has only `stop_at` */
    struct tidegate_reading stop_at;
    struct tidegate_reading raw; /* the last tick's */
    struct tidegate_reading smoothed;
    int64_t age; /* milliseconds since it was last measured */
};

/* A monitor between ticks, for the rules that depend on it. Since 1.1. */
struct tidegate_monitor_facts {
    uint32_t size;
    uint32_t action; /* enum tidegate_action: what the limit stands on */
    int64_t limit;   /* in force; an operator's may be outside the bounds */
    int64_t min_limit;
    int64_t max_limit;
    int64_t stale_after; /* milliseconds */
    struct tidegate_reading force_min_at;
    struct tidegate_reading override; /* the last known, while there is a `force_min_at` */
    int64_t override_age;
    size_t signal_count; /* at least 1 */
    size_t governing;    /* the worst, or one that is missing or has stopped the work */
    struct tidegate_signal_facts signals[TIDEGATE_SIGNALS_MAX + 1];
};

#define TIDEGATE_CLIENT_MEMORY 128

/* A named client asks whether it may work now. The policy splits the limit among clients, and the
 * library keeps their total within it. Owned by the library. It and all that it points to are valid
 * only during the call. Times are in milliseconds. Since 1.1. */
struct tidegate_check {
    uint32_t size;
    /* A pause, a stop or a missing signal refuses the client, whatever the policy answers. While
     * the monitor is off or only observes, a yes-or-no client is allowed likewise. The policy is
     * still called, so that its accounts stay right. */
    bool is_held;
    bool is_new;        /* the library does not remember this name */
    bool takes_batches; /* otherwise it is told yes or no, and works until it next asks */
    bool was_working;   /* its last answer was a yes, after the library's guards */
    const void *config; /* from `prepare` */
    const struct tidegate_monitor_facts *monitor;
    int64_t now; /* on a clock that never goes back; only differences mean anything */

    const char *client;
    struct tidegate_reading done;      /* its work since it last asked, in the limit's unit */
    struct tidegate_reading remaining; /* as it last said */
    int64_t max_batch;                 /* 0 if it names none */
    int64_t silence;                   /* since it last asked */
    int64_t streak;                    /* since the first of its unbroken yeses, or noes */
    /* What it has cost the total since the last call: its grant, corrected by its report. */
    double charged;
    double owed; /* work beyond its grants; until that is paid, a yes only pays some of it */

    size_t client_count; /* names that asked in the last minute, this one included */
    size_t active_count; /* at least 1: those that have kept their name a moment, and still ask */
    int64_t total_wait;  /* until the limit has covered all that has been charged */
    int64_t overdraft;   /* the library refuses a new grant while `total_wait` is above this */

    /* Writable blocks of TIDEGATE_CLIENT_MEMORY bytes, aligned as by malloc, that start as zeros
     * and must hold no pointer: this client's own, and one that all of the monitor's share. */
    void *memory;
    void *shared_memory;

    void *scratch; /* as in a tick */
    double *metrics;
};

/* Arrives as zeros, which is a no. Since 1.1. */
struct tidegate_check_decision {
    uint32_t size;
    bool may_work;
    char padding[3];
    /* With `takes_batches`, the units of a yes: at most the limit, and 0 for a tenth of it. */
    int64_t batch;
    /* With `takes_batches`, the milliseconds of a no: at most TIDEGATE_WAIT_MAX, as is 0. */
    int64_t wait;
    /* For this many milliseconds of silence, or two seconds if more, it still counts as active. */
    int64_t active_for;
};

/* A fleet's leader divides the limit among the members. Owned by the library. It and all that it
 * points to are valid only during the call. Since 1.1. */
struct tidegate_division {
    uint32_t size;
    const void *config; /* from `prepare` */
    int64_t now;        /* as in a check */
    int64_t limit;
    size_t count; /* at least 1 */
    const struct tidegate_claim *claims;
    void *scratch; /* as in a tick */
    double *metrics;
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
    /* Since 1.1, and optional: without it, the shipped policies' even split applies. A shadow is
     * not asked. Any result but TIDEGATE_OK refuses the client. [instance-lock] */
    int (*check)(const struct tidegate_check *check, struct tidegate_check_decision *decision);
    /* Required with `check`. Clients' memory is kept through a swap to any policy with the same
     * tag, and is otherwise zeroed. Change it when the meaning of that memory changes. */
    const char *client_layout;
    /* Since 1.1, and optional: without it, the shipped policies' division applies. `shares` arrives
     * as a 0 for each claim. If they add up to more than the limit, or the result is not
     * TIDEGATE_OK, no member's share rises. [instance-lock] */
    int (*divide)(const struct tidegate_division *division, int64_t *shares);
};

#endif
