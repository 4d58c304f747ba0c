/* What the scheduler's thread shares with its tasks and with requests. serve.c has the overview. */
#ifndef CLI_SERVE_SCHEDULER_STATE_H
#define CLI_SERVE_SCHEDULER_STATE_H

#include "serve/job.h"

#include <pthread.h>

struct scheduler {
    struct tidegate *library;
    int wake; /* an eventfd: readable when the schedule has changed */

    pthread_t thread;
    _Atomic int64_t due; /* when that thread should next be at work; 0 before it starts */
    atomic_bool is_stopping;

    pthread_mutex_t lock; /* taken before `ticking` and any of the library's */
    struct job *jobs;
    struct job *retired; /* those that have yet to release work that they halted */
    size_t running_tasks;

    /* Held through each tick. Unlike a monitor's own lock, it can be waited for with a timeout. */
    pthread_mutex_t ticking;
};

#endif
