/* Watching, overruling and questioning a monitor. Each call fails with TIDEGATE_NOT_FOUND while
 * the file does not define it. */
#ifndef TIDEGATE_HOST_CONTROLS_H
#define TIDEGATE_HOST_CONTROLS_H

#include <tidegate/host/monitor.h>

struct tidegate_manual_limit {
    uint32_t size;
    int64_t limit;      /* 0 pauses the work */
    int64_t duration;   /* in milliseconds; 0 lasts until a resume */
    const char *reason; /* copied; may be NULL */
};

/* Fixes the answer above every rule. With a `state_dir` the change is on disk before this
 * returns, and TIDEGATE_STORE_FAILED means that the monitor goes on as it was. A pause succeeds
 * even if it cannot be stored: the status then has `store_doubt`. [thread-safe] */
TIDEGATE_API int tidegate_monitor_set_limit(struct tidegate_monitor *monitor, int64_t now,
                                            const struct tidegate_manual_limit *manual,
                                            struct tidegate_error *error);

/* Pacing goes on from the manual limit. With none set, this succeeds and does nothing.
 * [thread-safe] */
TIDEGATE_API int tidegate_monitor_resume(struct tidegate_monitor *monitor, int64_t now,
                                         const char *reason, struct tidegate_error *error);

struct tidegate_signal_status {
    char name[TIDEGATE_NAME_MAX + 1]; /* "signal" for the main one */
    double busy;                      /* 0 for a guard, which has only `stop_at` */
    struct tidegate_reading stop_at;
    struct tidegate_reading raw; /* the last tick's */
    struct tidegate_reading smoothed;
};

struct tidegate_monitor_status {
    uint32_t size;
    uint32_t action; /* enum tidegate_action: what the limit stands on */
    int64_t limit;
    int64_t would;
    int64_t min_limit;
    int64_t max_limit;
    /* These four are of the signal that governs. */
    double busy;
    struct tidegate_reading signal; /* the last tick's */
    struct tidegate_reading smoothed;
    bool stale;        /* it has not come for `stale_after` */
    bool durable;      /* a manual limit survives a restart */
    int64_t remaining; /* milliseconds left of a manual limit; 0 if it has no end */
    char plugin[TIDEGATE_NAME_MAX + 1];
    char version[TIDEGATE_NAME_MAX + 1];
    char reason[TIDEGATE_REASON_MAX + 1]; /* a manual limit's, as given */
    char why[512];                        /* one printable line for people */

    size_t signal_count; /* at least 1 */
    size_t governing;    /* the worst, or one that is missing or has stopped the work */
    struct tidegate_signal_status signals[TIDEGATE_SIGNALS_MAX + 1];

    /* Times are Unix milliseconds, or TIDEGATE_NONE. */
    struct tidegate_reading work_remaining;
    int64_t finish;
    int64_t deadline;
    bool deadline_at_risk;

    int64_t shadow; /* what the shadow policy would answer, or TIDEGATE_NONE */
    uint32_t shadow_action;
    char shadow_plugin[TIDEGATE_NAME_MAX + 1];
    char shadow_version[TIDEGATE_NAME_MAX + 1];

    /* Has a code while a restart may find another limit: the limit is not stored, or a failed write
     * may be on disk. */
    struct tidegate_error store_doubt;
    char padding[4];

    int64_t stale_after; /* the file's, in milliseconds. Since 1.1. */
    /* Which of `signals` the file marks as a backlog. Since 1.1. */
    bool is_backlog[TIDEGATE_SIGNALS_MAX + 1];
};

/* [thread-safe] */
TIDEGATE_API int tidegate_monitor_status(struct tidegate_monitor *monitor, int64_t now,
                                         struct tidegate_monitor_status *status,
                                         struct tidegate_error *error);

enum tidegate_monitor_event {
    TIDEGATE_EVENT_TICK,
    TIDEGATE_EVENT_SET_LIMIT,
    TIDEGATE_EVENT_RESUME,
    TIDEGATE_EVENT_EXPIRE,
};

/* Valid only during the visit. */
struct tidegate_history_entry {
    uint32_t size;
    uint32_t event; /* enum tidegate_monitor_event */
    int64_t at;     /* Unix milliseconds */
    int64_t limit;  /* in force afterwards */
    /* A tick has these, and the other events have NULL. */
    const struct tidegate_readings *readings;
    const struct tidegate_pace *pace;
    /* An operator's action has these. */
    int64_t duration;
    const char *reason;
    const char *governing; /* the name of a tick's signal, where there were several; or NULL */
};

/* Visits recent ticks and operators' actions, oldest first, with no lock held. Ticks never push
 * out an action, and with a `state_dir` the actions survive a restart. [thread-safe] */
TIDEGATE_API int tidegate_monitor_history(struct tidegate_monitor *monitor, int64_t now,
                                          void (*visit)(void *context,
                                                        const struct tidegate_history_entry *entry),
                                          void *context, struct tidegate_error *error);

/* A constant string: "tick", "set_limit", "resume" or "expire"; "unknown" past those.
 * [thread-safe] */
TIDEGATE_API const char *tidegate_monitor_event_name(uint32_t event);

#endif
