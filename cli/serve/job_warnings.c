#include "serve/job_warnings.h"

#include "serve/log.h"

#include <inttypes.h>

static void warn_if_timeout_looks_healthy(struct job *job, const struct job_source *each,
                                          double busy)
{
    struct tidegate_reading timed_out = source_timed_out(&each->source);

    if (job->warned_of_timeout || !timed_out.known || timed_out.value >= busy)
        return;
    job->warned_of_timeout = true;
    serve_log(TIDEGATE_LOG_WARNING,
              "monitor %s: the probe's timeout is under busy, so it cannot show overload",
              job->name);
}

/* A signal with no source shows as missing, but a source that nothing uses would not show. */
static void warn_of_useless_sources(struct job *job, const struct tidegate_monitor_status *status)
{
    bool any_unused = false;

    for (const struct job_source *each = job->sources; each < job->sources + job->source_count;
         each++) {
        if (!each->signal)
            continue;
        const struct tidegate_signal_status *signal = job_source_signal(each, status);
        if (signal)
            warn_if_timeout_looks_healthy(job, each,
                                          signal->busy > 0 ? signal->busy : signal->stop_at.value);
        else if (!job->warned_of_names)
            serve_log(TIDEGATE_LOG_WARNING,
                      "monitor %s sets no busy level for %s, so that source has no effect",
                      job->name, each->task.label);
        any_unused |= !signal;
    }
    job->warned_of_names = any_unused;
}

/* `limit` is easily left unset, and its default means nothing in a job's own unit. */
static void warn_if_held_back_unpaced(struct job *job, const struct tidegate_monitor_status *status)
{
    bool passes_limit = false;

    if (status->action == TIDEGATE_MANUAL)
        return;
    for (size_t index = 0; index < job->actuator_count; index++)
        passes_limit |= job->actuators[index].actuator.on_pause != NULL;
    bool held_back = passes_limit && status->limit < status->max_limit &&
                     (status->action == TIDEGATE_OBSERVE || status->action == TIDEGATE_OFF);
    if (held_back && !job->warned_of_static_limit)
        serve_log(TIDEGATE_LOG_WARNING,
                  "monitor %s is not pacing, so its actuators apply `limit`, %" PRId64
                  ", which is under max_limit",
                  job->name, status->limit);
    job->warned_of_static_limit = held_back;
}

void job_warn_of_settings(struct job *job, const struct tidegate_monitor_status *status)
{
    warn_of_useless_sources(job, status);
    warn_if_held_back_unpaced(job, status);
}
