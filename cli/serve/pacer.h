/* Runs the jobs: reads their sources, ticks their monitors and applies their limits.
 *
 * One thread keeps the schedule and never waits for the outside. Each read and each write runs on
 * a thread of its own, so one that hangs delays nothing else. */
#ifndef CLI_SERVE_PACER_H
#define CLI_SERVE_PACER_H

#include "serve/job.h"

#include <pthread.h>
#include <tidegate/host.h>
#include <tidegate/host/writer.h>

#define PACER_STALLED "the daemon's ticks have stopped"

struct pacer {
    struct tidegate *library;
    int wake; /* an eventfd: readable when the schedule has changed */

    pthread_t thread;
    _Atomic int64_t due; /* when that thread should next be at work; 0 before it starts */
    atomic_bool is_stopping;

    pthread_mutex_t lock; /* taken before `ticking` and any of the library's */
    struct job *jobs;
    struct job *retired; /* those that have yet to release work that they halted */
    size_t running_errands;

    /* Held through each tick. Unlike a monitor's own lock, it can be waited for with a timeout. */
    pthread_mutex_t ticking;
};

/* Takes the list. A job whose settings are unchanged goes on as it is. */
void pacer_replace_jobs(struct pacer *, struct job *list);

/* Runs every actuator again, since its relative paths now lead elsewhere. */
void pacer_apply_again(struct pacer *);

/* Starts the thread that keeps the schedule. */
bool pacer_start(struct pacer *, struct tidegate_error *);

/* Whether that thread is seconds behind, so that no limit can be trusted. Takes no lock. */
bool pacer_is_stalled(const struct pacer *);

/* As tidegate_monitor_check, for any monitor. It gives TIDEGATE_BUSY if the pacer has stalled, even
 * inside that monitor. */
int pacer_check(struct pacer *, const char *name, const struct tidegate_client *,
                struct tidegate_permit *);

/* Any monitor's status, likewise. A reading is missing if it is only a lower bound: a probe's
 * timeout, or any other partial read. */
int pacer_read_sure_status(struct pacer *, const char *name, struct tidegate_monitor_status *);

void pacer_limit_moved(struct pacer *, const char *monitor);
void pacer_resumed(struct pacer *, const char *monitor);

/* Cancels everything, and waits for it, which is for ever if something is stuck. */
void pacer_stop(struct pacer *);

extern const struct tidegate_metric pacer_metrics[];

void pacer_reply_status(struct pacer *, const char *monitor, struct tidegate_writer *);
void pacer_publish(struct pacer *, void (*add)(void *sink, const struct tidegate_sample *),
                   void *sink);

#endif
