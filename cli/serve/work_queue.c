#include "serve/work_queue.h"

#include "util/monotonic.h"

enum {
    IDLE_MS_MAX = 1000
};

void work_queue_open(struct work_queue *queue, size_t threads_max)
{
    *queue = (struct work_queue){threads_max, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&queue->waiting);
}

/* NULL when the thread is to end. */
static struct work *await_work(struct work_queue *queue)
{
    const struct timespec deadline = timespec_of_ms(monotonic_ms() + IDLE_MS_MAX);

    while (STAILQ_EMPTY(&queue->waiting) && !queue->is_closed &&
           !pthread_cond_clockwait(&queue->changed, &queue->lock, CLOCK_MONOTONIC, &deadline))
        continue;
    return STAILQ_FIRST(&queue->waiting);
}

static void *run_worker(void *context)
{
    struct work_queue *queue = context;

    pthread_mutex_lock(&queue->lock);
    for (struct work *work = await_work(queue); work; work = await_work(queue)) {
        STAILQ_REMOVE_HEAD(&queue->waiting, link);
        pthread_mutex_unlock(&queue->lock);
        work->run(work->context);
        pthread_mutex_lock(&queue->lock);
        queue->unfinished--;
    }
    queue->threads--;
    if (queue->is_closed)
        pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

bool work_queue_add(struct work_queue *queue, struct work *work)
{
    pthread_t thread;

    pthread_mutex_lock(&queue->lock);
    if (!queue->is_closed && queue->threads <= queue->unfinished &&
        queue->threads < queue->threads_max && !pthread_create(&thread, NULL, run_worker, queue)) {
        pthread_detach(thread);
        queue->threads++;
    }
    bool is_taken = !queue->is_closed && queue->threads;
    if (is_taken) {
        STAILQ_INSERT_TAIL(&queue->waiting, work, link);
        queue->unfinished++;
    }
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
    return is_taken;
}

void work_queue_close(struct work_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->is_closed = true;
    pthread_cond_broadcast(&queue->changed);
    while (queue->threads)
        pthread_cond_wait(&queue->changed, &queue->lock);
    pthread_mutex_unlock(&queue->lock);
}
