/* Runs work that may wait for the disk, for a thread that must not. Its threads start as they are
 * needed, and end when they have been idle for a while. */
#ifndef CLI_SERVE_WORK_QUEUE_H
#define CLI_SERVE_WORK_QUEUE_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/queue.h>

/* The queue does not touch it once `run` has been called. */
struct work {
    void (*run)(void *context);
    void *context;
    STAILQ_ENTRY(work) link;
};

struct work_queue {
    size_t threads_max;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    STAILQ_HEAD(, work) waiting;
    size_t unfinished; /* waiting or running */
    size_t threads;
    bool is_closed;
};

void work_queue_open(struct work_queue *, size_t threads_max);

/* False if the queue is closed, or has no thread and cannot start one. */
bool work_queue_add(struct work_queue *, struct work *);

/* Takes no more, and waits for what it has. */
void work_queue_close(struct work_queue *);

#endif
