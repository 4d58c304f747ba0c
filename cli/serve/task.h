/* One read of a source or run of an actuator, on a thread of its own. Each call needs the pacer's
 * lock. */
#ifndef CLI_SERVE_TASK_H
#define CLI_SERVE_TASK_H

#include <tidegate/base.h>

/* The time of what is not due. */
#define NEVER INT64_MAX

/* What every source and actuator keeps about its attempts. Times are monotonic milliseconds. */
struct errand {
    struct job *job;
    const char *label;
    bool running; /* its thread has not returned */
    bool awaited; /* and has not outlasted `deadline` */
    int64_t deadline;
    uint64_t failures;
    struct tidegate_error fault; /* of the last attempt */
};

/* Returns false, with the cause, if no thread could start. */
bool errand_launch(struct errand *, void *(*run)(void *), int64_t deadline,
                   struct tidegate_error *fault);

/* Records how an attempt ended. */
void errand_settle(struct errand *, const struct tidegate_error *fault);

/* The last call of an errand's thread. It lets go of the lock. */
void *errand_land(struct errand *);

/* The fault of one that has outlasted its timeout. */
struct tidegate_error errand_stuck(int64_t timeout_ms);

#endif
