/* When each actuator runs. Each call needs the scheduler's lock, and those that advance return when
 * they next have something to do. */
#ifndef CLI_SERVE_ACTUATION_H
#define CLI_SERVE_ACTUATION_H

#include "serve/scheduler_state.h"

/* Applies the job's limit if it has changed, or is due to be retried or repeated. */
int64_t actuation_advance(struct job_actuator *, int64_t now);

/* Cancels the jobs that a reload has replaced, and keeps them among the scheduler's retired. */
void actuation_retire(struct scheduler *, struct job *list);

/* No resume will reach work that a dropped actuator has halted, so this runs that actuator once
 * more, with the floor. If a new command may be halting the same work, that waits for the halt to
 * end. It frees each retired job that has no such actuator left. */
int64_t actuation_advance_retired(struct scheduler *, int64_t now);

#endif
