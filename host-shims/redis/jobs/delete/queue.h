/* The open and the recent delete jobs. They run one after another, oldest first. */
#ifndef REDIS_JOBS_DELETE_QUEUE_H
#define REDIS_JOBS_DELETE_QUEUE_H

#include "api.h"

#include <tidegate/base.h>

struct queue_totals {
    int64_t open; /* running or queued */
    int64_t deleted;
    int64_t calls;    /* of the server's commands */
    double remaining; /* roughly, in keys to scan */
    double progress;  /* of the running job, from 0 to 1 */
};

/* Starts a job in the caller's database and with the caller's rights. */
int queue_add(struct context *, struct string *pattern, bool is_dry_run, int64_t *id,
              struct tidegate_error *);
int queue_cancel(int64_t id, struct tidegate_error *);

/* These reply unless they fail. */
int queue_reply_one(struct context *, int64_t id, struct tidegate_error *);
void queue_reply_all(struct context *);

bool queue_has_open(void);

/* Scans about this many keys and deletes those that match. Returns how many it scanned, which is
 * 0 while it waits. */
int64_t queue_advance(struct context *, int64_t keys);

struct queue_totals queue_totals(void);

/* Ends the open jobs in that database, or in ALL_DATABASES. */
void queue_interrupt(int database, const char *note);
/* Ends the jobs if the file no longer has their monitor. */
void queue_on_reload(void);
void queue_clear(void);

#endif
