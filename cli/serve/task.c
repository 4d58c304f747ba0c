#include "serve/task.h"

#include "serve/log.h"
#include "serve/scheduler_state.h"
#include "util/error.h"
#include "util/number.h"

#include <string.h>
#include <sys/eventfd.h>

enum {
    /* A task that can stop by itself gets this long past its timeout to say why. */
    GRACE_MS = 250,
    TASK_STACK_BYTES = 1 << 20,
};

/* Logs only a change, so that a lasting fault does not flood the log. */
void task_record(struct task *task, const struct tidegate_error *fault)
{
    if (fault->code && !task->fault.code)
        serve_log(TIDEGATE_LOG_WARNING, "monitor %s: %s: %s", task->job->name, task->label,
                  fault->message);
    else if (!fault->code && task->fault.code)
        serve_log(TIDEGATE_LOG_INFO, "monitor %s: %s works again", task->job->name, task->label);
    task->failures += fault->code != TIDEGATE_OK;
    task->fault = *fault;
    task->awaited = false;
}

bool task_start(struct task *task, void *(*run)(void *), int64_t deadline,
                struct tidegate_error *fault)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, TASK_STACK_BYTES);
    int cause = pthread_create(&thread, &attributes, run, task);
    pthread_attr_destroy(&attributes);
    if (cause) {
        error_format(fault, TIDEGATE_BUSY, "cannot start a thread: %s", strerrordesc_np(cause));
        return false;
    }
    task->running = task->awaited = true;
    task->deadline = deadline + GRACE_MS;
    task->job->references++;
    task->job->scheduler->running_tasks++;
    return true;
}

void *task_finish(struct task *task)
{
    struct scheduler *scheduler = task->job->scheduler;

    task->running = false;
    job_release(task->job);
    scheduler->running_tasks--;
    eventfd_write(scheduler->wake, 1);
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

struct tidegate_error task_stuck(int64_t timeout_ms)
{
    struct tidegate_error fault;

    error_format(&fault, TIDEGATE_BUSY, "stuck for more than %s", duration_format(timeout_ms).text);
    return fault;
}
