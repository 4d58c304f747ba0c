/* One read of a source or run of an actuator, on a thread of its own. Each call needs the
 * scheduler's lock. */
#ifndef CLI_SERVE_TASK_H
#define CLI_SERVE_TASK_H

#include "serve/job.h"

/* The time of what is not due. */
#define NEVER INT64_MAX

/* Returns false, with the cause, if no thread could start. */
bool task_start(struct task *, void *(*run)(void *), int64_t deadline,
                struct tidegate_error *fault);

/* Records how an attempt ended. */
void task_record(struct task *, const struct tidegate_error *fault);

/* The last call of a task's thread. It lets go of the lock. */
void *task_finish(struct task *);

/* The fault of one that has outlasted its timeout. */
struct tidegate_error task_stuck(int64_t timeout_ms);

#endif
