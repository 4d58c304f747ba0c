/* The maintenance hook: which runs are admitted, where they stop, and how they end.
 *
 * The library stores each change before it answers, replays repeated calls, makes nonces, and
 * ends the runs that a restart cut short. It refuses a second active run, a changed outcome other
 * than a retry's conflicts, and a success that rests on neither the host's word, the nonce nor
 * there being nothing to publish. */
#ifndef TIDEGATE_POLICY_MAINTENANCE_H
#define TIDEGATE_POLICY_MAINTENANCE_H

#include <tidegate/maintenance.h>
#include <tidegate/policy/monitor.h>
#include <tidegate/settings.h>

#define TIDEGATE_MAINTENANCE_HOOK "tidegate.maintenance/1"

/* Owned by the library. It and all that it points to are valid only during the call. */
struct tidegate_admission {
    uint32_t size;
    const void *config; /* from `prepare` */
    /* Checked: the id is new, and units have distinct names and no negative size. */
    const struct tidegate_submission *submission;
    const char *resume_unit; /* where the last run on this resource stopped, or NULL */
    size_t unended_count;    /* the active run, if any, and the unresolved ones */
    const struct tidegate_run *const *unended;
    void *scratch;   /* writable; NULL when none is declared */
    double *metrics; /* writable; in the order declared */
};

/* Likewise. */
struct tidegate_step {
    uint32_t size;
    const void *config;
    const struct tidegate_run *run;         /* before the event; it has not ended */
    const struct tidegate_run_event *event; /* no repeat of the last */
    const char *pressure; /* why the gate's monitor wants no run to start now, or NULL */
    uint8_t *outcomes;    /* writable; arrives as a copy of the run's */
    void *scratch;
    double *metrics;
};

/* Likewise. Since 1.1. */
struct tidegate_run_start {
    uint32_t size;
    const void *config;
    const struct tidegate_run *run; /* it is accepted, and has not started */
    const struct tidegate_monitor_facts *monitor;
    void *scratch;
    double *metrics;
};

/* To refuse, write a message to `refusal` and return TIDEGATE_BAD_REQUEST, TIDEGATE_CONFLICT,
 * TIDEGATE_TOO_LARGE or TIDEGATE_BUSY. After any failure the record is as it was. */
struct tidegate_maintenance_calls {
    uint32_t size;
    /* Optional. As a monitor's. [reload-thread] */
    int (*prepare)(struct tidegate_prepare *prepare);
    /* Sets `max_hold` and `first_unit` in `progress`, which arrives as accepted. [instance-lock] */
    int (*admit)(const struct tidegate_admission *admission, struct tidegate_progress *progress,
                 struct tidegate_error *refusal);
    /* `progress` arrives as a copy of the run's, with `held` brought up to date. [instance-lock] */
    int (*step)(const struct tidegate_step *step, struct tidegate_progress *progress,
                struct tidegate_error *refusal);
    /* Since 1.1, and optional: without it, the shipped policies' test applies. Gives NULL if the
     * gate's monitor leaves room for the run, or else constant words such as "sees overload",
     * which `step` then gets in `pressure`. It is called only while that monitor enforces a limit.
     * A pause or a stop is the library's own objection, and no policy of 1.1 or later can start a
     * run against it. [instance-lock] */
    const char *(*judge_load)(const struct tidegate_run_start *start);
};

#endif
