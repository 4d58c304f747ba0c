/* How sources, actuators and the log are doing, in `status` and in the metrics. */
#include "serve/log.h"
#include "serve/scheduler.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    SOURCE_OK,
    SOURCE_FAILURES,
    ACTUATOR_OK,
    ACTUATOR_FAILURES,
    ACTUATOR_RUNS,
    LOG_DROPPED,
};

const struct tidegate_metric scheduler_metrics[] = {
    [SOURCE_OK] = TIDEGATE_METRIC("tidegate_source_ok", TIDEGATE_GAUGE,
                                  "0 while a source's last read stands failed, by `monitor` and "
                                  "`reading`, such as used or signals.lag."),
    [SOURCE_FAILURES] = TIDEGATE_METRIC("tidegate_source_failures_total", TIDEGATE_COUNTER,
                                        "Reads that failed or hung, by `monitor` and `reading`."),
    [ACTUATOR_OK] = TIDEGATE_METRIC("tidegate_actuator_ok", TIDEGATE_GAUGE,
                                    "0 while the last attempt stands failed, by `monitor` and "
                                    "`actuator`: its place in the list, from 0."),
    [ACTUATOR_FAILURES] = TIDEGATE_METRIC(
        "tidegate_actuator_failures_total", TIDEGATE_COUNTER,
        "Attempts to apply a limit that failed or hung, by `monitor` and `actuator`."),
    [ACTUATOR_RUNS] = TIDEGATE_METRIC("tidegate_actuator_runs_total", TIDEGATE_COUNTER,
                                      "Attempts to apply a limit, by `monitor` and `actuator`."),
    [LOG_DROPPED] = TIDEGATE_METRIC("tidegate_log_dropped_lines_total", TIDEGATE_COUNTER,
                                    "Lines that were lost because nothing was reading the log."),
    {0},
};

static void reply_task(struct tidegate_writer *out, const struct task *task)
{
    tidegate_write_integer(out, "failures", (int64_t)task->failures);
    tidegate_write_text(out, "error", task->fault.code ? task->fault.message : NULL);
    tidegate_write_end(out);
}

static void reply_job(struct tidegate_writer *out, const struct job *job)
{
    tidegate_write_object(out, "sources");
    for (const struct job_source *each = job->sources; each < job->sources + job->source_count;
         each++) {
        if (!job_source_is_written(each))
            continue;
        tidegate_write_object(out, each->task.label);
        tidegate_write_text(out, "kind", each->source.keys[each->source.kind]->name);
        if (each->idleness)
            tidegate_write_text(out, "note", source_idleness_text(each->idleness));
        reply_task(out, &each->task);
    }
    tidegate_write_end(out);

    tidegate_write_array(out, "actuators");
    for (size_t index = 0; index < job->actuator_count; index++) {
        const struct job_actuator *each = &job->actuators[index];

        tidegate_write_object(out, NULL);
        tidegate_write_text(out, "target", each->actuator.target);
        tidegate_write_text(out, "on_pause", each->actuator.on_pause);
        tidegate_write_boolean(out, "signals_pause", each->actuator.shows_paused);
        tidegate_write_boolean(out, "pending", each->task.running || job_actuator_is_behind(each));
        reply_task(out, &each->task);
    }
    tidegate_write_end(out);
}

void scheduler_reply_status(struct scheduler *scheduler, const char *monitor,
                            struct tidegate_writer *out)
{
    pthread_mutex_lock(&scheduler->lock);
    const struct job *job = job_named(scheduler->jobs, monitor);
    if (job)
        reply_job(out, job);
    pthread_mutex_unlock(&scheduler->lock);
}

struct job_outline scheduler_outline_job(struct scheduler *scheduler, const char *monitor)
{
    pthread_mutex_lock(&scheduler->lock);
    const struct job *job = job_named(scheduler->jobs, monitor);
    struct job_outline outline = {job && job->reads_signals, job && job->actuator_count};

    for (size_t index = 0; job && index < job->actuator_count; index++) {
        const struct job_actuator *each = &job->actuators[index];

        outline.is_applying |= each->task.running || job_actuator_is_behind(each);
        outline.highest_in_force = MAX(outline.highest_in_force, each->highest_in_force);
    }
    pthread_mutex_unlock(&scheduler->lock);
    return outline;
}

struct publisher {
    void (*add)(void *sink, const struct tidegate_sample *);
    void *sink;
    struct tidegate_label labels[2];
};

static void publish(const struct publisher *publisher, int metric, double value)
{
    const struct tidegate_sample sample = {sizeof sample, &scheduler_metrics[metric],
                                           publisher->labels, 2, value};

    publisher->add(publisher->sink, &sample);
}

static void publish_job(struct publisher *publisher, const struct job *job)
{
    publisher->labels[0] = (struct tidegate_label){"monitor", job->name};
    for (const struct job_source *each = job->sources; each < job->sources + job->source_count;
         each++) {
        if (!job_source_is_written(each))
            continue;
        publisher->labels[1] = (struct tidegate_label){"reading", each->task.label};
        publish(publisher, SOURCE_OK, !each->task.fault.code);
        publish(publisher, SOURCE_FAILURES, (double)each->task.failures);
    }
    for (size_t index = 0; index < job->actuator_count; index++) {
        const struct job_actuator *each = &job->actuators[index];
        char position[24];

        /* A position, because a path or a command does not belong on an open page. */
        snprintf(position, sizeof position, "%zu", index);
        publisher->labels[1] = (struct tidegate_label){"actuator", position};
        publish(publisher, ACTUATOR_OK, !each->task.fault.code);
        publish(publisher, ACTUATOR_FAILURES, (double)each->task.failures);
        publish(publisher, ACTUATOR_RUNS, (double)each->runs);
    }
}

void scheduler_publish(struct scheduler *scheduler,
                       void (*add)(void *sink, const struct tidegate_sample *), void *sink)
{
    struct publisher publisher = {add, sink};
    const struct tidegate_sample dropped = {sizeof dropped, &scheduler_metrics[LOG_DROPPED],
                                            .value = (double)serve_log_dropped()};

    add(sink, &dropped);
    pthread_mutex_lock(&scheduler->lock);
    for (const struct job *job = scheduler->jobs; job; job = job->next)
        publish_job(&publisher, job);
    pthread_mutex_unlock(&scheduler->lock);
}
