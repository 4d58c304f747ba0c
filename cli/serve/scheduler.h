/* Runs the jobs: reads their sources, ticks their monitors and applies their limits.
 *
 * One thread keeps the schedule and never waits for the outside. Each read and each write runs on
 * a thread of its own, so one that hangs delays nothing else. */
#ifndef CLI_SERVE_SCHEDULER_H
#define CLI_SERVE_SCHEDULER_H

#include "serve/scheduler_state.h"

#include <tidegate/host.h>

#define SCHEDULER_STALLED "the daemon's ticks have stopped"

/* Takes the list. A job whose settings are unchanged goes on as it is. */
void scheduler_replace_jobs(struct scheduler *, struct job *list);

/* Runs every actuator again, since its relative paths now lead elsewhere. */
void scheduler_apply_again(struct scheduler *);

/* Starts the thread that keeps the schedule. */
bool scheduler_start(struct scheduler *, struct tidegate_error *);

/* Whether that thread is seconds behind, so that no limit can be trusted. Takes no lock. */
bool scheduler_is_stalled(const struct scheduler *);

/* Between these two, no call on a monitor can wait for a tick that hangs. The first returns false,
 * and holds nothing, if the scheduler has stalled. */
bool scheduler_hold_ticks(struct scheduler *);
void scheduler_release_ticks(struct scheduler *);

/* As tidegate_monitor_check, for any monitor. It gives TIDEGATE_BUSY if the scheduler has stalled,
 * even inside that monitor. */
int scheduler_check(struct scheduler *, const char *name, const struct tidegate_client *,
                    struct tidegate_permit *);

/* Any monitor's status, likewise. A reading is missing if it is only a lower bound: a probe's
 * timeout, or any other partial read. A member of a fleet gives its own readings. */
int scheduler_read_sure_status(struct scheduler *, const char *name,
                               struct tidegate_monitor_status *);

/* All zeros for a monitor that has no job. */
struct job_outline {
    bool reads_signals;
    bool has_actuators;
    bool is_applying;         /* an actuator has yet to apply the job's limit */
    int64_t highest_in_force; /* the most that any actuator may have left its job with */
};

struct job_outline scheduler_outline_job(struct scheduler *, const char *monitor);

void scheduler_limit_moved(struct scheduler *, const char *monitor);
void scheduler_resumed(struct scheduler *, const char *monitor);

/* Cancels everything, and waits for it, which is for ever if something is stuck. */
void scheduler_stop(struct scheduler *);

extern const struct tidegate_metric scheduler_metrics[];

void scheduler_reply_status(struct scheduler *, const char *monitor, struct tidegate_writer *);
void scheduler_publish(struct scheduler *, void (*add)(void *sink, const struct tidegate_sample *),
                       void *sink);

#endif
