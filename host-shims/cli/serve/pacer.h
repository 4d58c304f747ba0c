/* Runs the jobs: reads their sources, ticks their monitors and applies their limits.
 *
 * One thread keeps the schedule and never waits for the outside. Each read and each write runs on
 * a thread of its own, so one that hangs delays nothing else. */
#ifndef SERVE_PACER_H
#define SERVE_PACER_H

#include "serve/duty.h"
#include "serve/job.h"

#include <pthread.h>
#include <tidegate/host.h>
#include <yajl/yajl_gen.h>

struct pacer {
    struct tidegate *library;
    struct duty_ledger *ledger; /* its lock is taken after the pacer's */
    int wake;                   /* an eventfd: readable when pacer_advance has work */

    pthread_mutex_t lock; /* taken before any of the library's */
    struct job *jobs;
    size_t running_errands;
};

/* Takes the list. A job whose settings are unchanged goes on as it is. */
void pacer_replace_jobs(struct pacer *, struct job *list);

/* Does what is due, and returns the milliseconds until more is. */
int pacer_advance(struct pacer *);

void pacer_limit_moved(struct pacer *, const char *monitor);

/* Cancels everything. False if an errand is still stuck, and may yet touch the pacer. */
bool pacer_stop(struct pacer *);

extern const struct tidegate_metric pacer_metrics[];

void pacer_reply_status(struct pacer *, const char *monitor, yajl_gen);
void pacer_publish(struct pacer *, void (*add)(void *sink, const struct tidegate_sample *),
                   void *sink);

#endif
