#include "serve/task.h"

#include "serve/log.h"
#include "serve/pacer.h"
#include "util/error.h"
#include "util/number.h"

#include <string.h>
#include <sys/eventfd.h>

enum {
    /* An errand that can stop by itself gets this long past its timeout to say why. */
    GRACE_MS = 250,
    ERRAND_STACK_BYTES = 1 << 20,
};

/* Logs only a change, so that a lasting fault does not flood the log. */
void errand_settle(struct errand *errand, const struct tidegate_error *fault)
{
    if (fault->code && !errand->fault.code)
        serve_log(TIDEGATE_LOG_WARNING, "monitor %s: %s: %s", errand->job->name, errand->label,
                  fault->message);
    else if (!fault->code && errand->fault.code)
        serve_log(TIDEGATE_LOG_INFO, "monitor %s: %s works again", errand->job->name,
                  errand->label);
    errand->failures += fault->code != TIDEGATE_OK;
    errand->fault = *fault;
    errand->awaited = false;
}

bool errand_launch(struct errand *errand, void *(*run)(void *), int64_t deadline,
                   struct tidegate_error *fault)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, ERRAND_STACK_BYTES);
    int cause = pthread_create(&thread, &attributes, run, errand);
    pthread_attr_destroy(&attributes);
    if (cause) {
        error_format(fault, TIDEGATE_BUSY, "cannot start a thread: %s", strerrordesc_np(cause));
        return false;
    }
    errand->running = errand->awaited = true;
    errand->deadline = deadline + GRACE_MS;
    errand->job->references++;
    errand->job->pacer->running_errands++;
    return true;
}

void *errand_land(struct errand *errand)
{
    struct pacer *pacer = errand->job->pacer;

    errand->running = false;
    job_release(errand->job);
    pacer->running_errands--;
    eventfd_write(pacer->wake, 1);
    pthread_mutex_unlock(&pacer->lock);
    return NULL;
}

struct tidegate_error errand_stuck(int64_t timeout_ms)
{
    struct tidegate_error fault;

    error_format(&fault, TIDEGATE_BUSY, "stuck for more than %s", duration_format(timeout_ms).text);
    return fault;
}
